"""Why an additive model may differ from mgcv's. See differential_reasons.py."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
from differential_sides import Trial, as_array
from scipy.linalg import null_space

SCORE = "check(m.gcv_ubre, tol=1e-5)"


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
    if "columns" not in t.theirs.get(SCORE, {}) or not (len(t.model.sp) and t.model.converged):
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


def higher_minimum(t: Trial) -> Trial | None:
    after = _at_their_smoothness(t) if _scores_worse(t) else None
    return after if after and SCORE not in after.problems else None


def early_stop(t: Trial) -> Trial | None:
    """With no smoothness to choose, mgcv reports the weights of its last iteration but one."""
    if len(t.model.sp):
        return None
    return replace(t, theirs=t.ask(arguments=t.case.arguments | {"control": '{"epsilon": 1e-13}'}))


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


def no_minimum(t: Trial) -> Trial | None:
    return None if t.model.converged else t.without("")


def aliased_smooths(t: Trial) -> Trial | None:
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
    return t.without("prints" if t.model.method in ("GCV", "UBRE") else "prints|gcv_ubre")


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
