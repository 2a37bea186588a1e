"""Why a regression, or any model, may differ from R's. See differential_reasons.py."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pandas as pd
from compare import NUMBER, Record, _without_call
from differential_sides import FIT, Trial, as_array, disagreement, own_answers

import rstylemodels
from rstylemodels._fit.irls import deviance_floor


def _within(t: Trial, check: str, distance: float) -> bool:
    theirs = t.theirs[check]
    return not disagreement(t.mine[check], theirs | {"atol": distance})


def zero_weights(t: Trial) -> Trial | None:
    tests = ["w > 0"] * ("weights" in t.case.arguments) + ["hits + misses > 0"] * (
        "hits" in t.case.data
    )
    if not any(t.case.data.eval(f"~({test})").any() for test in tests):
        return None
    tests += [f"({t.case.arguments['subset'][1:-1]})"] if "subset" in t.case.arguments else []
    after = t.rerun(arguments=t.given(subset=" & ".join(tests)))
    return after.keeping(t, "deviance|AIC|gcv_ubre|cptable")


def no_coefficient(t: Trial) -> Trial | None:
    return None if t.model.rank else t.without(r"summary|se_fit|interval")


def learned_transforms(t: Trial) -> Trial | None:
    def breaks(match: re.Match) -> str:
        x = t.case.data[match[1]]
        edges = np.linspace(x.min(), x.max(), int(match[2]) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (x.max() - x.min()) / 1000
        return f"cut({match[1]}, c({', '.join(map(repr, edges.tolist()))}))"

    formula = re.sub(r"cut\((\w), (\d)\)", breaks, t.case.formula)
    if "mean(p)" in formula:
        formula = formula.replace("mean(p)", repr(float(t.case.data.p.mean())))
    if formula == t.case.formula:
        return None
    answers = t.ask(formula=formula)
    return replace(t, theirs=t.theirs | {c: a for c, a in answers.items() if "m, new" in c})


def dropped_contrasts(t: Trial) -> Trial | None:
    if "contrasts dropped" not in t.theirs[FIT].get("warnings", ""):
        return None
    # R does keep the contrasts that an argument gives, so give them to a copy of the factor.
    found = dict(re.findall(r"C\((\w), ([\w.]+)\)", t.case.formula))
    contrasts = json.loads(t.case.arguments.get("contrasts", "{}"))
    contrasts |= {2 * name: scheme for name, scheme in found.items()}
    copies = {2 * name: itemgetter(name) for name in found}
    after = t.rerun(
        formula=re.sub(r"C\((\w), [\w.]+\)", r"\1\1", t.case.formula),
        arguments=t.case.arguments | {"contrasts": json.dumps(contrasts)},
        data=t.case.data.assign(**copies),
        new=t.case.new.assign(**copies),
    )
    return after.keeping(t, "fitted|predict")


def missing_but_aliased(t: Trial) -> Trial | None:
    checks = [
        c for c in t.problems if "m, new" in c and "columns" in t.mine[c].keys() & t.theirs[c]
    ]
    if not checks:
        return None
    holes, is_aliased = t.model.model_matrix(t.case.new).isna(), t.model.coef().isna()
    rows = np.flatnonzero(holes.any(axis=1) & ~holes.loc[:, ~is_aliased].any(axis=1))
    return t.masking(checks, rows)


def exact_contrasts(t: Trial) -> Trial | None:
    if not re.search(r"\bo\b|ordered|contr.poly|~ \.", t.case.call):
        return None
    preamble = 'options(contrasts = c("contr.treatment", "contr.exact"))'
    arguments = {k: v.replace("contr.poly", "contr.exact") for k, v in t.case.arguments.items()}
    answers = t.ask(preamble, arguments=arguments)
    settled = [c for c in t.problems if c in answers and not disagreement(t.mine[c], answers[c])]
    return t.excusing(settled.__contains__)


def huge_offset(t: Trial) -> Trial | None:
    """Taking it from the response leaves eight digits or fewer of that."""
    noise = 1e-16 * np.abs(t.model.model_frame.shift).max()
    if noise < 1e-8 * np.abs(t.model.response.y).max() or not t.model.is_least_squares:
        return None
    if "check(fitted(m))" in t.problems and not _within(t, "check(fitted(m))", 1e3 * noise):
        return None
    return (
        t.without("m")
        if t.model.deviance < 1e4 * t.model.response.weights @ t.model.response.y**2
        else None
    )


def _is_perfect(t: Trial) -> bool:
    y = t.model.response.y
    return np.abs(y - t.model.mu).max() <= 1e-8 * (np.abs(y).max() or 1)


def perfect_fit(t: Trial) -> Trial | None:
    if not _is_perfect(t) or (t.case.model == "lm" and t.model.df_residual == 0):
        return None
    return t.without(r"resid|deviance|AIC|summary|prints|se_fit|interval")


def zero_residuals(t: Trial) -> Trial | None:
    model = t.model
    size = np.abs(model.response.y).max() + np.abs(model.model_frame.shift).max()
    if np.abs(model.response.y - model.mu).min() > 1e-9 * size:
        return None
    t = t.cutting(r"Residuals:\n +\d(.+\n)+")
    # A deviance residual is a square root, and so is its rounding error.
    reach = 1e-7 * np.sqrt(np.max(model.response.weights * np.maximum(model.response.y, 1)))
    return t.excusing(lambda c: t.case.model == "glm" and "resid" in c and _within(t, c, reach))


def zero_estimates(t: Trial) -> Trial | None:
    effects = (t.model.coef() * t.model.model_matrix().abs().max()).abs()
    is_zero = effects < 1e-9 * max(np.abs(t.model.eta).max(), t.case.model == "glm")
    if not is_zero.any():
        return None
    t = t.masking(["check(coef(m))"], np.flatnonzero(is_zero))
    t = t.masking(["check(coef(summary(m)))"], np.flatnonzero(is_zero[effects.notna()]))
    return t.cutting(r"^Coefficients:.*\n(.+\n)+")


def zero_change(t: Trial) -> Trial:
    """R's table shows a change under 1e-12 of its largest sum."""

    def shows_rounding(check: str) -> bool:
        texts = [side[check].get("text", "") for side in (t.mine, t.theirs)]
        sizes = np.abs(
            [float(n) for text in texts for n in re.findall(r"(?m)\d\.?\d*e-\d+(?= +\d| *$)", text)]
        )
        return bool(np.any(sizes < 1e-12 * t.model.deviance + 1e-28 * t.model.mu @ t.model.mu))

    return t.excusing(lambda check: "anova" in check and shows_rounding(check))


