"""Why a regression, or any model, may differ from R's. See differential_reasons.py."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from compare import NUMBER, _without_call
from differential_sides import FIT, Answers, as_array, disagreement, own_answers
from differential_trial import Trial

import rstylemodels
from rstylemodels._fit.irls import deviance_floor

NO_VALID_STEP = (
    "inner loop|no valid set|cannot find valid start|NA/NaN/Inf in|invalid linear predictor"
)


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
    after = t.on_rows(arguments=t.given(subset=" & ".join(tests)))
    if t.case.model != "rpart" and len(after.model.estimates) != len(t.model.estimates):
        # A level had only such rows. R's first answers list its coefficient, as ours do.
        return t.settling(after.banked().settled)
    return after


def missing_in_poly(t: Trial) -> Trial | None:
    is_stopped = "missing values are not allowed in 'poly'" in str(t.theirs)
    return t.amending(before="poly <- .complete.poly") if is_stopped else None


def untyped_column(t: Trial) -> Trial | None:
    """R reads a column of NA as logical, so it is given the type that the column has in `d`."""
    empty = [name for name in t.case.new if t.case.new[name].isna().all()]
    if not empty:
        return None
    return t.amending(after="; ".join(f"new${name} <- d${name}[NA_integer_]" for name in empty))


def no_coefficient(t: Trial) -> Trial | None:
    """Nothing is estimated, so each new row has a standard error of zero."""
    if t.model.rank:
        return None
    errors = t.mine["check(predict(m, new, se_fit=True).se_fit)"]
    is_certain = "columns" in errors and not np.nansum(np.abs(as_array(errors)))
    return t.without(r"summary|se_fit|interval") if is_certain else None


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
    return t.amending(after="C <- .narrow.C(m$xlevels); m <- update(m)")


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
    return t.matching([t.ask(preamble, arguments=arguments)])


def huge_offset(t: Trial) -> Trial | None:
    """Taking it from the response leaves eight digits or fewer of that, and only those are lost."""
    noise = 1e-16 * np.abs(t.model.model_frame.shift).max()
    lost = noise / np.abs(t.model.response.y).max()
    if lost < 1e-8 or not t.model.is_least_squares:
        return None
    return t.forgiving("", lambda n: n.gaps <= n.slack + 1e3 * np.fmax(noise, lost * abs(n.theirs)))


def _is_perfect(t: Trial) -> bool:
    counts = t.model.response.weights > 0
    y, mu = t.model.response.y[counts], t.model.mu[counts]
    return np.abs(y - mu).max() <= 1e-8 * (np.abs(y).max() or 1)


def _residual_noise(t: Trial) -> float:
    """What rounding leaves of a zero residual. A deviance residual is the square root of that."""
    y, weights = t.model.response.y, t.model.response.weights
    if t.case.model == "glm" and "gaussian(" not in t.case.call.replace("_gaussian", ""):
        return 1e-7 * np.sqrt(np.max(weights * np.maximum(y, 1)))
    size = np.abs(y).max() + np.abs(t.model.model_frame.shift).max()
    return 1e-9 * size * np.sqrt(max(weights.max(), 1))


def perfect_fit(t: Trial) -> Trial | None:
    """An estimated dispersion is then rounding, and so are the tests and the AIC that divide by it."""
    if not _is_perfect(t) or not t.holds(".is.perfect(m)"):
        return None
    if not re.search(r"=(binomial|poisson)\(", t.case.call):
        t = _with_our_dispersion(t).cutting(r"AIC: .*|^F-statistic.*")
        t = _without_tests(t) if t.model.df_residual else t
    # Where a mean is on the edge of its range, the iterations stop at a deviance near 1e-9.
    is_on_edge = (
        re.search("binomial|poisson", t.case.call) and np.isin(t.model.response.y, [0, 1]).any()
    )
    noise = max(_residual_noise(t), 1e-4 if is_on_edge else 0)
    t = t.forgiving("", lambda n: n.are_below(noise))
    if t.model.df_residual:
        return t
    return t.forgiving("", lambda n: n.are_below(noise) | ~np.isfinite([n.mine, n.theirs]).any(0))


def _with_our_dispersion(t: Trial) -> Trial:
    """A normal likelihood needs only the deviance. The Gamma's hangs on every residual."""
    if t.case.model == "lm" or "Gamma" in t.case.call or not t.model.deviance > 0:
        return t.without("AIC")
    aic = f"m$family$aic(m$y, 1, m$fitted.values, m$prior.weights, {float(t.model.deviance)!r})"
    return t.matching([t.ask(after=f"m$aic <- {aic} + 2 * m$rank")])


