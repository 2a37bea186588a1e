import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.api import nonparametric

from rstylemodels._render.plots.lowess import lowess


@pytest.mark.parametrize(("rows", "span", "iterations"), [(12, 1, 0), (90, 0.3, 3), (5000, 0.6, 3)])
def test_the_curve_is_that_of_statsmodels(rows, span, iterations):
    rng = np.random.default_rng(rows)
    x = 1000 + rng.exponential(size=rows)
    y = np.sin(2 * x) + rng.standard_t(2, rows)
    expected = nonparametric.lowess(y, x, span, iterations, delta=0.01 * np.ptp(x))
    curve = lowess(x, y, span, iterations)
    assert_allclose(np.interp(expected[:, 0], *curve), expected[:, 1], atol=1e-6)


def test_ties_give_rs_curve(dataset):
    cars = dataset("mtcars")
    curve = lowess(cars["cyl"].to_numpy(float), cars["mpg"].to_numpy(), 0.3, 3)
    assert_allclose(curve, [[4, 6, 8], [25.67879241, 19.75354155, 15.24611365]])


def test_a_line_and_a_single_place_are_kept():
    x = np.arange(20.0)
    assert_allclose(lowess(x, 2 * x + 1, 2 / 3, 3), [x, 2 * x + 1])
    assert_allclose(lowess(np.ones(20), x, 2 / 3, 3), [[1], [9.5]])
