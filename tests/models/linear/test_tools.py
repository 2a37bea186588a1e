import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor

import rstylemodels as r

MODELS = [("y", "gaussian"), ("count", "poisson"), ("won", "binomial"), ("exp(y)", "Gamma")]


def test_influence_is_that_of_leaving_each_row_out(d):
    d = d.iloc[:30]
    model = r.lm("y ~ x + g", d, weights="w")
    for row in d.index[:5]:
        other = r.update(model, data=d.drop(row))
        shift = d.w @ (r.fitted(model) - r.predict(other, d)) ** 2
        assert r.cooks_distance(model)[row] == pytest.approx(shift / 4 / r.sigma(model) ** 2)
        ratio = r.sigma(model) / r.sigma(other)
        assert r.rstudent(model)[row] == pytest.approx(r.rstandard(model)[row] * ratio)


def test_influence_keeps_its_rows_under_zero_weights_and_na_exclude(d):
    d.loc["r1", "w"], d.loc["r4", "x"] = 0, np.nan
    model = r.lm("y ~ x", d, weights="w", na_action="na.exclude")
    clean = r.lm("y ~ x", d.drop(["r1", "r4"]), weights="w")
    pd.testing.assert_series_equal(
        r.rstandard(model), r.rstandard(clean).reindex(d.index.drop("r1"))
    )
    assert r.hatvalues(model)["r4"] == 0


def test_vif_is_that_of_car():
    cars = r.data("mtcars")  # the expected values are car 3.1-5's
    weighted = r.lm("mpg ~ wt + hp + disp", cars, weights="qsec")
    assert_allclose(r.vif(weighted), [4.926813598, 2.887929345, 7.544820855])
    counts = r.glm("carb ~ poly(wt, 2) + factor(cyl) + hp", r.poisson, cars)
    assert_allclose(r.vif(counts)["GVIF"], [3.675097441, 7.140304064, 3.007908344])
    with pytest.warns(r.ModelWarning, match="no intercept"):
        uncentred = r.vif(r.lm("mpg ~ wt + hp + disp - 1", cars))
    assert_allclose(uncentred, [16.70082505, 13.48756969, 19.91497048])


def test_vif(d):
    model = r.lm("y ~ x + z + flag", d)
    x = r.model_matrix(model).to_numpy()
    assert_allclose(r.vif(model), [variance_inflation_factor(x, j) for j in (1, 2, 3)])
    model = r.glm("won ~ x + g + poly(z, 2)", r.binomial, d)
    v, det = r.vcov(model).to_numpy()[1:, 1:], np.linalg.det
    rest = np.ix_([0, 3, 4], [0, 3, 4])
    factor = det(v[1:3, 1:3]) * det(v[rest]) / det(v)
    assert_allclose(r.vif(model).loc["g"], [factor, 2, factor**0.25])


@pytest.mark.parametrize(("response", "family"), MODELS)
def test_single_terms_agree_with_refits(d, response, family):
    d["w"], d["year"] = d.w - 1, 2000 + d.x
    family = r.Gamma("log") if family == "Gamma" else family
    model = r.glm(f"{response} ~ year + I(year^2) + g + offset(z/9)", family, d, weights="w")
    tables = {"-": r.drop1(model), "+": r.add1(model, "~ . + flag + year:g + I(2 * year)")}
    for sign, table in tables.items():
        refits = [r.update(model, f"~ . {sign} {term}") for term in table.index[1:]]
        assert_allclose(table["Deviance"][1:], [m.deviance for m in refits], rtol=1e-7)
        assert_allclose(table["Df"][1:], [abs(m.rank - model.rank) for m in refits])


def test_dropping_from_a_separated_fit(dataset):
    with pytest.warns(r.ModelWarning, match="separation"):
        model = r.glm("am ~ wt + drat + carb", r.binomial, dataset("mtcars"))
    assert_allclose(r.drop1(model)["Deviance"], [0, 19.768, 0, 16.021], atol=1e-3)


def test_add1_compares_on_the_rows_that_are_complete_in_scope(d):
    d.loc[d.index[:20], "z"] = np.nan
    with pytest.warns(r.ModelWarning, match="130 of 150"):
        table = r.add1(r.lm("y ~ x", d), "~ . + z + g", test="F")
    assert_allclose(table, r.add1(r.lm("y ~ x", d.dropna()), "~ . + z + g", test="F"))


