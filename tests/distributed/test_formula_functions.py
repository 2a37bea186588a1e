"""A formula function says how its state merges over partitions, or is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rstylemodels._distributed.survey import survey
from rstylemodels._formula.frame import build_frame
from rstylemodels._formula.functions import FUNCTIONS
from rstylemodels._formula.functions.merging import ByMoments
from rstylemodels._formula.functions.registry import register
from rstylemodels._formula.terms import read_terms
from rstylemodels._formula.values import Factor, to_numbers

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

ROWS = pd.DataFrame(np.random.default_rng(1).gamma(2, size=(91, 3)), columns=["y", "x", "z"])
ROWS = ROWS.sort_values("x", ignore_index=True).assign(g=np.repeat(list("cabdefg"), 13))


@pytest.fixture(autouse=True)
def on_cluster():
    """In this process, where the functions are registered."""
    before = dict(FUNCTIONS)
    with dask.config.set(scheduler="synchronous"):
        yield
    for name in FUNCTIONS.keys() - before.keys():
        del FUNCTIONS[name]


def on_partitions(term):
    terms = read_terms(f"y ~ {term}", ROWS.columns)
    return survey(terms, dd.from_pandas(ROWS, npartitions=10)).frame.blueprint


def assert_as_in_memory(term):
    whole = build_frame(read_terms(f"y ~ {term}", ROWS.columns), ROWS)
    [expected] = whole.variables.values()
    [found] = on_partitions(term).rows(ROWS).variables.values()
    if isinstance(expected, Factor):
        assert (found.levels, found.labels()) == (expected.levels, expected.labels())
    else:
        assert_allclose(to_numbers(found), to_numbers(expected), rtol=1e-9, atol=1e-12)


def centred(x, *, site):
    return x - site.learn(x.mean)


def test_a_function_that_learns_is_refused_by_default():
    register("centred")(centred)
    for term in ("centred(x)", "scale(centred(x))"):
        with pytest.raises(ValueError, match=r"centred\(x\).*partition by partition"):
            on_partitions(term)
    assert_as_in_memory("I(x + centred(3))")


def test_a_function_with_a_merge_learns_from_every_row():
    register("centred", merge=ByMoments(lambda moments: moments.mean))(centred)
    assert_as_in_memory("centred(x)")
    assert_as_in_memory("poly(centred(log(x))^2, 2)")


def test_a_function_that_learns_nothing_needs_no_merge():
    register("halved")(lambda x, *, site: x / 2)
    assert_as_in_memory("halved(x)")


@pytest.mark.parametrize(
    "term",
    [
        "I((x - mean(x)) / sd(z) + var(x) / sum(z) + min(x, z) * max(z))",
        "scale(cbind(x, z), center = FALSE)",
        "scale(x, center = mean(z))",
        "poly(x, z, degree = 5)",
        "poly(x, 2, raw = TRUE)",
        "ns(x, knots = c(1, 2))",
        "cut(z, c(min(z) - 1, mean(z), max(z)))",
        "interaction(g, round(z))",
        "as.numeric(relevel(factor(g), 'd'))",
        "C(factor(g), sum)",
    ],
)
def test_our_own_functions(term):
    assert_as_in_memory(term)


@pytest.mark.parametrize(
    "term", ["median(x)", "mean(x, trim = 0.1)", "sum(x, z)", "max(c(x, z))", "ns(x, 3)"]
)
def test_what_no_summary_gives_is_refused(term):
    with pytest.raises(ValueError, match="partition by partition"):
        on_partitions(f"I(x * {term})")
