"""Robust covariances and `vcov=`: what the comparisons with R don't cover."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rstylemodels as rm
from rstylemodels import NeweyWest, confint, glm, lm, tidy, vcovCL, vcovHC
from rstylemodels._core.covariance.reader import read_vcov

cars = rm.data("mtcars")
air = rm.data("airquality")
model = lm("mpg ~ wt + hp", cars)
aliased = lm("mpg ~ wt + I(2 * wt) + hp", cars)


@pytest.mark.parametrize(
    ("given", "label", "expected"),
    [
        ("classical", "Classical", rm.vcov),
        ("robust", "HC3", vcovHC),
        ("stata", "HC1", lambda m: vcovHC(m, "HC1")),
        ("hc4m", "HC4m", lambda m: vcovHC(m, "HC4m")),
        ("NeweyWest", "Newey-West", NeweyWest),
        ("~ carb + am", "by: carb & am", lambda m: vcovCL(m, cars[["carb", "am"]])),
        (vcovHC, "Custom", vcovHC),
        (vcovHC(model).iloc[::-1, [1, 0, 2]], "Custom", vcovHC),
        (vcovHC(model).to_numpy().tolist(), "Custom", vcovHC),
    ],
)
def test_each_form_of_vcov_fills_in_the_aliased_coefficients(given, label, expected):
    found = read_vcov(aliased, given)
    assert found.label == label
    assert found.matrix["I(2 * wt)"].isna().all()
    assert_allclose(found.matrix.iloc[[0, 1, 3], [0, 1, 3]], expected(model))


@pytest.mark.parametrize(("name", "variance"), [("HAC", 0.04483163528), ("Andrews", 0.04243882876)])
def test_kernel_estimators_are_rs_vcovHAC_and_kernHAC(name, variance):
    found = read_vcov(lm("Temp ~ Wind + Month", air), name)
    assert found.matrix.loc["Wind", "Wind"] == pytest.approx(variance)


def test_tidy_and_confint_give_wald_intervals():
    for fit in (model, glm("am ~ wt", "binomial", cars)):
        expected = rm.coefci(fit, vcov_=vcovHC(fit))
        assert_allclose(confint(fit, vcov="HC3"), expected)
        assert_allclose(tidy(fit, conf_int=True, vcov="HC3")[["conf_low", "conf_high"]], expected)
        assert_allclose(
            [row.conf_low for row in fit.table_estimates(0.95, "HC3")], expected["2.5 %"]
        )


def test_a_model_without_estimating_equations_takes_only_a_matrix():
    smooth = rm.gam("mpg ~ wt + s(hp)", data=cars)
    assert_allclose(
        tidy(smooth, vcov=4 * rm.vcov(smooth)).std_error, 2 * tidy(smooth, True).std_error
    )
    with pytest.raises(TypeError, match="no estimating equations"):
        tidy(smooth, vcov="HC3")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("HC7", "Did you mean"),
        (np.eye(2), "3 coefficients, but has shape"),
        (0.5, "must be a matrix"),
        (np.full((3, 3), np.inf), "missing or infinite"),
        (np.triu(np.ones((3, 3))), "isn't symmetric"),
        (rm.vcov(lm("mpg ~ wt + qsec", cars)), "'qsec', which is no coefficient"),
        (rm.vcov(lm("mpg ~ wt", cars)), "no row and column for 'hp'"),
        ("mpg ~ cyl", "one-sided"),
        ("~ 1", "names no variable"),
        ("~ cyll", "Did you mean 'cyl'"),
        ("~ I(cyl > 0)", "one cluster"),
    ],
)
def test_a_bad_vcov_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        tidy(model, vcov=given)


def test_a_negative_variance_is_missing_with_a_warning():
    with pytest.warns(rm.ModelWarning, match="negative for 'wt'"):
        assert tidy(model, vcov=np.diag([1, -1, 1])).std_error.isna().tolist() == [0, 1, 0]


def test_clusters_follow_the_rows_that_counted():
    weights = (air["Day"] % 7 > 0) * 1.0
    fit = lm("Ozone ~ Wind", air, subset="Month > 5", weights=weights)
    chosen = air[air["Month"] > 5]
    complete = chosen.dropna(subset="Ozone")
    used = complete[complete["Day"] % 7 > 0]
    expected = vcovCL(lm("Ozone ~ Wind", used), "~ Day")
    assert_allclose(vcovCL(fit, "~ Day"), expected)
    for rows in (air, chosen, complete, used):
        day = rows["Day"]
        for cluster in (day[::-1], day.to_numpy(), day.astype(str).tolist(), {"day": day}):
            assert_allclose(vcovCL(fit, cluster), expected)


def test_rows_of_zero_weight_count_for_nothing():
    weighted = lm("mpg ~ wt", cars, weights="am")
    without = lm("mpg ~ wt", cars[cars["am"] == 1])
    for estimator in (vcovHC, NeweyWest, lambda m: vcovCL(m, "~ carb", "HC2")):
        assert_allclose(estimator(weighted), estimator(without))


def test_clusters_are_those_that_have_rows_and_keep_every_digit():
    expected = vcovCL(model, "~ carb")
    assert_allclose(vcovCL(model, pd.Categorical(cars["carb"], np.arange(50.0))), expected)
    long_ids = cars.assign(id=cars["carb"].astype("int64") + 2**60)
    assert_allclose(vcovCL(model, long_ids["id"]), expected)
    assert_allclose(vcovCL(lm("mpg ~ wt + hp", long_ids), "~ id"), expected)


def test_polars_clusters():
    import polars as pl

    table = pl.DataFrame({name: cars[name].to_numpy() for name in ("carb", "am")})
    assert_allclose(vcovCL(model, table), vcovCL(model, "~ carb + am"))
    assert_allclose(vcovCL(model, table["carb"]), vcovCL(model, "~ carb"))


def test_many_blocks_of_rows():
    random = np.random.default_rng(1)
    rows = pd.DataFrame(random.normal(size=(100_000, 2)), columns=["x", "y"])
    firm = random.integers(300, size=len(rows))
    fit = lm("y ~ x", rows)
    sums = pd.DataFrame(fit.scores()).groupby(firm).sum().to_numpy() @ fit.bread() / len(rows)
    assert_allclose(vcovCL(fit, firm, "HC0", cadjust=False), sums.T @ sums)
    assert_allclose(vcovCL(fit, type="HC3"), vcovHC(fit))


def test_a_loaded_model_says_that_it_lacks_the_cluster(tmp_path):
    rm.save_model(model, tmp_path / "whole")
    for loaded in (rm.load_model(tmp_path / "whole"), pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="kept only the columns that it used"):
            vcovCL(loaded, "~ carb")
        assert_allclose(vcovCL(loaded, cars["carb"]), vcovCL(model, "~ carb"))
    rm.save_model(model, tmp_path / "lean", keep_data=False)
    with pytest.raises(ValueError, match="needs the training rows"):
        vcovHC(rm.load_model(tmp_path / "lean"))


def test_a_loaded_model_without_its_excluded_rows_matches_labels(tmp_path):
    fit = lm("Ozone ~ Wind", air, subset="Month > 6")
    rm.save_model(fit, tmp_path / "fit")
    assert_allclose(vcovCL(rm.load_model(tmp_path / "fit"), air["Day"]), vcovCL(fit, "~ Day"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vcovHC(lm("mpg ~ factor(carb)", cars)), "hat value is 1 in 2 rows .'Ferrari"),
        (lambda: vcovCL(lm("mpg ~ factor(cyl)", cars), "~ cyl", "HC2"), "one cluster alone"),
        (lambda: vcovHC(lm("mpg ~ wt", cars[:2]), "HC0"), "more rows than coefficients"),
        (lambda: NeweyWest(lm("mpg ~ 0", cars)), "no coefficients"),
        (lambda: vcovHC(model, omega=-1), "must be variances"),
        (lambda: vcovCL(lm("Temp ~ Wind", air), "~ Ozone"), "missing in 37 rows"),
        (lambda: vcovCL(model, [1, 2, 3]), "each of the 32 rows"),
        (lambda: vcovCL(model, pd.Series(range(32))), "index differs"),
        (lambda: NeweyWest(model, lag=-1), "lag must be at least 0"),
        (lambda: NeweyWest(model, order_by="~ wt + hp"), "one variable"),
        (lambda: NeweyWest(lm("mpg ~ wt + hp", cars[:4])), "too few to prewhiten"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", ["NeweyWest", "Andrews"])
def test_a_row_that_is_fitted_exactly_does_not_disturb_prewhitening(name):
    moved = cars.assign(mpg=cars["mpg"] + 0.37 * (cars["carb"] > 4))
    first, second = (tidy(lm("mpg ~ wt + factor(carb)", d), vcov=name) for d in (cars, moved))
    assert_allclose(first.std_error, second.std_error)


def test_omega_may_be_a_function():
    found = vcovHC(model, omega=lambda residuals, hat, df: residuals**2 / (1 - hat))
    assert_allclose(found, vcovHC(model, "HC2"))