@pytest.mark.parametrize(("response", "family"), MODELS[:3])
def test_step_ends_where_no_single_change_helps(d, response, family):
    upper = "~ (x + z + g + flag)^2"
    start = r.glm(f"{response} ~ flag", family, d)
    model = r.step(start, upper, trace=0)
    assert_allclose(model.anova["AIC"].iloc[[0, -1]], [r.AIC(start), r.AIC(model)])
    for table in (r.drop1(model), r.add1(model, upper)):
        assert table["AIC"].idxmin() == "<none>"


def test_a_chosen_model_keeps_its_path_and_its_methods(d):
    start = r.lm("z ~ x + g + w + flag", d, contrasts={"g": "contr.sum"})
    model = r.step(start, trace=0, keep=lambda fit, aic: (fit.rank, aic))
    assert r.formula(model) == "z ~ flag"
    assert_allclose(
        model.keep, np.column_stack([150 - model.anova["Resid. Df"], model.anova["AIC"]])
    )
    restored = pickle.loads(pickle.dumps(model))
    assert str(restored.anova) == str(model.anova)
    assert str(r.anova(restored)) == str(r.anova(r.lm("z ~ flag", d)))
    assert r.formula(r.step(r.lm("z ~ 1", d), {"upper": start}, trace=False)) == "z ~ flag"


def test_step_refuses_to_compare_different_rows(d):
    d.loc[d.index[:9], "w"] = np.nan
    with pytest.raises(ValueError, match="without 'w', the model has 150 complete rows"):
        r.step(r.lm("y ~ z + w", d), k=9, trace=0)
    with pytest.raises(ValueError, match="missing values in 9 of"):
        r.step(r.lm("y ~ z", d), "~ . + w", trace=0)


def test_profile_limits_raise_the_deviance_by_the_quantile(d):
    model = r.glm("won ~ x + z", r.binomial, d)
    for limit in r.confint(model, "z"):
        held = r.update(model, "~ . - z", offset=limit * d.z)
        assert held.deviance - model.deviance == pytest.approx(3.8415, abs=2e-3)


def test_a_limit_that_does_not_exist_is_missing(d):
    with pytest.warns(r.ModelWarning, match="separation"):
        model = r.glm("won ~ g", r.binomial, d := d.assign(won=d.won | (d.g == "cow")))
    with pytest.warns(r.ModelWarning, match="limit is missing for 'gcow'"):
        limits = r.confint(model)
    assert np.isnan(limits.loc["gcow", "97.5 %"])
    held = r.update(model, "~ I(g == 'bee')", offset=limits.loc["gcow", "2.5 %"] * (d.g == "cow"))
    assert held.deviance - model.deviance == pytest.approx(3.8415, abs=1e-3)
    assert limits.iloc[:2].notna().all(axis=None)


@pytest.mark.parametrize(("response", "family"), MODELS[:3])
@pytest.mark.parametrize("terms", ["poly(x, 2) + z", "cut(x, c(0, 3, 6)) + I(z > mean(z))"])
def test_leave_one_out_is_refitting_on_the_usable_rows(d, response, family, terms):
    d = d.iloc[:40].assign(w=lambda d: np.where(d.index == "r2", 0, d.w))
    d.loc["r5", "z"] = np.nan
    d = d if "poly" in terms else d.dropna()
    model = r.glm(f"{response} ~ {terms}", family, d, weights="w", offset=d.x / 9)
    errors = []
    for row in model.y.index.drop("r2"):
        other = r.update(model, data=d.drop(row), offset=d.x.drop(row) / 9)
        guess = r.predict(other, d, type="response", offset=d.x / 9)
        errors.append(model.y[row] - guess[row])
    assert r.cv_glm(d, model).delta[0] == pytest.approx(np.mean(np.square(errors)), rel=1e-6)
    found = r.cv_glm(d, model, lambda y, fitted: np.mean(abs(y - fitted)))
    assert found.delta[0] == pytest.approx(np.mean(np.abs(errors)), rel=1e-6)


@pytest.mark.parametrize("folds", [None, 5])
def test_a_held_out_level_is_not_predicted_from_its_own_rows(d, folds):
    d.loc["r3", "g"] = "dog"
    with pytest.raises(ValueError, match="merge the rare levels.*'dog'"):
        r.cv_glm(d, r.glm("y ~ g", data=d), K=folds)


