"""The search of `step`, and its repetition on other rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.errors import choose, listing, whole_number
from rstylemodels._base.settings import settings
from rstylemodels._base.tables import Data, as_frame, shape_of
from rstylemodels._core.call import Call
from rstylemodels._core.refitting import on_rows
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.revision import with_terms
from rstylemodels._formula.syntax import wrapped
from rstylemodels._formula.terms import Term, Terms, read_terms
from rstylemodels._formula.values import Factor
from rstylemodels._inference.tests import f_tail
from rstylemodels._models.linear.scope import (
    addable,
    droppable,
    require_within,
    scope_formula,
    scope_terms,
)
from rstylemodels._models.linear.single_terms import Criterion, comparison
from rstylemodels._models.linear.step_path import Search, Selection
from rstylemodels._models.linear.submodels import Fit, Pool, frame_of, frame_with
from rstylemodels._r.numbers import format_number
from rstylemodels._render.console import console_text, printable
from rstylemodels._render.results import anova_blocks
from rstylemodels._runtime.progress import advance, progress

if TYPE_CHECKING:
    from rstylemodels._models.linear.base import LinearModel

_MASS_TITLES = {"F value": "F Value", "Pr(>F)": "Pr(F)", "Pr(>Chi)": "Pr(Chi)"}
_REMEDY = "Criteria on different rows don't compare, so drop the incomplete rows first."


@dataclass(frozen=True)
class _Move:
    sign: str
    term: Term

    @property
    def label(self) -> str:
        return f"{self.sign} {':'.join(self.term)}"


class Walk:
    """One stepwise search. `as_mass` makes it follow ``MASS::stepAIC``, and not ``step``."""

    def __init__(
        self,
        criterion: Criterion,
        scope: Any,
        direction: str | None,
        *,
        trace: int = 0,
        keep: Callable[[LinearModel, float], Any] | None = None,
        test: str = "none",
        as_mass: bool,
    ) -> None:
        if keep is not None and not callable(keep):
            raise TypeError("keep must be a function of a model and its AIC.")
        self.first = self.model = criterion.model
        self.criterion = criterion
        self.keep = keep
        self.as_mass = as_mass
        self.traces = whole_number("trace", trace) > 0
        self.test = criterion.test_named(test)
        usual = "backward" if scope is None else "both"
        self.direction = choose("direction", direction or usual, ("both", "backward", "forward"))
        self.terms = self.model.blueprint.terms
        self.scope = _ends(scope)
        self.lower, upper = ((), self.terms) if scope is None else _limits(self.terms, self.scope)
        self.upper = None if self.direction == "backward" else upper
        self.pool = Pool(self.model, self._frame(), self.upper)
        self.near: Fit | None = None
        self.rows: list[tuple[str, int, float, float]] = []
        self.kept: list[Any] = []

    def run(self, steps: int) -> LinearModel:
        model = self.model
        aic = model.extractAIC(self.criterion.scale, self.criterion.k)[1]
        if not math.isfinite(aic):
            cause = (
                "fits perfectly" if aic < 0 else f"has no AIC in the {model.family.family} family"
            )
            raise ValueError(f"the model {cause}, so there is nothing to step by.")
        self._record("", model.rank, model.deviance, aic)
        with progress("step", unit="steps"):
            for _ in range(whole_number("steps", steps)):
                if (best := self._best_move()) is None:
                    break
                before, aic = aic, self._make(*best)
                advance("steps")
                if aic >= before + 1e-7:  # a dispersion estimated anew has undone the gain
                    break
        chosen = self._fitted()
        return replace(chosen, search=self._search(chosen, steps))

    def _frame(self) -> ModelFrame:
        own = self.model.model_frame
        frame = own if self.upper is None else frame_with(self.model, self.upper)
        if len(frame) < len(own):
            raise ValueError(
                f"the scope has missing values in {len(own) - len(frame)} of the model's "
                f"{len(own)} rows. {_REMEDY}"
            )
        return frame

    def _best_move(self) -> tuple[_Move, Fit] | None:
        drops = droppable(self.terms, self.lower) if self.direction != "forward" else []
        adds = [] if self.upper is None else addable(self.terms, self.upper)
        moves = [*(_Move("-", term) for term in drops), *(_Move("+", term) for term in adds)]
        if not moves:
            return None
        own, *fits = self.pool.neighbours(self.terms, drops, adds, self.near)
        options = list(zip(moves, fits, strict=True))
        if idle := [option for option in options[: len(drops)] if option[1].rank == own.rank]:
            return idle[-1]  # an aliased term goes first
        options = [(move, fit) for move, fit in options if fit.rank != own.rank]
        columns = self._table(own, options)
        order = np.argsort(columns[self.criterion.title], kind="stable")
        if self.traces:
            names = np.array(["<none>", *(move.label for move, _ in options)], dtype=object)
            titles = _MASS_TITLES if self.as_mass else {}
            shown = {titles.get(name, name): column[order] for name, column in columns.items()}
            print(console_text(anova_blocks(shown, names[order])))
        return options[order[0] - 1] if order[0] else None

    def _table(self, own: Fit, options: list[tuple[_Move, Fit]]) -> dict[str, FloatArray]:
        fits = [own, *(fit for _, fit in options)]
        if not (self.as_mass and self.model.estimates_theta):
            return comparison(self.criterion, self.pool, fits, self.test)
        models = [self.model, *(self._refitted(self._after(move)) for move, _ in options)]
        ranks, likelihoods = np.array([(model.rank, model.logLik()) for model in models]).T
        df, change = np.abs(ranks - ranks[0]), 2 * np.abs(likelihoods - likelihoods[0])
        df[0] = change[0] = np.nan
        columns = {"Df": df, "AIC": self.criterion.k * ranks - 2 * likelihoods}
        if self.test == "none":
            return columns
        choose("test", self.test, ("Chisq", "LRT"))
        return columns | {"LRT": change, "Pr(>Chi)": f_tail(change / df, df, math.inf)}

    def _after(self, move: _Move) -> Terms:
        terms = self.terms
        if move.sign == "-":
            return with_terms(terms, [term for term in terms.terms if term != move.term])
        assert self.upper is not None
        return with_terms(terms, [*terms.terms, move.term], self.upper.variables)

    def _make(self, move: _Move, fit: Fit) -> float:
        self.terms = self._after(move)
        self.near = fit
        model = self.model
        # The next model need not be fitted in full if the pool knows its likelihood and its rows.
        is_known = model.family.is_least_squares or model.family.is_one_parameter
        has_same_rows = not model.model_frame.dropped_count
        is_plain = model.plan.intercept and all(len(term) == 1 for term in self.terms.terms)
        if not (is_known and has_same_rows and self.keep is None):
            self.model = model = self._fitted()
            self.criterion = replace(self.criterion, model=model)
            self.pool.family = model.family
            fit = fit._replace(deviance=model.deviance)
            rank = model.rank
        else:
            if not is_plain:  # the remaining terms may be coded anew
                [fit] = self.pool.neighbours(self.terms, [], [], fit)
            rank = fit.rank
        # As in R, a glm's own AIC takes no account of the scale that the tables use.
        scale = self.criterion.scale if self.criterion.is_lm else 0
        aic = float(replace(self.criterion, scale=scale).value(fit.deviance, rank))
        self._record(move.label, rank, fit.deviance, aic)
        return aic

    def _fitted(self) -> LinearModel:
        is_current = self.model.blueprint.terms.formula.text == self.terms.formula.text
        return self.model if is_current else self._refitted(self.terms)

    def _refitted(self, terms: Terms) -> LinearModel:
        model = self.first.update(terms.formula.text, start=None)
        if model.nobs() != self.first.nobs():
            lost = self.first.blueprint.terms.variables.keys() - terms.variables.keys()
            raise ValueError(
                f"without {listing(sorted(lost))}, the model has {model.nobs()} complete rows "
                f"and not {self.first.nobs()}. {_REMEDY}"
            )
        return model

    def _record(self, label: str, rank: int, deviance: float, aic: float) -> None:
        if self.rows and self.rows[-1][1] == self.criterion.count - rank:
            deviance = self.rows[-1][2]  # an aliased term changes nothing but the rounding
        self.rows.append((label, self.criterion.count - rank, deviance, aic))
        if self.keep is not None:
            self.kept.append(self.keep(self.model, aic))
        if self.traces:
            title = "\nStep" if label else "Start"
            shown = format_number(round(aic, 2), settings.digits)
            print(printable(f"{title}:  AIC={shown}\n{wrapped(self.terms.formula)}\n"))

    def _search(self, chosen: LinearModel, steps: int) -> Search:
        names, df, deviances, values = map(np.array, zip(*self.rows, strict=True))
        change = np.diff(df, prepend=np.nan)
        path = {"Step": names, "Df": np.abs(change) if self.as_mass else change}
        path |= {"Deviance": np.abs(np.diff(deviances, prepend=np.nan))}
        path |= {"Resid. Df": df, "Resid. Dev": deviances, self.criterion.title: values}
        first = wrapped(self.first.blueprint.terms.formula)
        heading = (
            f"Stepwise Model Path \nAnalysis of Deviance Table\n\nInitial Model:\n{first}\n\n"
            f"Final Model:\n{wrapped(self.terms.formula)}\n\n"
        )
        table = pd.DataFrame(path, range(1, len(names) + 1))
        kept = None if self.keep is None else self.kept
        earlier = self.first.search.selections if self.first.search else ()
        selections = (*earlier, self._selection(steps))
        formula = chosen.call.arguments.get("formula")
        return Search(table, heading if self.as_mass else "", kept, selections, formula)

    def _selection(self, steps: int) -> Selection:
        call, blueprint = self.first.call, self.pool.frame.blueprint
        arguments = {name: call.arguments.get(name) for name in ("contrasts", "start")}
        arguments["formula"] = self.first.blueprint.terms.formula.text
        # A vector with a value for each row is data, which only the call may hold.
        rows = None if call.data is None else (len(call.data),)
        env = {n: item for n, item in blueprint.env.items() if (shape_of(item) or ())[:1] != rows}
        return Selection(
            arguments=arguments,
            scope=self.scope,
            direction=self.direction,
            scale=self.criterion.scale,
            k=self.criterion.k,
            steps=whole_number("steps", steps),
            as_mass=self.as_mass,
            columns=tuple(blueprint.schema),
            env=env,
        )


def _ends(scope: Any) -> dict[str, str]:
    """A formula for the lower scope, and one for any upper."""
    if scope is None:
        return {"lower": "~ 1", "upper": "~ ."}
    given = scope if isinstance(scope, Mapping) else {"upper": scope}
    if unknown := given.keys() - {"lower", "upper"}:
        raise ValueError(f"scope takes 'lower' and 'upper', but not {listing(unknown)}.")
    ends = {"lower": "~ 1"} | {end: own for end, own in given.items() if own is not None}
    return {end: scope_formula(own).text for end, own in ends.items()}


def _limits(terms: Terms, ends: Mapping[str, str]) -> tuple[tuple[Term, ...], Terms | None]:
    """The terms that must stay, and the largest model if terms may be added."""
    lower = scope_terms(terms, ends["lower"])
    require_within(lower, terms, "the lower scope", "the model")
    if "upper" not in ends:
        return lower.terms, None
    require_within(
        terms, upper := scope_terms(terms, ends["upper"]), "the model", "the upper scope"
    )
    return lower.terms, upper


def selected_again(
    model: LinearModel, selections: Sequence[Selection], data: Data, positions: IntArray
) -> LinearModel:
    """Fit the first model of a search to the rows at `positions`, and search from it in silence."""
    table = model.call.data if data is None else as_frame(data)
    env = {name: item for each in selections for name, item in each.env.items()}
    env |= model.call.arguments.get("env") or {}
    call = model.call.changed({**selections[0].arguments, "env": env or None})
    call = on_rows(call, table, positions, model.model_frame)
    try:
        return _searched(call, selections, set())
    except ValueError:
        if not (constant := _constant_factors(call, selections)):
            raise
    terms = read_terms(call.arguments["formula"], pd.Index([]))
    formula = with_terms(terms, _without(terms.terms, constant)).formula.text
    contrasts = {n: c for n, c in call.arguments.get("contrasts", {}).items() if n not in constant}
    changes = {"formula": formula, "contrasts": contrasts or None, "start": None}
    return _searched(call.changed(changes), selections, constant)


def _searched(call: Call, selections: Sequence[Selection], constant: set[str]) -> LinearModel:
    model = call.run()
    for each in selections:
        scope = {}
        for end, text in each.scope.items():
            terms = scope_terms(model.blueprint.terms, text).terms
            scope[end] = list(map(":".join, _without(terms, constant)))
        criterion = Criterion.of(model, each.scale, each.k)
        model = Walk(criterion, scope, each.direction, as_mass=each.as_mass).run(each.steps)
    return model


def _constant_factors(call: Call, selections: Sequence[Selection]) -> set[str]:
    """The candidates that have one level in the rows of `call`, as a fold may leave them."""
    terms = read_terms(call.arguments["formula"], pd.Index([]))
    for each in selections:
        upper = scope_terms(terms, each.scope.get("upper", "~ ."))
        terms = with_terms(terms, [*terms.terms, *upper.terms], upper.variables)
    variables = frame_of(call, terms).variables
    return {t for t, v in variables.items() if isinstance(v, Factor) and len(v.used_levels()) == 1}


def _without(terms: Sequence[Term], constant: set[str]) -> tuple[Term, ...]:
    """A factor of one level multiplies its terms by 1."""
    rests = (tuple(text for text in term if text not in constant) for term in terms)
    return tuple(dict.fromkeys(filter(None, rests)))
