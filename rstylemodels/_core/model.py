"""What every fitted model shares."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from rstylemodels._base.errors import AbsentColumnError
from rstylemodels._base.tables import Data, as_frame, is_dask, positional_like
from rstylemodels._core.call import Call, above, owned
from rstylemodels._core.refitting import on_rows

M = TypeVar("M")


class component(functools.cached_property[M]):
    """A public part of a result. It is computed once, and each reader gets a copy to edit."""

    def __get__(self, instance: Any, owner: type | None = None) -> M:  # type: ignore[override]
        value = super().__get__(instance, owner)
        return value if instance is None else owned(value)

    def __set__(self, instance: Any, value: M) -> None:
        raise AttributeError(f"{self.attrname} is a result of the fit, so it can't be set.")


class _Copied:
    def __init__(self, wrap: Callable[[Any], Any]) -> None:
        self.wrap = wrap

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            raise AttributeError(self.name)  # which tells a dataclass that there is no default
        value = owned(vars(instance)[self.name])
        return None if value is None else self.wrap(value)

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self.name] = value


def copied_field(wrap: Callable[[Any], Any] = lambda value: value) -> Any:
    """Declare a public field of a dataclass, of which each reader gets a copy to edit."""
    return _Copied(wrap)


def plotting(module: str) -> Any:
    """A module of plots: matplotlib loads only when it is needed."""
    return above(f"_plot.{module}")


def _also_lazy(predict: Callable[..., Any]) -> Callable[..., Any]:
    """Make a model's `predict` work by partition on a Dask frame."""

    @functools.wraps(predict)
    def dispatch(self: Model, *args: Any, **kwargs: Any) -> Any:
        named = next((name for name in ("newdata", "newx") if name in kwargs), None)
        newdata = kwargs[named] if named else args[0] if args else None
        if not is_dask(newdata):
            return positional_like(predict(self, *args, **kwargs), newdata)
        rest = args if named else args[1:], {n: v for n, v in kwargs.items() if n != named}
        return above("_distributed.lazy").predictions(self, newdata, *rest)

    return dispatch


class Plottable:
    def plot(self, *args: Any, **kwargs: Any) -> Any:
        """Draw it, as ``plot(x, ...)`` does."""
        return plotting("dispatch").plot_model(self, *args, **kwargs)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Plottable):
    model_frame: Any  # the rows of the fit and its blueprint; the formula layer owns the type
    call: Call = field(default_factory=Call, kw_only=True)

    def __init_subclass__(cls) -> None:
        if "predict" in vars(cls):
            cls.predict = _also_lazy(cls.predict)  # type: ignore[method-assign]

    def predict(self, newdata: Any = None) -> Any:
        raise NotImplementedError

    def best_guess(self, newdata: Any) -> Any:
        """One class or number for each row, on the response's scale, whatever `predict` defaults to."""
        return self.predict(newdata)

    def class_probabilities(self, newdata: Any) -> Any:
        """A frame with a column for each class, or None if the model gives no probabilities."""
        return None

    def class_scores(self, newdata: Any) -> Any:
        """A frame like that of `class_probabilities`, which need only rank the rows."""
        return self.class_probabilities(newdata)

    @property
    def predicts_counts(self) -> bool:
        return False

    def update(self, formula: str | None = None, **changes: Any) -> Any:
        """Fit again with other arguments or `data`; None removes an argument.

        In `formula`, a dot stands for what that side was before, as in ``". ~ . - hp"``.
        """
        formula = changes.pop("formula_", formula)  # R's own spelling is formula.
        if formula is not None:
            if self.model_frame is None:
                raise TypeError(
                    "this model was fitted without a formula, so it has none to change."
                )
            old = self.model_frame.blueprint.terms.formula
            new = above("_formula.revision").revised(old, formula)
            changes = self._without_lost_contrasts(old, new) | changes | {"formula": new.text}
        try:
            return self.call.changed(changes).run()
        except AbsentColumnError as error:
            if "data" in changes:
                raise
            advice = "If the model was saved, it kept only the columns that it used: give data=."
            raise ValueError(f"{error} {advice}") from None

    def _without_lost_contrasts(self, old: Any, new: Any) -> dict[str, Any]:
        if not (contrasts := self.call.arguments.get("contrasts")):
            return {}
        lost = {node.label for node in old.walk()} - {node.label for node in new.walk()}
        return {"contrasts": {name: c for name, c in contrasts.items() if name not in lost} or None}

    def refit_on(self, data: Data, positions: Any) -> Any:
        """Run the same call on the rows of `data` (by default its own) at `positions`, from 0.

        Arguments with a value for each row of `data`, such as `weights`, are sliced with it.
        """
        table = self.call.data if data is None else as_frame(data)
        return on_rows(self.call, table, positions, self.model_frame).run()

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without caches, and without the unused columns, which may be private."""
        state = {f.name: getattr(self, f.name) for f in fields(self)}
        # A model saved without its data holds these results in the data's place.
        state |= {name: vars(self)[name] for name in vars(self).get("recalled", ())}
        if (data := self.call.data) is not None:
            used = data.columns.astype(str).isin(list(self.model_frame.blueprint.schema))
            state["call"] = replace(self.call, data=data.loc[:, used])
        return state


def expect(model: Any, kind: type[M], function: str, maker: str) -> M:
    if not isinstance(model, kind):
        raise TypeError(f"{function}() needs a model from {maker}(), not a {type(model).__name__}.")
    return model