def _without_tests(t: Trial) -> Trial:
    def cut(answers: Answers) -> Answers:
        table = answers.get(check := "check(coef(summary(m)))", {})
        first = {part: table[part][:2] for part in ("columns", "colnames") if part in table}
        return answers | {check: table | first} if table else answers

    t = t.cutting(
        r"^(?=.*\d +\S+ +\S+ +\S)(.*?)( +<? ?(-?\d[-+.\de]*|NaN|NA|-?Inf)){2}[ *.]*$", r"\1"
    )
    return replace(t, mine=cut(t.mine), theirs=cut(t.theirs))


def zero_residuals(t: Trial) -> Trial | None:
    """Only residuals that are zero on both sides may differ."""
    noise = _residual_noise(t)
    if np.abs(t.model.response.y - t.model.mu).min() > 1e-9 * np.abs(t.model.mu).max() + noise:
        return None
    t = t.forgiving("resid", lambda n: n.are_below(noise))
    return t.forgiving_part(r"Residuals:\n(.+\n)+", lambda n: n.are_below(noise))


def zero_estimates(t: Trial) -> Trial | None:
    effects = (t.model.coef() * t.model.model_matrix().abs().max()).abs()
    size = max(np.abs(t.model.eta).max(), t.case.model == "glm")
    is_zero = effects < 1e-9 * size
    if not is_zero.any():
        return None
    floors = 1e-9 * size / t.model.model_matrix().abs().max()[is_zero]
    noise = max(floors.max(), _residual_noise(t))
    t = t.forgiving(r"coef|prints\((m|summary)", lambda n: n.are_below(noise))
    return t.forgiving(
        r"coef\(summary", lambda n: n.are_below(noise) | n.are_below(1e-7)
    )  # t values


def zero_change(t: Trial) -> Trial | None:
    """A change of either sign may print, and only a positive one gets a test."""
    noise = 1e-12 * t.model.deviance + 1e-28 * t.model.mu @ t.model.mu
    tables = [c.replace("prints", "check") for c in t.problems if "anova" in c]
    changes = [
        as_array(table)[j]
        for table in own_answers(replace(t.case, checks=tables)).values()
        for j, name in enumerate(table.get("colnames", []))
        if name in ("Sum Sq", "Sum of Sq", "Deviance")
    ]
    if not any(np.any(np.abs(column) < noise) for column in changes):
        return None
    t = t.forgiving("anova", lambda n: n.are_below(noise)).banked()

    def without_test(line: re.Match) -> str:
        changes = re.finditer(r"(?<= )-?\d\.?\d*e-\d+", line[0])
        change = next((c for c in changes if abs(float(c[0])) < noise), None)
        return line[0][: change.start()] if change else line[0]

    return t.cutting(r"^\d+ .*", without_test).forgiving("anova", lambda n: n.are_below(noise))


def not_nested(t: Trial) -> Trial | None:
    """R must find neither model within the other's span. Then only its test is left out."""
    check, note = 'prints(anova(update(m, ". ~ 1"), m))', r"^Models 1 and 2 are not nested.*\n"
    if not re.search(note, t.mine[check].get("text", ""), flags=re.M):
        return None
    if not t.holds("!.is.nested(update(m, . ~ 1), m)"):
        return None
    untested = r"^(2(?: +\S+){4}) .*(\n---\nSignif.*)?"
    text = re.sub(untested, r"\1", t.theirs[check].get("text", ""), flags=re.M)
    t = replace(t, theirs=t.theirs | {check: t.theirs[check] | {"text": text}})
    return t.cutting(note).forgiving("update", lambda n: False)  # the columns are narrower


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
    return t.restated(arguments=t.given(epsilon=epsilon)).loosening("prints", 1e-3)


