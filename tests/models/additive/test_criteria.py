"""The exact derivatives and the fast basis, against slow and plain calculations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import CubicSpline

import rstylemodels as r
from rstylemodels._models.additive.chi_square_sum import upper_tail
from rstylemodels._solvers.penalised import estimate
from rstylemodels._solvers.penalised.newton import Search

CASES = [
    ("y", r.gaussian()),
    ("exp(y)", r.gaussian("log")),
    ("count", r.poisson()),
    ("count", r.quasipoisson("sqrt")),
    *(("won", r.binomial(link)) for link in ("logit", "probit", "cloglog", "cauchit")),
    ("I(y + 4)", r.Gamma()),
    ("exp(y)", r.Gamma("log")),
    ("I(y + 4)", r.inverse_gaussian("log")),
    ("count", r.negbin(3)),
    ("count", r.nb(link="sqrt")),
    ("count", r.tw()),
    ("1 / (1 + exp(-y))", r.betar(link="cloglog")),
    ("I(y + 4)", r.scat(link="log")),
]
TERMS = {
    "linked": "s(x, k = 5, id = 1) + s(z, k = 5, id = 1) + te(x, z, k = 3)",
    "sparse": "s(x, k = 5) + s(factor(round(8 * z)), bs = 're')",
    "not-diagonal": "te(x, z, w, k = 3, bs = 'cs')",
}


@pytest.mark.parametrize("method", ["GCV.Cp", "REML", "ML"])
@pytest.mark.parametrize(
    ("response", "family"), CASES, ids=[f"{f.family}-{f.link}" for _, f in CASES]
)
def test_derivatives_match_differences(d, monkeypatch, response, family, method):
    check_derivatives(monkeypatch, f"{response} ~ s(x, k = 6) + s(z, k = 5) + g", family, d, method)


@pytest.mark.parametrize("method", ["GCV.Cp", "REML", "ML"])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson")])
@pytest.mark.parametrize("terms", TERMS)
def test_derivatives_hold_for_every_form_of_penalty(
    d, monkeypatch, terms, response, family, method
):
    check_derivatives(monkeypatch, f"{response} ~ {TERMS[terms]}", family, d, method)


def check_derivatives(monkeypatch, formula, family, d, method):
    points = []
    for name in ("minimise", "minimise_least_squares"):
        monkeypatch.setattr(estimate, name, lambda p: points.append(p) or Search(p, 0, True))
    r.gam(formula, family, d, method=method, weights="w", gamma=1.2)
    [point] = points
    gradient, hessian = point.derivatives
    for j, step in enumerate(1e-2 * np.eye(len(gradient))):
        up, down = (type(point)(point.problem, point.position + s) for s in (step, -step))
        slope, bends = (
            (up.score - down.score) / 2e-2,
            (up.derivatives[0] - down.derivatives[0]) / 2e-2,
        )
        assert_allclose(slope, gradient[j], rtol=2e-3, atol=1e-4 * np.abs(gradient).max())
        assert_allclose(bends, hessian[j], rtol=2e-3, atol=1e-4 * np.abs(hessian).max())


@pytest.mark.parametrize(("bs", "ends"), [("tp", "natural"), ("cr", "natural"), ("cc", "periodic")])
def test_the_penalty_is_the_integrated_squared_curvature(d, bs, ends):
    [smooth] = r.gam(f"y ~ s(x, bs = '{bs}')", d).layout.smooths
    basis = smooth.margins[0].functions
    spline = CubicSpline(basis.knots, basis.evaluate([basis.knots]).T, bc_type=ends)
    grid = np.linspace(basis.knots[0], basis.knots[-1], 20_001)
    assert_allclose(basis.evaluate([grid]).T, spline(grid), atol=1e-8)
    curvature = spline(grid, 2)
    integral = np.trapezoid(curvature[:, :, None] * curvature[:, None], grid, axis=0)
    penalty = smooth.penalties[0] / smooth.penalty_scales[0]
    assert_allclose(penalty, integral, atol=1e-5 * integral.max())


@pytest.mark.parametrize("value", [0.1, 2, 9, 25])
def test_sums_of_chi_squares_match_the_cases_with_a_closed_form(value):
    assert upper_tail([2, 2, 2], [1, 1, 1], 2 * value) == pytest.approx(
        stats.chi2.sf(value, 3), abs=2e-5
    )
    ratio = upper_tail([1, 1, -value / 30], [1, 1, 30], 0)
    assert ratio == pytest.approx(stats.f.sf(value / 2, 2, 30), abs=2e-5)
