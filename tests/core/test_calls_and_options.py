import io
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

import rstylemodels as r
from rstylemodels._runtime import progress


def test_names_match_first_and_a_frame_is_the_data(d):
    expected = r.coef(r.glm("won ~ x", r.binomial(), d))
    for model in (
        r.glm("won ~ x", d, family="binomial"),
        r.glm("won ~ x", d, r.binomial),
        r.glm(d, formula="won ~ x", family="binom"),
    ):
        pd.testing.assert_series_equal(r.coef(model), expected)


def test_names_are_spelt_in_full_but_choices_may_be_prefixes(d):
    model = r.glm("won ~ x", r.binomial, d)
    assert_array_equal(r.predict(model, type="resp"), r.fitted(model))
    with pytest.raises(TypeError, match="mean 'se_fit'"):
        r.predict(model, d, se=True)
    with pytest.raises(ValueError, match="type must be 'link', 'response' or 'terms'"):
        r.predict(model, d, type="prob")
    with pytest.raises(TypeError, match="se_fit must be True or False"):
        r.predict(model, d, se_fit="FALSE")
    with pytest.raises(TypeError, match="does not apply to a list"):
        r.coef([1])


def test_digits(d):
    model = r.lm("y ~ x", d)
    old = r.options(digits=12)
    try:
        assert f"{r.sigma(model):.9g}" in str(r.summary(model))
    finally:
        r.options(**old)


def test_the_thread_count_changes_no_digit_and_blas_is_restored():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=200_000), "y": rng.poisson(2, 200_000)}
    before, results = threadpool_info(), []
    for threads in (1, 3):
        old = r.options(threads=threads)
        results.append(r.coef(r.glm("y ~ x", r.poisson, data)))
        r.options(**old)
    assert_array_equal(*results)
    assert threadpool_info() == before


@pytest.mark.parametrize(("terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_progress_shows_only_on_a_terminal(monkeypatch, d, terminal, wanted):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    old = r.options(progress=wanted)
    r.gam("won ~ s(x)", r.binomial, d)
    r.options(**old)
    assert ("gam" in stream.getvalue()) == (terminal and wanted)