def test_cv_glm_uses_the_data_that_it_is_given(d):
    part = d.iloc[:60]
    assert_allclose(*(r.cv_glm(part, r.lm("y ~ x", rows)).delta for rows in (d, part)))


def test_simulate_with_a_seed_leaves_the_stream_alone(d):
    d.loc["r1", "w"], d.loc["r4", "x"] = 0, np.nan
    model = r.lm("y ~ x", d, weights="w", na_action="na.exclude")
    r.set_seed(1)
    draws, following = r.simulate(model, 2, seed=5), r.runif(1)
    r.set_seed(1)
    assert r.runif(1) == following
    assert draws.index[draws.sim_1.isna()].tolist() == ["r1", "r4"]


def test_inverse_gaussian_draws_have_the_fitted_moments(d):
    model = r.glm("x ~ 1", r.inverse_gaussian, d)
    draws, mean = r.simulate(model, 1000, seed=1).to_numpy(), d.x.mean()
    assert_allclose([draws.mean(), draws.var()], [mean, model.dispersion * mean**3], rtol=0.02)


def test_glm_nb_ignores_rows_of_zero_weight(d):
    d["count"] = np.random.default_rng(0).negative_binomial(2, 0.3, len(d))
    padded, plain = (r.glm_nb("count ~ x", rows, weights="w - 1") for rows in (d, d[d.w > 1]))
    assert_allclose(*([m.theta, m.SE_theta, r.BIC(m), *r.coef(m)] for m in (padded, plain)))


def test_glm_nb_says_when_poisson_is_enough(d):
    with pytest.warns(r.ModelWarning, match="not overdispersed"):
        model = r.glm_nb("w ~ x", d)
    assert_allclose(r.coef(model), r.coef(r.glm("w ~ x", r.poisson, d)), atol=1e-6)
    assert "Std. Err.:  Inf" in str(r.summary(model))


def test_criteria_of_different_rows_warn(d):
    with pytest.warns(r.ModelWarning, match="150 rows and model 2 to 50"):
        r.AIC(r.lm("y ~ x", d), r.lm("y ~ x", d.iloc[:50]))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m, d: r.drop1(m, "xx"), "scope has 'xx', which the model lacks"),
        (lambda m, d: r.add1(m, "~ g"), "the model has 'x' and 'z', which scope lacks"),
        (lambda m, d: r.add1(m, "~ ."), "no term that the model lacks"),
        (lambda m, d: r.add1(m, "~ . + Flag"), "Did you mean 'flag'"),
        (lambda m, d: r.step(m, {"lower": "~ g"}), "the lower scope has 'g'"),
        (lambda m, d: r.step(m, {"uper": "~ g"}), "not 'uper'"),
        (lambda m, d: r.step(r.glm("count ~ x", r.quasipoisson, d)), "no AIC"),
        (lambda m, d: r.step(r.rpart("y ~ x", d)), "needs a model from lm"),
        (lambda m, d: r.drop1(m, test="Rao"), "test must be"),
        (lambda m, d: r.vif(r.update(m, "~ . + I(x + z)")), "determine 'I.x . z.'"),
        (lambda m, d: r.vif(r.update(m, "~ x")), "two or more terms"),
        (lambda m, d: r.cv_glm(d, m, K=1), "K must be at least 2"),
        (lambda m, d: r.cv_glm(d, m, lambda y, p: y - p, K=2), "one number"),
        (lambda m, d: r.simulate(r.glm("count ~ x", r.quasipoisson, d)), "no distribution"),
        (lambda m, d: r.AIC(m, 3), "argument 2"),
        (lambda m, d: r.glm_nb("y ~ x", d), "negative value"),
        (lambda m, d: r.glm_nb("0 * w ~ x", d), "zero in every row"),
    ],
)
def test_mistakes_are_named(d, use, message):
    with pytest.raises((ValueError, TypeError), match=message):
        use(r.lm("y ~ x + z", d), d)


def test_cv_glm_slices_a_vector_in_env_with_the_folds(d):
    deltas = []
    for name in ("x", "outside"):
        r.set_seed(1)
        model = r.lm(f"y ~ ns({name}, 3) + z", d, env={"outside": d["x"].to_numpy()})
        deltas.append(r.cv_glm(d, model, K=5).delta)
    assert_allclose(*deltas)
