import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, toeplitz

import rstylemodels as r


@pytest.fixture(scope="module")
def many():
    rng = np.random.default_rng(5)
    x, z = rng.uniform(size=(2, 120_000))
    y = np.sin(5 * x) + z + rng.normal(size=len(x))
    return pd.DataFrame(
        {"x": x, "z": z, "y": y, "rare": np.where(np.arange(len(x)) == 77, "b", "a")}
    )


@pytest.mark.parametrize("discrete", [False, True])
def test_it_agrees_with_gam(many, discrete):
    formula, rows = "y > 1 ~ s(x) + s(z, bs = 'cr')", many.iloc[:30_000]
    expected = r.gam(formula, r.binomial, rows, method="REML")
    found = r.bam(formula, r.binomial, rows, discrete=discrete)
    assert_allclose(found.fitted(), expected.fitted(), atol=3e-3)


def test_the_model_matrix_is_never_whole(many):
    tracemalloc.start()
    model = r.bam(
        "y ~ s(x, k = 50, bs = 'cr') + s(z, k = 50, bs = 'cr') + rare", many, chunk_size=1000
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.rank == 100
    assert peak < 0.4 * len(many) * model.rank * 8


def test_threads_change_nothing(many):
    one, two = (r.bam("y ~ s(x) + z", many, rho=0.3, nthreads=n).coef() for n in (1, 2))
    assert one.equals(two)


def test_autocorrelation_is_generalised_least_squares(d):
    d["first"] = np.arange(len(d)) % 50 == 0
    d.loc[d.index[50], "y"] = np.nan  # a run still starts anew when its first row is dropped
    model = r.bam("y ~ x + g", d, rho=0.6, AR_start="first", weights="w")
    correlation = block_diag(*(toeplitz(0.6 ** np.arange(n)) for n in (50, 49, 50)))
    spreads = model.prior_weights.to_numpy() ** -0.5
    oracle = sm.GLS(model.y, r.model_matrix(model), correlation * np.outer(spreads, spreads)).fit()
    assert_allclose(model.summary().p_table.iloc[:, :2], np.c_[oracle.params, oracle.bse])
    assert model.logLik() == pytest.approx(oracle.llf)


def test_separation_is_named(d):
    with pytest.warns(r.ModelWarning, match="separation by z"):
        assert not r.bam("z > 0 ~ z + s(x)", r.binomial, d).converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rho": 1}, "below 1"),
        ({"rho": 0.1, "AR_start": "x"}, "True or False"),
        ({"chunk_size": 3}, "at least"),
        ({"control": {"scale_est": "deviance"}}, "scale_est"),
    ],
)
def test_a_mistake_is_explained(d, options, message):
    with pytest.raises(ValueError, match=message):
        r.bam("y ~ s(x)", d, **options)
