"""Checks, tidy estimates and posterior draws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rstylemodels as r


@pytest.fixture
def model(d):
    return r.gam("count ~ g + s(x, by = g, k = 5) + s(z)", r.poisson, d, method="REML")


def test_estimates_at_given_rows_are_the_predicted_terms(model, d):
    found = r.smooth_estimates(model, "s(x):gant", data=d, overall_uncertainty=False)
    expected = model.predict(d[d["g"] == "ant"], type="terms", se_fit=True)
    assert_allclose(found[".estimate"], expected.fit["s(x):gant"])
    assert_allclose(found[".se"], expected.se_fit["s(x):gant"])
    assert_allclose(found[".upper_ci"] - found[".estimate"], 1.959964 * found[".se"], rtol=1e-6)
    assert (
        r.smooth_estimates(model, "s(x)", partial_match=True, n=7)["g"].value_counts().eq(7).all()
    )


@pytest.mark.parametrize("type", ["forward", "backward", "central"])
def test_derivatives_of_a_parabola(d, type):
    model = r.gam("I(x^2 + z / 1e4) ~ s(x, m = 3)", d)
    slopes, bends = (r.derivatives(model, order=order, type=type) for order in (1, 2))
    assert_allclose(slopes[".derivative"], 2 * slopes["x"], atol=5e-3)
    assert_allclose(bends[".derivative"], 2, atol=0.05)


def test_a_simultaneous_band_holds_whole_curves(d):
    model = r.gam("y ~ s(x)", d)
    r.set_seed(1)
    band = r.smooth_estimates(model, interval="simultaneous", level=0.9)
    draws = r.fitted_samples(model, 4000, band[["x"]], seed=2).pivot(
        columns=".draw", index=".row", values=".fitted"
    )
    errors = draws.sub(model.predict(band), axis=0).abs().div(band[".se"], axis=0)
    assert (errors.max() <= band[".crit"].iloc[0]).mean() == pytest.approx(0.9, abs=0.02)
    assert band[".crit"].iloc[0] > 2


def test_draws_have_the_posterior_s_spread_and_keep_the_labels(model, d):
    new = d.iloc[:3].set_axis(list("abc"))
    draws = r.fitted_samples(model, 5000, new, seed=1, scale="linear_predictor").groupby(".row")[
        ".fitted"
    ]
    expected = model.predict(new, se_fit=True)
    assert_allclose(draws.mean()[new.index], expected.fit, atol=0.02)
    assert_allclose(draws.std()[new.index], expected.se_fit, rtol=0.04)


def test_k_check_finds_a_basis_that_is_too_small(d):
    r.set_seed(1)
    d["y"] = np.sin(6 * d["x"].rank() / 50) + np.sin(3 * d["z"]) + r.rnorm(len(d), sd=0.1)
    table = r.k_check(r.gam("y ~ s(x, k = 3) + s(z, k = 25) + s(g, bs = 're')", d))
    assert table["p-value"].iloc[0] == 0
    assert table["k-index"].iloc[0] < 0.3
    assert table.iloc[2, 2:].isna().all()


def test_concurvity_is_a_share_of_squares(d):
    model = r.gam("y ~ s(x) + s(I(x + z))", d)
    matrix, own = r.model_matrix(model), model.predict(type="terms")["s(x)"]
    others = matrix.drop(columns=matrix.filter(like="s(x).").columns)
    explained = others @ np.linalg.lstsq(others, own)[0]
    assert r.concurvity(model).loc["observed", "s(x)"] == pytest.approx(
        explained @ explained / (own @ own)
    )


def test_a_wrong_request_is_explained(model, d):
    with pytest.raises(ValueError, match=r"Did you mean 's\(z\)'"):
        r.smooth_estimates(model, "s(Z)")
    with pytest.raises(ValueError, match="one numeric variable"):
        r.derivatives(r.gam("y ~ te(x, z)", d))
    with pytest.raises(TypeError, match="needs a model from gam"):
        r.k_check(r.lm("y ~ x", d))
    with pytest.raises(ValueError, match="different responses"):
        r.anova(r.gam("y ~ s(x)", d), r.gam("z ~ s(x)", d))


def test_r_s_components_are_the_summary_s_figures(model):
    summary = model.summary()
    assert_allclose(summary.p_coeff / np.sqrt(np.diag(model.Vp))[:3], summary.p_t)
    assert_allclose(summary.p_pv, 2 * stats.norm.sf(np.abs(summary.p_t)))
    assert summary.s_pv.equals(summary.s_table["p-value"])
    assert model.edf1.filter(like="s(z)").sum() == pytest.approx(
        summary.s_table.loc["s(z)", "Ref.df"]
    )
