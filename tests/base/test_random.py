import numpy as np
import pandas as pd
import pytest

import rstylemodels as r


def test_sampling_an_index_picks_the_rows_that_r_would(d):
    r.set_seed(3)
    positions = r.sample(len(d), 0.7 * len(d) + 0.5)
    r.set_seed(3)
    labels = r.sample(d.index, 105)
    assert isinstance(labels, pd.Index)
    assert labels.equals(d.index[positions - 1])


@pytest.mark.parametrize("size", [1, 2, 3, 64, 65, 1000])
def test_a_permutation_holds_each_number_once(size):
    assert np.sort(r.sample(size)).tolist() == list(range(1, size + 1))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: r.sample(3, 4), "without replace=True"),
        (lambda: r.sample(3, 2, prob=[1, 0, 0]), "can't draw 2 items from 1"),
        (lambda: r.sample(3, prob=[1, 2]), "prob must hold 3"),
        (lambda: r.runif(-1), "n must be at least 0"),
        (lambda: r.rnorm(2, sd=-1), "sd must not be negative"),
        (lambda: r.runif(10**13), "GB of memory"),
    ],
)
def test_impossible_draws_are_refused(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