def row_labels(t: Trial) -> Trial:
    """mgcv may renumber them, and R writes NA where `subset` is missing."""
    lost = {
        check: answer | {"rownames": None}
        for check, answer in t.theirs.items()
        if "NA" in answer.get("rownames", []) or (t.case.model == "gam" and "fitted" in check)
    }
    return replace(t, theirs=t.theirs | lost)


def exact_polynomials(t: Trial) -> Trial | None:
    """A value at the mean is 0 in theory, and may be all that a column holds."""
    return t.excusing(lambda c: _within(t, c, 1e-15)) if "poly(" in t.case.formula else None


def _their_deviance(t: Trial) -> float:
    answer = t.theirs.get("check(deviance(m))", {})
    return as_array(answer).item() if "columns" in answer else np.nan


def tiny_deviance(t: Trial) -> Trial | None:
    """R is asked to stop where we do. For the smaller models that is only about so."""
    deviance = t.model.deviance
    floor = deviance_floor(t.model.family, t.model.response, deviance)
    if floor == 0.1 or _is_perfect(t):
        return None
    epsilon = float(1e-8 * (deviance + floor) / (deviance + 0.1))
    return replace(t, theirs=t.ask(arguments=t.given(epsilon=epsilon))).loosening("prints", 1e-3)


def runaway_fit(t: Trial) -> Trial | None:
    """Both sides start from our estimates, and R must then stay at our deviance."""
    if not _their_deviance(t) > 1.001 * t.model.deviance + 1e-4:
        return None
    after = t.rerun(arguments=t.given(start=t.model.estimates.tolist()))
    gain = t.model.deviance - _their_deviance(after)
    return after if gain < 1e-6 * t.model.null_deviance or not t.model.converged else None


def separation(t: Trial) -> Trial | None:
    """The fitted values and the deviance have limits. Only mgcv's failed steps stop far from them."""
    if "perfect separation" not in t.mine[FIT]["warnings"]:
        return None
    if "error" in t.theirs[FIT]:
        return t.without("") if "NA/NaN/Inf" in t.theirs[FIT]["error"] else None
    reach = 1e-2 if "step failure" in t.theirs[FIT]["warnings"] else 1e-4
    t = t.excusing(lambda c: "fitted" in c and _within(t, c, reach))
    t = t.excusing(lambda c: "deviance" in c and _within(t, c, reach * t.model.null_deviance))
    if t.case.model == "gam":
        return t.without("^(?!.*(fitted|deviance))")
    t = t.cutting(r"^Coefficients:.*\n(.+\n)+").loosening("prints|AIC|resid", 1e-4)
    return t.without(r"coef|m, new|Rao")


def no_columns(t: Trial) -> Trial | None:
    """R's side can't record an empty matrix, so it is asked for the number of cells."""
    if t.model.size:
        return None
    cells = t.ask(checks=[check := "check(size(m))"]).get(check, {})
    return t.without("") if cells.get("columns") == [[0]] else None


def runaway_submodel(t: Trial) -> Trial:
    said = "did not converge|numerically 0"
    said += "|NA/NaN/Inf in|invalid linear predictor|inner loop|no valid set"
    return t.excusing(lambda c: "anova" in c and re.search(said, str(t.theirs[c])))


