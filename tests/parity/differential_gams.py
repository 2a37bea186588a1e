"""Why an additive model may differ from mgcv's. See differential_reasons.py."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from differential_sides import FIT, Trial, as_array, disagreement
from scipy.linalg import null_space

SCORE = "check(m.gcv_ubre, tol=1e-5)"
LEGEND = r"^---\nSignif.*\n"


def offset_argument(t: Trial) -> Trial | None:
    arguments = dict(t.case.arguments)
    if not (offset := arguments.pop("offset", None)):
        return None
    formula = re.sub(
        r"( \+ offset\((.*)\))?$", rf" + offset(\2 + {offset[1:-1]})", t.case.formula, count=1
    )
    after = t.rerun(formula=formula, arguments=arguments)
    return after.keeping(t, "check")


def units(t: Trial) -> Trial | None:
    names = [name for name in ("x", "twin", "y") if name in t.case.data]
    units = {name: 10.0 ** np.round(np.log10(t.case.data[name].std() or 1)) for name in names}
    if all(1e-3 < unit < 1e3 for unit in units.values()):
        return None
    data, new = (d.assign(**{n: d[n] / units[n] for n in names}) for d in (t.case.data, t.case.new))
    after = t.rerun(data=data, new=new)
    is_same = np.allclose(
        after.model.mu * units.get("y", 1),
        t.model.mu,
        rtol=0,
        atol=1e-3 * np.ptp(t.model.response.y),
    )
    return after if is_same and SCORE in t.problems and SCORE not in after.problems else None


def _at_their_smoothness(t: Trial) -> Trial | None:
    """Both sides with the smoothing parameters that R chose, if those are others."""
    if "columns" not in t.theirs.get(SCORE, {}) or not len(t.model.sp) or _has_no_minimum(t):
        return None
    sp = as_array(t.ask(checks=["check(m.sp)"])["check(m.sp)"])[0]
    if np.allclose(t.model.sp, sp, rtol=1e-4, atol=0):
        return None
    after = t.rerun(arguments=t.given(sp=sp.tolist()))
    return after if after.problems.keys() <= t.problems.keys() else None


def _scores_worse(t: Trial) -> bool:
    return (
        "differ" in t.problems.get(SCORE, "")
        and t.model.gcv_ubre > as_array(t.theirs[SCORE]).item()
    )


def other_smoothness(t: Trial) -> Trial | None:
    return None if _scores_worse(t) else _at_their_smoothness(t)


def early_stop(t: Trial) -> Trial | None:
    """mgcv reports the weights of its last iteration but one, so it is asked for more of them."""
    tight = {"control": '{"epsilon": 1e-13}'}
    if not len(t.model.sp):
        return replace(t, theirs=t.ask(arguments=t.case.arguments | tight))
    answers = t.ask(arguments=t.given(sp=t.model.sp.tolist()) | tight)
    return t.excusing(lambda c: c in answers and not disagreement(t.mine[c], answers[c]))


def symmetric_values(t: Trial) -> Trial | None:
    """Rounding then signs one of a thin plate's reflections. Both sides get slightly bent values."""
    data, new = t.case.data, t.case.new
    for name in set(re.findall(r's\(([xz])(?!, bs = "(?:cr|ps))', t.case.formula)):
        values = np.unique(t.model.training_variable(name))
        if np.ptp(values + values[::-1]) < 1e-9 * np.ptp(values):
            data, new = (_bent(rows, t.case.data, name) for rows in (data, new))
    if data is t.case.data:
        return None
    after = t.rerun(data=data, new=new)
    is_near = np.abs(after.model.mu - t.model.mu).max() < 0.01 * np.ptp(t.model.response.y)
    return after if is_near and len(after.problems) < len(t.problems) else None


def _bent(rows: pd.DataFrame, training: pd.DataFrame, name: str) -> pd.DataFrame:
    """`z > 0` holds where it did, and a twin stays aliased."""
    x, origin = rows[name], 0 if name == "z" else training[name].min()
    bend = 1e-4 * (x - origin) ** 2 / (training[name].max() - training[name].min())
    if "twin" in rows and abs(training[name].corr(training.twin)) > 1 - 1e-9:
        slope = np.polyfit(*training[[name, "twin"]].dropna().to_numpy().T, 1)[0]
        rows = rows.assign(twin=rows.twin + float(f"{slope:.6g}") * bend.fillna(0))
    return rows.assign(**{name: x + bend})


