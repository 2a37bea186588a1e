import numpy as np
import pytest
from scipy import special, stats

from rstylemodels._inference.studentized_range import (
    dunnett_quantile,
    dunnett_tail,
    tukey_quantile,
    tukey_tail,
)


@pytest.mark.parametrize("df", [1, 2.5, 27, 5000, 1e6, np.inf])
def test_one_comparison_is_a_t_test_far_into_the_tail(df):
    t = np.array([0, 1e-3, 0.5, 2, 6, 20])
    expected = 2 * special.stdtr(df, -t)
    np.testing.assert_allclose(tukey_tail(t * np.sqrt(2), 2, df), expected, rtol=1e-7)
    np.testing.assert_allclose(dunnett_tail(t, 1, df), expected, rtol=1e-7)


@pytest.mark.parametrize(("means", "df"), [(3, 2), (6, 48), (40, 7), (300, 900)])
def test_the_range_agrees_with_scipy(means, df):
    q = np.array([1, 4.5, 7])
    expected = stats.studentized_range.sf(q, means, df)
    np.testing.assert_allclose(tukey_tail(q, means, df), expected, atol=1e-9, rtol=0)


def test_quantiles_agree_with_published_tables():
    assert tukey_quantile(0.95, 3, 1) == pytest.approx(26.98, abs=0.005)
    assert tukey_quantile(0.99, 10, 20) == pytest.approx(6.09, abs=0.005)
    assert dunnett_quantile(0.95, 5, 10) == pytest.approx(2.99, abs=0.005)
    assert dunnett_quantile(0.95, 2, np.inf) == pytest.approx(2.21, abs=0.005)


def test_missing_and_infinite_values():
    tails = tukey_tail([np.nan, np.inf, 1e9, 3], 4, [10, 10, 1e5, 0])
    np.testing.assert_array_equal(tails, [np.nan, 0, 0, np.nan])
