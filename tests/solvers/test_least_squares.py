import numpy as np
import pytest
from numpy.testing import assert_allclose

from rstylemodels._solvers.blocks import Held
from rstylemodels._solvers.least_squares import least_squares


@pytest.mark.parametrize("shift", [0, 1e3, 1e5, 3e6])
@pytest.mark.parametrize("unit", [1e-150, 1, 1e150])
def test_every_route_is_as_accurate_as_householder(shift, unit):
    rng = np.random.default_rng(1)
    centred = np.vstack([np.ones(60_000), rng.normal(size=(5, 60_000))])
    y, weights = centred.sum(axis=0) + rng.normal(size=60_000), rng.uniform(0.5, 2, 60_000)
    expected = np.linalg.lstsq((centred * weights**0.5).T, y * weights**0.5)[0]
    centred[1] = (centred[1] + shift) * unit
    found = least_squares(Held(centred), y, weights).coefficients
    assert_allclose(found[1:] * [unit, 1, 1, 1, 1], expected[1:], rtol=1e-8)


@pytest.mark.parametrize("count", [4, 50, 100_000])
def test_the_earlier_of_aliased_columns_is_kept(count):
    a, b, c, e, f, y = np.random.default_rng(2).normal(size=(6, count))
    solution = least_squares(Held(np.array([a, 0 * a, b, a - b, c, 2 * c, e, f])), y, None)
    kept = [0, 2, 4, 6, 7][:count]
    assert solution.kept.tolist() == kept
    expected = np.linalg.lstsq(np.array([a, b, c, e, f][:count]).T, y)[0]
    assert_allclose(solution.coefficients[kept], expected)