def repeated_eigenvalues(t: Trial) -> Trial | None:
    """A test of fractional rank singles out its last whole direction, which is then arbitrary."""
    posterior, labels = t.model.posterior, []
    for smooth, span in t.model.layout.placed:
        product = posterior.covariance[span, span] @ posterior.information[span, span]
        values = np.sort(np.linalg.eigvals(product).real)[::-1]
        whole = int(posterior.test_edf[span].sum())
        if 2 <= whole < len(values) and np.isclose(*values[whole - 2 : whole], rtol=1e-8, atol=0):
            labels.append(re.escape(smooth.label))
    return t.cutting(rf"^((?:{'|'.join(labels)}) +\S+ +\S+) .*", r"\1") if labels else None


def _has_no_minimum(t: Trial) -> bool:
    return "no clear minimum" in t.mine[FIT]["warnings"]


def no_minimum(t: Trial) -> Trial | None:
    return t.without("") if _has_no_minimum(t) else None


def _aliased_labels(model) -> list[str]:
    """The coefficients and terms that neither the rows nor the penalties pin down."""
    found, matrix = model.posterior.smoothness, model.model_matrix().to_numpy()[model.counting]
    lengths = np.linalg.norm(matrix, axis=0)
    lengths[lengths == 0] = 1
    penalties = found.penalties.stack(np.ones(len(found.parameters)), len(lengths)) / lengths
    rows = [matrix / lengths, *(penalty / np.abs(penalty).max() for penalty in penalties)]
    is_loose = np.abs(null_space(np.vstack(rows), rcond=1e-8)).sum(axis=1) > 1e-6
    terms = [label for label, span in model.term_spans.items() if is_loose[span].any()]
    return [*np.array(model.coefficient_names)[is_loose], *terms]


def aliased_smooths(t: Trial) -> Trial | None:
    """The other terms, the total edf and the fit must agree. REML depends on which column is left."""
    if t.model.rank == len(t.model.estimates):
        return None
    if "columns" in t.mine["check(predict(m, new), tol=1e-4)"]:
        training, new = (
            t.model.model_matrix(rows).fillna(0).to_numpy() for rows in (None, t.case.new)
        )
        lengths = np.linalg.norm(training, axis=0) + 1e-300
        unseen = null_space(training / lengths, rcond=1e-8)
        is_arbitrary = np.abs(new / lengths @ unseen).sum(axis=1) > 1e-6
        t = t.masking([c for c in t.problems if "m, new" in c], np.flatnonzero(is_arbitrary))
    labels = "|".join(map(re.escape, _aliased_labels(t.model)))
    t = t.cutting(rf"^({labels}) +\S*\d.*\n|{LEGEND}|^.*(?=total = )|(?<=REML)( score:| =) +\S+")
    return t.without("gcv_ubre") if t.model.method == "REML" else t


def wide_gam(t: Trial) -> Trial | None:
    """mgcv tests with a triangle that is then no root of the information."""
    if len(t.model.estimates) <= t.model.nobs():
        return None
    return t.cutting(r"^((?:s|te)\(\S+ +\S+ +\S+) .*(\n---\nSignif.*)?", r"\1")


def shrunk_away(t: Trial) -> Trial | None:
    if "text" not in t.mine["prints(summary(m), tol=1e-3)"]:
        return None
    edf = t.model.summary().edf
    labels = "|".join(map(re.escape, edf.index[edf < 1e-3]))
    return t.cutting(rf"^({labels}) .*\n?") if labels else None


def far_tail(t: Trial) -> Trial:
    """Davies's method, which both use, is accurate to that."""
    return t.cutting(
        r"^((?:s|te)\(.*?) +(< ?2e-16|\S+e-0[6-9]|1[.\d]*e-05|\S+e-[1-9]\d)( \*+)?$", r"\1"
    )


def runaway_null_model(t: Trial) -> Trial | None:
    """Beside an offset the null model is itself fitted, so the lower deviance is the right one."""
    if t.model.model_frame.offset is None:
        return None
    answer = t.ask(checks=[check := "check(m.null_deviance)"]).get(check, {})
    if "columns" not in answer or as_array(answer).item() < 1.001 * t.model.null_deviance:
        return None
    return t.cutting(r"Deviance explained = .*")
