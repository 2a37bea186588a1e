"""lmtest's tests and the deletion diagnostics: bad input, and where we differ from R."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import rstylemodels as rm
from rstylemodels import bptest, coeftest, dwtest, glm, lm, lrtest, tidy, waldtest
from rstylemodels._inference.durbin_watson import _probability_negative

cars = rm.data("mtcars")
air = rm.data("airquality")
small = lm("mpg ~ wt", cars)
large = lm("mpg ~ wt + hp + qsec + drat", cars)


@pytest.mark.parametrize("test", [waldtest, lrtest])
@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lm("mpg ~ wt", cars[1:]), "32 rows and model 2 to 31"),
        (lm("log(mpg) ~ wt", cars), "different responses"),
        (lm("mpg ~ wt", cars, weights="disp"), "different weights"),
        ("hpp", "no term of the model. Did you mean 'hp'"),
        (0, "at least 1 and at most 4"),
    ],
)
def test_fits_that_do_not_compare_are_refused(test, other, message):
    with pytest.raises(ValueError, match=message):
        test(large, other)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lm("mpg ~ hp", cars), "have as many parameters"),
        (lm("mpg ~ hp + I(1 / disp)", cars), "are not nested"),
        (glm("mpg ~ wt + hp", rm.Gamma(link="identity"), cars), "are not nested"),
    ],
)
def test_lrtest_leaves_models_that_are_not_nested_blank(other, cause):
    table = lrtest(small, other)
    assert table[["Chisq", "Pr(>Chisq)"]].isna().all(axis=None)
    assert cause in str(table)
    assert "NaN" not in str(table)


@pytest.mark.parametrize("fit", [lm, rm.aov])
def test_waldtest_passes_over_aliased_coefficients(fit):
    found = waldtest(fit("mpg ~ wt + I(2 * wt) + hp", cars), "hp")
    assert found.loc[2, "F"] == pytest.approx(waldtest(lm("mpg ~ wt + hp", cars), "hp").loc[2, "F"])


def test_a_dropped_term_keeps_the_rows():
    found = lrtest(lm("Ozone ~ Wind + Solar.R", air), "Solar.R")
    assert found.loc[2, "LogLik"] == pytest.approx(rm.logLik(lm("Ozone ~ Wind", air.dropna())))


def test_the_null_model_keeps_the_offset():
    fit = glm("carb ~ hp + offset(log(wt))", "poisson", cars)
    assert lrtest(fit).loc[2, "Chisq"] == pytest.approx(fit.null_deviance - fit.deviance)


@pytest.mark.parametrize("studentize", [True, False])
def test_bptest_does_not_depend_on_the_units_of_the_weights(studentize):
    fits = [lm("mpg ~ wt + hp", cars, weights=f"{size} / disp") for size in (1, 1000)]
    first, second = (bptest(fit, studentize=studentize).statistic.item() for fit in fits)
    assert first == pytest.approx(second)
    if not studentize:
        assert first == pytest.approx(5.291519)  # R's car::ncvTest


def test_bptest_allows_a_constant_variance_without_an_intercept():
    fit = lm("mpg ~ 0 + wt + hp", cars)
    auxiliary = lm("square ~ wt + hp", cars.assign(square=rm.residuals(fit) ** 2))
    assert bptest(fit).statistic.item() == pytest.approx(32 * rm.summary(auxiliary).r_squared)
    assert bptest(fit).parameter.item() == 2


@pytest.mark.parametrize("test", [bptest, dwtest])
def test_residual_tests_respect_offsets_and_aliasing(test):
    expected = test(lm("I(mpg - qsec) ~ wt", cars)).p_value
    assert test(lm("mpg ~ wt + I(2 * wt) + offset(qsec)", cars)).p_value == pytest.approx(expected)


@pytest.mark.parametrize(("top", "bottom", "ratio"), [(1, 1, 0.3), (3, 2, 1), (60, 40, 0.01)])
def test_the_exact_tail_is_that_of_an_f_ratio(top, bottom, ratio):
    weights = np.repeat([1 / top, -ratio / bottom], [top, bottom])
    assert_allclose(_probability_negative(weights), special.fdtr(top, bottom, ratio), rtol=1e-7)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: waldtest(small, small), ValueError, "nothing to test"),
        (lambda: waldtest(large, lm("mpg ~ disp", cars)), ValueError, "lacks 'disp'"),
        (lambda: waldtest(large, ". ~ wt + offset(hp)"), ValueError, "offsets"),
        (lambda: waldtest(large, small, vcov="~ am"), ValueError, "more clusters"),
        (lambda: waldtest(large, 1, 1, vcov=rm.vcov(large)), ValueError, "more than two"),
        (lambda: waldtest(large, data=cars), TypeError, "goes with a formula"),
        (lambda: lrtest(glm("carb ~ wt", "quasipoisson", cars)), ValueError, "quasi family"),
        (lambda: lrtest(cars), TypeError, "with a likelihood"),
        (lambda: coeftest(cars), TypeError, "with coefficients"),
        (lambda: coeftest(small, type="HC1"), TypeError, "'type' is for a function"),
        (lambda: coeftest(small, rm.vcovHC, tpye="HC1"), TypeError, "Did you mean 'type'"),
        (lambda: coeftest(small, df=-1), ValueError, "df must be at least 0"),
        (lambda: bptest(glm("am ~ wt", "binomial", cars)), TypeError, "least squares"),
        (lambda: bptest("mpg ~ 1", data=cars), ValueError, "needs a variable"),
        (lambda: bptest("mpg ~ wt"), TypeError, "data must be"),
        (lambda: bptest("Temp ~ Wind", "~ Ozone", data=air), ValueError, "missing values in 37"),
        (lambda: bptest("I(2 * wt) ~ wt", data=cars), ValueError, "perfect"),
        (lambda: dwtest("mpg ~ wt", data=cars[:3]), ValueError, "two more rows"),
        (lambda: dwtest(lm("mpg ~ wt", cars, weights="hp")), ValueError, "weighted"),
        (lambda: rm.dffits(lm("mpg ~ wt", cars[:3])), ValueError, "two more rows"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_results_are_tidy():
    assert tidy(coeftest(large, "HC1"), conf_int=True).equals(tidy(large, True, vcov="HC1"))
    for table in (waldtest(small, large, test="Chisq"), lrtest(small, large)):
        assert list(tidy(table))[-3:] == ["df", "statistic", "p_value"]
    assert tidy(rm.influence_measures(small))["influential"].sum() > 0


def test_dfbetas_are_the_changes_on_refitting():
    without = lm("mpg ~ wt", cars.drop("Valiant"))
    errors = np.sqrt(np.diag(rm.vcov(small))) * without.sigma() / small.sigma()
    assert_allclose(rm.dfbetas(small).loc["Valiant"], (small.coef() - without.coef()) / errors)


def test_influence_measures_print_as_in_r():
    measures = rm.influence_measures(lm("mpg ~ wt + factor(cyl)", cars[:12]))
    lines = [line.rstrip() for line in str(measures).splitlines()]
    assert lines[3] == "                   dfb.1_  dfb.wt dfb.f..6 dfb.f..8   dffit cov.r   cook.d"
    assert "Mazda RX4         0.399   *" in lines
    marked = "Datsun 710 -1.28_*  1.04_*  0.59    -0.02    -1.60  1.55    0.57   0.58"
    assert marked in str(rm.summary(measures))
