"""The estimating equations of `lm` and `glm`, against R's `sandwich::estfun` and `bread`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r

# The first row of each matrix.
CASES = {
    "lm, with an aliased column": (
        lambda d: r.lm("mpg ~ wt + I(2 * wt)", d, weights="gear"),
        [-9.37528391184, -24.56324384903],
        [3.209493315251, -0.945818974199],
    ),
    "poisson": (
        lambda d: r.glm("carb ~ wt", r.poisson, d),
        [1.62683140992, 4.26229829399],
        [4.48868112171, -1.19801237316],
    ),
    "quasipoisson": (
        lambda d: r.glm("carb ~ wt", r.quasipoisson, d),
        [2.16365190050, 5.66876797932],
        [3.375001050866, -0.900775285373],
    ),
    "Gamma": (
        lambda d: r.glm("mpg ~ wt", r.Gamma("log"), d, weights="gear"),
        [-4.70341798577, -12.32295512272],
        [0.2169293839604, -0.0639278251293],
    ),
    "glm_nb": (
        lambda d: r.glm_nb("hp ~ wt", d),
        [-0.285014628114, -0.746738325659],
        [1.374333791794, -0.389930204418],
    ),
}


@pytest.mark.parametrize(("fit", "scores", "bread"), CASES.values(), ids=CASES)
def test_scores_and_bread_are_r_s(fit, scores, bread):
    model = fit(r.data("mtcars"))
    assert_allclose(model.scores()[0], scores, rtol=1e-5)
    assert_allclose(model.bread()[0], bread, rtol=1e-5)


def test_rows_of_zero_weight_have_no_score():
    cars = r.data("mtcars")
    weights = np.arange(32) % 3
    model = r.glm("carb ~ wt", r.quasipoisson, cars, weights=weights)
    expected = r.glm("carb ~ wt", r.quasipoisson, cars[weights > 0], weights=weights[weights > 0])
    assert_allclose(model.scores(), expected.scores())
    assert_allclose(model.bread(), expected.bread())
