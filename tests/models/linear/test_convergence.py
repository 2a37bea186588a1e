"""A fit does not depend on the size of the weights or on the unit of the response."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import rstylemodels as r

FORMULA = "won ~ a + b + g"


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(4)
    a, b = rng.normal(size=(2, 300))
    return pd.DataFrame({
        "a": a, "b": b, "g": rng.choice(list("uvw"), 300), "won": rng.binomial(1, expit(a - 1)),
        "w": rng.integers(1, 100, 300) * 1000, "size": np.exp(a / 2) * rng.gamma(5, 0.2, 300),
    })  # fmt: skip


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("function", [r.glm, r.gam, r.bam])
def test_large_weights_on_zeros_and_ones(survey, function, link):
    small = r.glm(FORMULA, r.quasibinomial(link), survey, weights="w / 1e5", epsilon=1e-12)
    for family in (r.binomial, r.quasibinomial):
        model = function(FORMULA, family(link), survey, weights="w")
        assert model.converged
        assert_allclose(model.coef(), small.coef(), atol=1e-3)


def test_large_weights_in_refits(survey):
    large, small = (r.glm(FORMULA, r.quasibinomial, survey, weights=w) for w in ("w", "w / 1e5"))
    assert_allclose(large.anova()["Resid. Dev"], 1e5 * small.anova()["Resid. Dev"], rtol=1e-6)
    assert_allclose(r.drop1(large)["Deviance"], 1e5 * r.drop1(small)["Deviance"], rtol=1e-6)
    assert_allclose(large.confint(), small.confint(), atol=1e-4)
    assert_allclose(r.cv_glm(survey, large).delta, r.cv_glm(survey, small).delta, rtol=1e-5)


def test_large_weights_on_a_dask_frame(survey):
    parts = pytest.importorskip("dask.dataframe").from_pandas(survey, 3)
    spread, held = (r.glm(FORMULA, r.quasibinomial, d, weights="w") for d in (parts, survey))
    assert_allclose(spread.summary().coef(), held.summary().coef(), rtol=1e-5)


@pytest.mark.parametrize(("family", "unit"), [(r.gaussian, 1e-8), (r.inverse_gaussian, 1e12)])
def test_a_deviance_in_tiny_units(survey, family, unit):
    plain, scaled = (
        r.glm("size ~ a + b", family("log"), survey.assign(size=survey["size"] * u))
        for u in (1, unit)
    )
    assert_allclose(scaled.coef()[1:], plain.coef()[1:], atol=1e-3)
    assert_allclose(scaled.confint()[1:], plain.confint()[1:], atol=1e-3)
    ratios = [r.drop1(m)["Deviance"] / m.deviance for m in (plain, scaled)]
    assert_allclose(*ratios, rtol=1e-4)


@pytest.mark.parametrize("function", [r.glm, r.gam, r.bam])
@pytest.mark.parametrize(("weight", "unit"), [(1e-15, 1), (1, 1e-12)])
def test_tiny_weights_or_counts(survey, function, weight, unit):
    scaled = survey.assign(size=survey["size"] * unit, w=weight)
    model = function("size ~ a + b", r.quasipoisson, scaled, weights="w")
    assert model.converged
    assert_allclose(
        model.coef()[1:], r.glm("size ~ a + b", r.quasipoisson, survey).coef()[1:], 1e-5
    )


def test_a_response_below_the_log_links_reach_is_refused(survey):
    with pytest.raises(ValueError, match=r"no mean below 2\.2e-16"):
        r.glm("size ~ a", r.Gamma("log"), survey.assign(size=survey["size"] * 1e-20))


@pytest.mark.parametrize("family", [r.scat, r.nb, r.tw])
def test_weights_that_add_up_to_one_are_too_few_observations(survey, family):
    with pytest.raises(ValueError, match="They add up to 1, too few for 3 unpenalised"):
        r.gam("round(5 * size) ~ a + s(b)", family, survey, weights="w / sum(w)")


@pytest.mark.parametrize(
    ("noise", "in_r"), [(1e-3, 37.8950438587), (1e-5, 74.736656994), (1e-6, 93.1573400259)]
)
def test_the_likelihood_of_a_close_gamma_fit_keeps_its_digits(noise, in_r):
    x = np.arange(1.0, 9)
    rows = {"x": x, "y": np.exp(x / 4) * (1 + noise * np.cos(2.3 * x))}
    assert r.logLik(r.glm("y ~ x", r.Gamma("log"), rows)) == pytest.approx(in_r, abs=1e-5)


def test_a_saturated_gamma_fit_has_no_likelihood():
    model = r.glm("y ~ g", r.Gamma, {"g": list("abc"), "y": [1.0, 3, 2]})
    assert np.isnan(r.logLik(model))
