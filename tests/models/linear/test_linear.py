import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import rstylemodels as r

FAMILIES = {
    "binomial": (sm.families.Binomial(), lambda rng, eta: rng.binomial(1, r.plogis(eta))),
    "poisson": (sm.families.Poisson(), lambda rng, eta: rng.poisson(np.exp(eta))),
    "gaussian": (sm.families.Gaussian(), lambda rng, eta: rng.normal(eta)),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_large_glm_agrees_with_statsmodels(family):
    rng, (theirs, draw) = np.random.default_rng(3), FAMILIES[family]
    d = pd.DataFrame({"year": rng.integers(2000, 2010, 90_000), "x": rng.normal(size=90_000)})
    d["y"] = draw(rng, (d["year"] - 2005) / 10 + d["x"] / 2)
    model = r.glm("y ~ year * x", family, d, epsilon=1e-13)
    oracle = sm.GLM(d["y"], r.model_matrix(model), theirs).fit(tol=1e-12)
    assert_allclose(r.coef(r.summary(model)).iloc[:, :2], np.c_[oracle.params, oracle.bse], 1e-6)


@pytest.mark.parametrize("fit", [r.glm, r.gam])
@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("g ~ x", "two levels, but g has 3"),
        ("I(won + 1) ~ x", r"factor\(I\(won \+ 1\)\)"),
        ("I(x > 0) ~ z", "only one class"),
        ("cbind(count, -w) ~ x", "negative count"),
    ],
)
def test_a_binomial_response_is_checked(d, fit, formula, message):
    with pytest.raises(ValueError, match=message):
        fit(formula, r.binomial, d)


@pytest.mark.parametrize("fit", [r.glm, r.gam])
@pytest.mark.parametrize(
    ("formula", "family", "term"),
    [
        ("flag ~ z", r.binomial, "z"),
        ("I(won | g == 'cow') ~ x + g", r.binomial, "g"),
        ("I(won | g == 'ant') ~ x + g", r.binomial("probit"), "g"),
        ("I(count * (g != 'bee')) ~ x + g", r.poisson, "g"),
    ],
)
def test_separation_names_the_term(d, fit, formula, family, term):
    with pytest.warns(r.ModelWarning, match=f"perfect separation by {term}:"):
        assert not fit(formula, family, d).converged


def test_an_outlying_row_is_not_separation(d):
    d.loc["r0", ["z", "won"]] = 5000, True
    assert r.glm("won ~ z", r.binomial, d).converged


def test_converged_is_truthful(d):
    with pytest.warns(r.ModelWarning, match="did not converge in 2 iterations"):
        model = r.glm("won ~ z", r.binomial, d, control=r.glm_control(maxit=50), maxit=2)
    assert (model.converged, model.iter) == (False, 2)


def test_a_singular_fit_says_which_predictions_are_arbitrary(d):
    model = r.lm("y ~ x + twice", d.assign(twice=2 * d["x"]))
    new = {"x": [1, 1], "twice": [2, 3]}
    with pytest.warns(r.ModelWarning, match="arbitrary in 1 row.*'twice'"):
        model.predict(new)
    assert model.predict(new, rankdeficient="NA").isna().tolist() == [False, True]
    with pytest.raises(ValueError, match="singular"):
        r.lm("y ~ x + I(2 * x)", d, singular_ok=False)


def test_anova_refuses_models_of_different_rows(d):
    with pytest.raises(ValueError, match="150 rows and model 2 to 149"):
        r.anova(r.lm("y ~ x", d), r.lm("y ~ x + z", d.iloc[1:]))
    with pytest.raises(ValueError, match="different responses"):
        r.anova(r.lm("y ~ x", d), r.lm("count ~ x + z", d))


def test_a_response_that_the_model_cannot_take(d):
    with pytest.raises(ValueError, match="g is text.*binomial"):
        r.lm("g ~ x", d)
    with pytest.raises(ValueError, match=r"negative value in \d+ rows"):
        r.glm("y ~ x", r.poisson, d)
    with pytest.warns(r.ModelWarning, match="not a whole number"):
        r.glm("x ~ z", r.poisson, d)


def test_a_family_keeps_the_shape_of_what_it_is_given(d):
    model = r.glm("won ~ x", r.binomial("cloglog"), d)
    pd.testing.assert_series_equal(model.family.linkinv(r.predict(model)), r.fitted(model))
    assert model.family.linkfun(model.family.linkinv(0.3)) == pytest.approx(0.3)