def runaway_fit(t: Trial) -> Trial | None:
    """R stopped, or ended higher. Started from our estimates, it must give our answers."""
    is_stopped = re.search(NO_VALID_STEP, t.theirs[FIT].get("error", ""))
    if not (is_stopped or _their_deviance(t) > 1.001 * t.model.deviance + 1e-4):
        return None
    if not t.model.converged:
        return t.without("") if is_stopped else _at_our_estimates(t)
    t = t.cutting(r"iterations: \d+")
    t = replace(t, after=f"{t.after}\nm$call$start <- m$call$maxit <- NULL; m$control$maxit <- 25")
    after = t.restated(arguments=t.given(start=t.model.estimates.tolist()))
    if not np.isclose(_their_deviance(after), t.model.deviance, rtol=1e-4):
        # Whole steps can run off even from the minimum, but the first of them is then tiny.
        after = t.restated(arguments=t.given(start=t.model.estimates.tolist(), maxit=1))
    after = after.loosening("", 1e-3)
    return after.forgiving(r"coef\(summary", lambda n: n.are_below(1e-20))  # p-values


def runaway_null_model(t: Trial) -> Trial | None:
    """Beside an offset the null model is itself fitted, and R must find a lower deviance for it."""
    if t.model.model_frame.offset is None:
        return None
    is_higher = (
        "attr(m$pterms %||% m$terms, 'intercept') && m$null.deviance > 1.001 * .null.deviance(m)"
    )
    return t.amending(after="m$null.deviance <- .null.deviance(m)") if t.holds(is_higher) else None


def _at_our_estimates(t: Trial) -> Trial:
    """We warn that they have not converged, so only what follows directly from them can be checked."""
    estimates = ", ".join(map(repr, t.model.estimates.tolist()))
    answers = t.ask(after=f"m <- .with.estimates(m, c({estimates}))")
    return replace(t, theirs=answers).without("prints|summary|se_fit|AIC")


def separation(t: Trial) -> Trial | None:
    """What has no limit moves when R stops a little sooner or later. The rest must agree."""
    if "perfect separation" not in t.mine[FIT]["warnings"]:
        return None
    if "error" in t.theirs[FIT]:
        return t.without("") if "NA/NaN/Inf" in t.theirs[FIT]["error"] else None
    # Only mgcv's failed steps stop far from the limits of the fitted values and the deviance.
    reach = 1e-2 if "step failure" in t.theirs[FIT]["warnings"] else 1e-4
    t = t.excusing(lambda c: "fitted" in c and _within(t, c, reach))
    t = t.excusing(lambda c: "deviance" in c and _within(t, c, reach * t.model.null_deviance))
    others = [t.ask(arguments=t.given(control={"epsilon": e})) for e in (1e-7, 1e-9)]
    t = t.loosening("", 1e-4).within_spread(others, 3)
    if t.case.model != "gam" or t.model.method == "GCV.Cp":
        return t
    # A likelihood's score holds the log of the vanishing information, so it has no limit either.
    score = float(t.model.gcv_ubre)
    is_lower = f"max(abs(m$linear.predictors)) > 20 && m$gcv.ubre > {score + 1e-5 * abs(score)!r}"
    return t.without("^(?!.*(fitted|deviance))") if t.holds(is_lower) else t


def no_columns(t: Trial) -> Trial | None:
    """R's side can't record an empty matrix, so it is asked for the number of cells."""
    if t.model.size:
        return None
    cells = t.ask(checks=[check := "check(size(m))"]).get(check, {})
    return t.without("") if cells.get("columns") == [[0]] else None


def runaway_submodel(t: Trial) -> Trial:
    """R says so itself, in an error or a warning from that table."""
    t = t.excusing(
        lambda c: "anova" in c and re.search(NO_VALID_STEP, t.theirs[c].get("error", ""))
    )
    said = f"did not converge|numerically 0|{NO_VALID_STEP}"
    warned = [c for c in t.problems if re.search(said, t.theirs[c].get("warnings", ""))]
    return t.excusing(lambda c: "anova" in c and c in warned and "text" in t.mine[c])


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
    return t.matching(others).within_spread(others, 3)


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
    precise = own_answers(replace(t.case, checks=checks), "options(digits=15)")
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
