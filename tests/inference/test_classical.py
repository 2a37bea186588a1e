"""The classical tests on bad input, in any container, and where they differ from R."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rstylemodels as rm
from rstylemodels import ModelWarning
from rstylemodels._inference.classical.shifts import Shifts

CARS = rm.data("mtcars")
X = [1.2, 3.4, 2.2, 5.9, 4.1, 7.3]
Y = [2.0, 2.9, 4.4, 8.1, 6.6, 7.0]
G = list("aaabbb")
SAME = [0.1] * 6

BAD_VALUES = [
    (lambda: rm.t_test([1.0, np.nan]), "too few rows: x has 1 known value"),
    (lambda: rm.t_test(SAME), "constant"),
    (lambda: rm.t_test([0, 0], [0, 0]), "constant"),
    (lambda: rm.t_test([1, 2, 3], [2, 3, 4], paired=True), "differences are essentially constant"),
    (lambda: rm.t_test(X, Y[1:], paired=True), "same length"),
    (lambda: rm.t_test(CARS.mpg[:5], CARS.mpg[5:10], paired=True), "index differs"),
    (lambda: rm.t_test("mpg ~ cyl", CARS), "exactly 2 levels, but has 3"),
    (lambda: rm.t_test("mpg ~ am", CARS, subset="am == 1"), "2 levels"),
    (lambda: rm.t_test("mpg ~ am + vs", CARS), "one grouping"),
    (lambda: rm.t_test("~ mpg", CARS), "needs a response"),
    (lambda: rm.t_test("log(am) ~ vs", CARS), "infinite"),
    (lambda: rm.t_test("y ~ 1", {"y": [1, 2, None]}, na_action="na.fail"), "missing"),
    (lambda: rm.t_test([*X, np.inf]), "infinite"),
    (lambda: rm.t_test(G), "must be numeric"),
    (lambda: rm.t_test(X, conf_level=95), "conf_level"),
    (lambda: rm.t_test(X, alternative="both"), "alternative"),
    (lambda: rm.wilcox_test([]), "too few rows"),
    (lambda: rm.wilcox_test(SAME, SAME), "constant"),
    (lambda: rm.wilcox_test(X, X, paired=True), "constant"),
    (lambda: rm.wilcox_test(range(1, 9000), exact=True), "too large"),
    (lambda: rm.kruskal_test(SAME, G), "constant"),
    (lambda: rm.kruskal_test(X, ["a"] * 6), "at least 2 levels"),
    (lambda: rm.oneway_test("mpg ~ carb", CARS), "group '6' has 1"),
    (lambda: rm.bartlett_test([X, SAME]), "constant in group '2'"),
    (lambda: rm.var_test(X, SAME), "second sample is constant"),
    (lambda: rm.var_test(X), "two independent samples"),
    (lambda: rm.leveneTest(SAME, G), "constant"),
    (lambda: rm.leveneTest(X, list("aabbcc")), "too few rows"),
    (lambda: rm.leveneTest(rm.lm("mpg ~ wt", CARS)), "factors alone"),
    (lambda: rm.pairwise_t_test(X, list("abcdef")), "too few rows"),
    (lambda: rm.pairwise_t_test(X, list("aabbbb"), paired=True), "one size"),
    (lambda: rm.cor_test(X[:2], Y[:2]), "too few rows"),
    (lambda: rm.cor_test(X, SAME, method="kendall"), "second variable is constant"),
    (lambda: rm.cor_test("mpg ~ wt", CARS), "two variables on its right"),
    (lambda: rm.shapiro_test(SAME), "constant"),
    (lambda: rm.shapiro_test(range(5001)), "5,000"),
    (lambda: rm.ks_test(X, "norm"), "Did you mean 'pnorm'"),
    (lambda: rm.ks_test(X, np.exp), "a probability for each"),
    (lambda: rm.chisq_test([[1, -2], [3, 4]]), "negative count"),
    (lambda: rm.chisq_test([[1, None], [3, 4]]), "missing count"),
    (lambda: rm.chisq_test([[0, 0], [3, 4]]), "row 0 of the table is empty"),
    (lambda: rm.chisq_test([[1, 2], [3]]), "different lengths"),
    (lambda: rm.chisq_test([5, 6], p=[0.5, 0.6]), "sum to 1"),
    (lambda: rm.chisq_test({"a": 5, "b": 6}, p={"a": 0.5, "c": 0.5}), "labels"),
    (lambda: rm.chisq_test(G, ["u"] * 6), "at least 2 levels"),
    (lambda: rm.chisq_test(rm.table(CARS.am, CARS.vs, CARS.cyl)), "3 levels of labels"),
    (lambda: rm.fisher_test([[1.5, 2], [3, 4]]), "whole numbers"),
    (lambda: rm.fisher_test([[1, 2, 3], [3, 4, 5]], alternative="less"), "only for a 2 by 2"),
    (lambda: rm.fisher_test(np.full((6, 6), 500)), "simulate_p_value"),
    (lambda: rm.mcnemar_test([[1, 2, 3], [3, 4, 5]]), "same levels"),
    (lambda: rm.mcnemar_test([[5, 0], [0, 5]]), "no pair changes"),
    (lambda: rm.prop_test(5, 3), "greater than n"),
    (lambda: rm.prop_test(-1, 3), "negative count"),
    (lambda: rm.prop_test([0, 0], [5, 6]), "constant"),
    (lambda: rm.prop_test([1, 2, 3], [9, 9, 9], alternative="less"), "one-sided"),
    (lambda: rm.binom_test(5, 3), "n must be at least 5"),
    (lambda: rm.binom_test([5, 3], 10), "sum to 8"),
    (lambda: rm.p_adjust([0.1, 1.2]), "from 0 to 1"),
    (lambda: rm.p_adjust([0.1, 0.2], n=1), "n must be at least 2"),
    (lambda: rm.acf([1, np.nan, 3]), "1 missing value"),
    (lambda: rm.pacf(SAME), "constant"),
    (lambda: rm.qqnorm([np.nan]), "no known value"),
    (lambda: rm.xtabs("~ am * vs", CARS), "joined by"),
    (lambda: rm.addmargins([[1, 2], [3, 4]], 3), "margin"),
]
BAD_ARGUMENTS = [
    (lambda: rm.t_test(X, data=CARS), "goes with a formula"),
    (lambda: rm.t_test(X, Y, equal_var=True), "does not support the argument 'equal_var'"),
    (lambda: rm.t_test("mpg ~ am", CARS, paired=True), "which rows are pairs"),
    (lambda: rm.ks_test(X, Y, mean=2), "'mean'"),
    (lambda: rm.ks_test(X, "pnorm", mu=2), "'mu'"),
    (lambda: rm.ks_test(X), "with a distribution"),
    (lambda: rm.chisq_test([[5, 6], [7, 8]], p=[0.5, 0.5]), "one vector of counts"),
    (lambda: rm.prop_test([3, 4]), "needs n"),
]


@pytest.mark.parametrize(
    ("kind", "call", "message"),
    [(ValueError, *case) for case in BAD_VALUES] + [(TypeError, *case) for case in BAD_ARGUMENTS],
)
def test_bad_input_gets_an_error_that_names_the_cause(kind, call, message):
    with pytest.raises(kind, match=message):
        call()


def test_a_vector_means_the_same_in_any_container():
    pl, pa = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    expected = rm.t_test(X, Y, paired=True).p_value
    for container in (pl.Series, pa.array, tuple, lambda v: pd.Series(v, dtype="Float64")):
        test = rm.t_test(container([*X, None]), container([*Y, 1.0]), paired=True)
        assert test.p_value == expected
    frame = pl.DataFrame({"y": X, "g": G})
    assert rm.t_test(formula="y ~ g", data=frame).p_value == rm.t_test(X[:3], X[3:]).p_value


@pytest.mark.parametrize("test", [rm.chisq_test, rm.fisher_test, rm.mcnemar_test, rm.prop_test])
def test_a_table_means_the_same_in_any_container(test):
    counts = rm.table(CARS.am, CARS.vs)
    tables = [rm.xtabs("~ am + vs", CARS), pd.crosstab(CARS.am, CARS.vs), counts.to_numpy()]
    tables += [counts.to_numpy().tolist(), {"no": [12, 6], "yes": [7, 7]}]
    assert {test(table).p_value for table in tables} == {test(counts).p_value}


def test_labels_are_matched():
    assert rm.cor_test(CARS.mpg, CARS.wt[::-1]).p_value == rm.cor_test(CARS.mpg, CARS.wt).p_value
    test = rm.chisq_test(rm.table(CARS.am), p={1: 0.25, 0: 0.75})
    assert test.expected.to_dict() == {"0": 24, "1": 8}
    test = rm.prop_test(pd.Series({"a": 10, "b": 20}), pd.Series({"b": 40, "a": 50}))
    assert test.estimate.tolist() == [0.2, 0.5]
    table = pd.DataFrame([[61, 21], [8, 40]], ["no", "yes"], ["no", "yes"])
    assert rm.mcnemar_test(table[["yes", "no"]]).p_value == rm.mcnemar_test(table).p_value
    assert rm.mcnemar_test(["no"] * 6, ["no"] + ["yes"] * 5).statistic.item() == 16 / 5


def test_a_result_names_its_data_and_keeps_it_as_text():
    assert rm.t_test("mpg ~ am", CARS).data_name == "mpg by am"
    test = rm.cor_test(CARS.mpg.rename("<b>"), CARS.wt)
    assert "data:  <b> and wt" in str(pickle.loads(pickle.dumps(test)))
    assert "<b>" not in test.to_html()


def test_a_large_mean_costs_no_digits():
    far = CARS.assign(hp=CARS.hp + 2.0**45)
    for test in (rm.oneway_test, rm.bartlett_test):
        assert test("hp ~ cyl", far).p_value == pytest.approx(test("hp ~ cyl", CARS).p_value, 1e-9)


@pytest.mark.parametrize("decimals", [0, 1, 8])
def test_shifts_are_selected_as_if_all_were_sorted(decimals):
    x, y = np.random.default_rng(1).normal(size=(2, 13)).round(decimals)
    averages = [(a + b) / 2 for a, b in itertools.combinations_with_replacement(x, 2)]
    for shifts, every in ((Shifts(x), averages), (Shifts(x, y), np.subtract.outer(x, y))):
        found = [shifts.smallest(k + 1) for k in range(shifts.count)]
        np.testing.assert_allclose(found, np.sort(every, axis=None), atol=1e-14)


def test_a_rank_interval_does_not_depend_on_the_units():
    x, y = np.random.default_rng(2).normal(size=(2, 80))
    small = rm.wilcox_test(x * 1e-9, y * 1e-9, conf_int=True).conf_int
    np.testing.assert_allclose(small * 1e9, rm.wilcox_test(x, y, conf_int=True).conf_int)


def test_an_interval_states_the_level_that_it_has():
    with pytest.warns(ModelWarning, match="no more than 0.9375"):
        assert rm.wilcox_test(X[:5], conf_int=True).conf_level == 0.9375


def test_fishers_limits_solve_their_equations():
    low, high = rm.fisher_test([[40, 1], [2, 35]]).conf_int
    assert stats.nchypergeom_fisher.sf(39, 78, 41, 42, low) == pytest.approx(0.025)
    assert stats.nchypergeom_fisher.cdf(40, 78, 41, 42, high) == pytest.approx(0.025)


def test_the_network_agrees_with_a_list_of_every_table():
    table = np.array([[3, 0, 2, 1, 4], [1, 4, 2, 3, 0]])
    totals = table.sum(axis=0)
    firsts = itertools.product(*(range(total + 1) for total in totals))
    ways = [math.prod(map(math.comb, totals, row)) for row in firsts if sum(row) == 10]
    observed = math.prod(map(math.comb, totals, table[0]))
    expected = sum(count for count in ways if count <= observed) / sum(ways)
    assert rm.fisher_test(table).p_value == pytest.approx(expected)
    assert rm.fisher_test(table.T).p_value == pytest.approx(expected)


def test_approximations_are_announced():
    with pytest.warns(ModelWarning, match="ties"):
        rm.wilcox_test("mpg ~ am", CARS)
    with pytest.warns(ModelWarning, match="expected count"):
        rm.chisq_test(CARS.cyl, CARS.am)


def test_the_quantile_line_passes_through_the_quartiles():
    ax = rm.qqnorm(CARS.mpg, main="Miles")
    assert rm.qqline(CARS.mpg, col="red") is ax
    points, line = ax.lines
    assert sorted(points.get_ydata()) == sorted(CARS.mpg)
    assert line.get_xy1() == pytest.approx((-0.6744898, 15.425))
    assert ax.get_title() == "Miles"


def test_the_autocorrelation_plot_has_a_bar_for_each_lag_and_a_band():
    result = rm.acf(CARS.mpg, plot=False)
    bars, _, low, high = rm.plot(result).lines
    np.testing.assert_array_equal(bars.get_ydata()[1::3], result.acf)
    assert -low.get_ydata()[0] == high.get_ydata()[0] == pytest.approx(1.959964 / math.sqrt(32))
