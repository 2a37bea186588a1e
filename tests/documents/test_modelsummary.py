import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rstylemodels as r


@pytest.fixture
def cars():
    return r.data("mtcars")


@pytest.fixture
def namesakes():
    """Level 1 of x is called x1, and so is a column."""
    d = pd.DataFrame({"x": pd.Categorical([0, 1, 2] * 40), "x1": np.sin(np.arange(1, 121))})
    return d.assign(y=5 * (d.x == 1) - d.x1 + 0.01 * np.cos(2.3 * np.arange(120)))


def criteria(model):
    return r.modelsummary(model).table.loc[["AIC", "BIC"]].iloc[:, 0].tolist()


@pytest.mark.parametrize("fit", ["lm", "glm", "gam"])
def test_terms_of_one_name_are_told_apart_in_every_model(namesakes, fit):
    models = [getattr(r, fit)(f, data=namesakes) for f in ("y ~ x + x1", "y ~ x1", "y ~ x1 + x")]
    table = r.modelsummary(models, fmt=1, statistic="conf.int").table
    assert table.loc["x1 [x]"].tolist() == ["5.0", "", "5.0"]
    assert table.loc["x1 [x1]"].tolist() == ["-1.0", f"{models[1].coef()['x1']:.1f}", "-1.0"]
    renamed = r.modelsummary(models, coef_map={"x1": "A"}, statistic=None, gof_omit=".")
    assert list(renamed.table.index) == ["A [x]", "A [x1]"]


def test_penalised_terms_of_one_name_both_show(namesakes):
    r.set_seed(1)
    table = r.modelsummary(r.cv_glmnet("y ~ x + x1", namesakes), fmt=0).table
    assert table.filter(like="x1", axis=0).iloc[:, 0].tolist() == ["5", "-1"]


def test_tidy_keeps_each_interval_with_its_term(namesakes):
    table = r.tidy(r.lm("y ~ x + x1", namesakes), conf_int=True)
    assert table["term"].tolist() == ["(Intercept)", "x1", "x2", "x1"]
    np.testing.assert_allclose(table["conf_low"], [0, 5, 0, -1], atol=0.01)


# From modelsummary in R, with qsec as the predictor.
@pytest.mark.parametrize(
    ("response", "expected"),
    [
        *((y, ["201.5", "205.9"]) for y in ("log(mpg)", "log2(mpg)", "log10(mpg)", "log(2*mpg)")),
        ("I(log(mpg))", ["201.5", "205.9"]),
        ("log1p(mpg)", ["201.5", "205.8"]),
        ("sqrt(mpg)", ["202.1", "206.5"]),
        ("I(mpg^2)", ["214.4", "218.8"]),
        ("exp(wt)", ["147.8", "152.2"]),
        ("I(mpg/10)", ["204.6", "209.0"]),
        ("log(mpg/hp)", ["62.4", "66.8"]),
        ("scale(mpg)", ["89.6", "94.0"]),
    ],
)
def test_criteria_of_a_transformed_response_are_those_of_r(cars, response, expected):
    assert criteria(r.lm(f"{response} ~ qsec", cars)) == expected


def test_the_log_likelihood_stays_as_in_r_and_a_note_says_so(cars):
    shown = r.modelsummary([r.lm("log(mpg) ~ wt", cars), r.gam("log(mpg) ~ s(wt)", data=cars)])
    assert shown.table.loc["AIC"].tolist() == ["156.4", "155.7"]
    assert shown.table.loc["Log.Lik.", "(1)"] == "19.424"
    assert shown.notes == ("AIC and BIC of (1), (2), unlike Log.Lik., are on the scale of mpg.",)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("log(1 + mpg)", "log1p(mpg)"),
        ("log(mpg, base = 3)", "log(mpg)"),
        ("I(2 * log(mpg) - 1)", "log(mpg)"),
        ("I((mpg^(1/2) - 1) / 0.5)", "sqrt(mpg)"),
        ("I(-100 / mpg)", "I(mpg^-1)"),
        ("expm1(wt)", "exp(wt)"),
        ("log(exp(wt))", "wt"),
    ],
)
def test_responses_that_differ_only_in_units_have_one_aic(cars, one, other):
    assert criteria(r.lm(f"{one} ~ qsec", cars)) == criteria(r.lm(f"{other} ~ qsec", cars))


def test_a_weighted_log_model_has_the_lognormal_likelihood(cars):
    cars["w"] = cars["carb"] - 1
    model, kept = r.lm("log(mpg) ~ wt", cars, weights="w"), cars[cars["w"] > 0]
    spread = np.sqrt(model.deviance / len(kept) / kept["w"])
    densities = stats.lognorm.logpdf(kept["mpg"], spread, scale=np.exp(r.predict(model, kept)))
    assert criteria(model)[0] == f"{6 - 2 * densities.sum():.1f}"


def test_a_weighted_gamma_model_has_one_aic_in_any_units(cars):
    fits = [r.glm(f"{y} ~ wt", r.Gamma, cars, weights="gear") for y in ("mpg", "I(mpg / 10)")]
    assert criteria(fits[0]) == criteria(fits[1])


def test_counts_need_no_jacobian(cars):
    model = r.glm("I(2 * carb) ~ wt", r.poisson, cars)
    assert criteria(model)[0] == f"{r.AIC(model):.1f}"


def test_a_root_of_zero_leaves_the_criteria_blank(cars):
    shown = r.modelsummary([r.lm("am ~ wt", cars), r.lm("sqrt(am) ~ wt", cars)])
    assert shown.table.loc["AIC", "(2)"] == ""
    assert "can't be put on the scale of am" in str(shown)
