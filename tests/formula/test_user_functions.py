"""A function from `env` predicts new rows only if it treats each row on its own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r

RNG = np.random.default_rng(1)
D = pd.DataFrame({"x": RNG.normal(size=500), "y": RNG.normal(size=500)})
BY_BATCH = {
    "centred": lambda v: v - v.mean(),
    "ranked": lambda v: v.rank(),
    "summed": lambda v: v.cumsum(),
    "lagged": lambda v: v.shift(fill_value=0),
    "clipped": lambda v: v.clip(upper=v.nlargest(2).min()),
    "binned": lambda v: pd.qcut(v, 3, labels=list("abc")),
    "coded": lambda v: pd.factorize(v > 0)[0],
}


@pytest.mark.parametrize("name", BY_BATCH)
def test_the_fit_stands_and_other_rows_are_refused(name):
    model = r.lm(f"y ~ {name}(x)", D, env=BY_BATCH)
    assert_allclose(r.fitted(model), r.fitted(r.lm("y ~ z", D.assign(z=BY_BATCH[name](D.x)))))
    assert_allclose(model.predict(D), r.fitted(model))
    for rows in (D[:1], D[:100], D[::-1]):
        with pytest.raises(ValueError, match=rf"{name}\(x\) gives a row a value that depends"):
            model.predict(rows)


def test_a_summary_of_the_rows_is_refused_too():
    model = r.lm("y ~ I(x - middle(x))", D, env={"middle": np.median})
    with pytest.raises(ValueError, match="middle"):
        model.predict(D[:1])


def test_dependence_that_only_the_new_rows_show_is_refused():
    model = r.lm("y ~ filled(x)", D, env={"filled": lambda v: v.fillna(v.mean())})
    with pytest.raises(ValueError, match="filled"):
        model.predict({"x": [1, None, 3]})


def test_a_function_of_each_row_predicts_any_rows():
    env = {
        "hinge": lambda v, at: (v - at).clip(lower=0),
        "side": lambda v: np.where(v > 0, "a", "b"),
    }
    model = r.lm("y ~ hinge(x, 1) + side(x)", D, env=env)
    for rows in (slice(1), slice(5, 50)):
        assert_allclose(model.predict(D[rows]), r.fitted(model)[rows])