def _within_their_spread(mine: Record, theirs: Record, others: list[Record]) -> bool:
    """Whether we differ only in lines that R changes, or by no more than it changes its values."""
    if not any(disagreement(other, theirs) for other in others):
        return False
    records = [mine, theirs, *others]
    if all("columns" in record for record in records):
        if len({as_array(record).shape for record in records[1:]}) > 1:
            return True
        if as_array(mine).shape != as_array(theirs).shape:
            return False
        gaps = [np.nanmax(np.abs(as_array(r) - as_array(theirs)), initial=0) for r in records]
        return gaps[0] <= 100 * max(gaps[1:]) or not any(gaps[1:])
    texts = [re.sub(r"---\nSignif.*\n?", "", _without_call(r.get("text", ""))) for r in records]
    lines = [text.strip("\n").splitlines() for text in texts]
    if len({len(own) for own in lines[1:]}) > 1:
        return True
    steady = [i for i, found in enumerate(zip(*lines[1:], strict=True)) if len(set(found)) == 1]
    if len(lines[0]) != len(lines[1]):
        return False
    ours, their = ({"text": "\n".join(own[i] for i in steady)} for own in lines[:2])
    return not disagreement(ours, their | {"tol": theirs["tol"] or 1e-12})


def unstable(t: Trial) -> Trial | None:
    if " ." in t.case.formula:
        return None  # the weights would become a term
    rng, others = np.random.default_rng(0), []

    def nudged(values: pd.Series, count: int) -> pd.Series:
        return values * (1 + rng.uniform(-1e-14, 1e-14, count))

    for _ in range(6):
        data = t.case.data.assign(w=nudged(t.case.data.get("w", 1), len(t.case.data)))
        if t.case.model == "gam":  # elsewhere these may be levels, or lie on a break
            data = data.assign(
                **{name: nudged(data[name], 1) for name in data.filter(list("xzpe"))}
            )
        others.append(t.ask(data=data, arguments=t.given(weights="w")))
    return t.excusing(
        lambda c: _within_their_spread(t.mine[c], t.theirs[c], [a[c] for a in others if c in a])
    )


def _first_roundings(value: float) -> list[float]:
    """R rounds its tables twice. The first time can be halfway too, and is inexact below 1e-17."""
    if not np.isfinite(value):
        return []
    mantissa, power = f"{value:.9e}".split("e")
    if len(short := mantissa.rstrip("0")) <= 8 and short.endswith("5"):
        half = 5 * 10.0 ** (int(power) - len(short.partition(".")[2]))
        return [value - half, value + half]
    return [float(f"{value:.5e}")] if abs(value) < 1e-17 else []


def halfway(t: Trial) -> Trial | None:
    checks = [c for c in t.problems if "text" in t.mine[c] and "text" in t.theirs[c]]
    if not checks:
        return None
    rstylemodels.options(digits=15)
    precise = own_answers(replace(t.case, checks=checks))
    rstylemodels.options(digits=7)
    known = [float(n) for c in checks for n in NUMBER.findall(precise[c]["text"])]
    if t.case.model in ("lm", "glm"):  # statistics and p-values never print more than five digits
        tables = [c.replace("prints", "check") for c in checks if "anova" in c]
        found = own_answers(replace(t.case, checks=[*tables, "check(coef(summary(m)))"]))
        known += [v for a in found.values() if "columns" in a for v in as_array(a).flat]
    known += [rounded for n in known for rounded in _first_roundings(n)]
    if t.case.model == "rpart":
        known += list(t.model.splits[["improve", "adj"]].to_numpy().flat)
        known += list(100 * t.model.variable_importance / t.model.variable_importance.sum())

    # An estimate at a power of ten sets the first rounding's decimals by its last bit.
    powers = (
        np.log10(np.abs(t.model.estimates[t.model.estimates != 0]))
        if t.case.model != "rpart"
        else [0.5]
    )
    rtol = 1e-6 if np.isclose(powers, np.round(powers), rtol=0, atol=1e-12).any() else 1e-9

    def is_halfway(check: str) -> bool:
        mine, theirs = (NUMBER.split(_without_call(s[check]["text"])) for s in (t.mine, t.theirs))
        if [part.split() for part in mine[::2]] != [part.split() for part in theirs[::2]]:
            return False
        a, b = np.array([mine[1::2], theirs[1::2]], dtype=float)
        middles = ((a + b) / 2)[a != b]
        if not len(middles):  # 1.44895 may count as five digits or as four, and print as 1.4490
            return any(
                np.isclose(_first_roundings(n), a[:, None], rtol=1e-9, atol=0).any() for n in known
            )
        return all(np.isclose(m, known, rtol=rtol, atol=0).any() for m in middles)

    return t.excusing(lambda check: check in checks and is_halfway(check))
