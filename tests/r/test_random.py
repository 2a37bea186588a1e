import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import rstylemodels as r
from rstylemodels._r.urns import weighted_places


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


def test_huge_binomials_keep_their_tails():
    r.set_seed(1)
    scores = (r.rbinom(400_000, 2e9, 0.5) - 1e9) / np.sqrt(5e8)
    assert np.mean(np.abs(scores) > 3) == pytest.approx(0.0027, rel=0.1)


def test_draws_do_not_depend_on_how_they_are_batched():
    means = np.linspace(0, 30, 500)
    r.set_seed(1)
    together = r.rpois(500, means)
    r.set_seed(1)
    assert together.tolist() == [r.rpois(1, mean)[0] for mean in means]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: r.sample(3, 4), "without replace=True"),
        (lambda: r.sample(3, 2, prob=[1, 0, 0]), "can't draw 2 items from 1"),
        (lambda: r.sample(3, prob=[1, 2]), "prob must hold 3"),
        (lambda: r.runif(-1), "n must be at least 0"),
        (lambda: r.rnorm(2, sd=-1), "sd must not be negative"),
        (lambda: r.rbinom(2, 2.5, 0.5), "size must hold whole numbers"),
        (lambda: r.rbinom(2, 2, 1.5), "prob must be from 0 to 1"),
        (lambda: r.rpois(2, [1, np.nan]), "lambda_ must hold finite numbers"),
        (lambda: r.rexp(2, 0), "rate must be above 0"),
        (lambda: r.rgamma(2, -1), "shape must not be negative"),
        (lambda: r.runif(10**13), "GB of memory"),
    ],
)
def test_impossible_draws_are_refused(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


def test_modest_draws_do_not_load_numba():
    code = """import sys; from rstylemodels import rnorm, runif, sample
rnorm(200_000), sample(20_000), sample(5000, 20_000, True, runif(5000)), sample(99, prob=[1] * 99)
assert "numba" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_weighted_draw_on_an_edge_goes_where_a_running_sum_puts_it():
    chances = np.full(10, 0.1)
    for place, edge in enumerate(np.cumsum(chances)[:-1]):
        assert weighted_places(chances, np.array([edge]), 1) == [place]
        assert weighted_places(chances, np.array([np.nextafter(edge, 1)]), 1) == [place + 1]


def test_an_index_with_repeated_labels_is_refused():
    with pytest.raises(ValueError, match="repeats the label 'a'"):
        r.sample(pd.Index(["a", "b", "a"]), 1)


@pytest.mark.parametrize(
    ("x", "prob"),
    [
        (["a", "b"], {"b": 0, "a": 1}),
        (["a", "b"], pd.Series({"b": 0, "a": 1})),
        (pd.Index(["a", "b"]), pd.Series({"b": 0, "a": 1})),
        (pd.Series(["a", "b"]), pd.Series({"b": 0, "a": 1})),
        (pd.Series(["a", "b"], [7, 8]), pd.Series({8: 0, 7: 1})),
        (["a", "b"], pd.Series({8: 1, 7: 0}, dtype="Int64")),
    ],
)
def test_labelled_chances_go_by_label(x, prob):
    assert list(r.sample(x, 3, replace=True, prob=prob)) == ["a"] * 3


@pytest.mark.parametrize("x", [["a", "b"], pd.Index(["a", "b"]), pd.Series(["a", "b"])])
def test_chances_with_other_labels_are_refused(x):
    with pytest.raises(ValueError, match="labels of prob"):
        r.sample(x, 1, prob=pd.Series({"b": 0, "c": 1}))


def test_a_masked_parameter_is_missing():
    with pytest.raises(ValueError, match="mean must hold finite"):
        r.rnorm(2, mean=np.ma.masked_equal([1.0, -999], -999))
