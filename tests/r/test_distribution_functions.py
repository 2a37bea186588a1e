"""The containers, labels and errors of the density, probability and quantile functions."""

import numpy as np
import pandas as pd
import pytest

import rstylemodels as rm


def test_a_result_has_the_shape_and_labels_of_its_arguments():
    assert type(rm.pnorm(0)) is float
    assert rm.qnorm([]).shape == (0,)
    assert rm.qpois(np.full((2, 3), 0.5), 4).tolist() == [[4] * 3] * 2
    q = pd.Series({"a": 1, "b": 2, "c": None}, dtype="Int64")
    result = rm.pnorm(q, mean=pd.Series({"c": 0, "b": 2, "a": 1}))
    pd.testing.assert_series_equal(result, pd.Series({"a": 0.5, "b": 0.5, "c": np.nan}))
    assert rm.dunif(pd.DataFrame({"u": [0.5, 2]})).to_dict("list") == {"u": [1, 0]}


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: rm.dnorm(1, sd=-1), ValueError, "sd must be positive"),
        (lambda: rm.qt(95, 3), ValueError, "p must be from 0 to 1, not 95"),
        (lambda: rm.qnorm(0.5, log_p=True), ValueError, "at most 0"),
        (lambda: rm.dbinom(1, 2.5, 0.5), ValueError, "size must be a whole number"),
        (lambda: rm.punif(1, 3, 2), ValueError, "max must be above min"),
        (lambda: rm.pnorm([1, 2, 3, 4], [0, 1]), ValueError, "q has 4 and mean has 2"),
        (lambda: rm.pnorm(["a"]), ValueError, "only numbers"),
        (lambda: rm.pgamma(1, 2, rate=1, scale=2), TypeError, "only one of"),
        (lambda: rm.dnbinom(1, 2), TypeError, "prob or mu"),
        (lambda: rm.pnorm(1, lower_tail="FALSE"), TypeError, "True or False"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_a_fractional_count_has_no_probability():
    with pytest.warns(rm.ModelWarning, match="not a whole number"):
        assert rm.dpois(1.5, 2) == 0


def test_import_star_leaves_the_names_of_variables_alone():
    scope = {"df": "mine", "dt": "mine"}
    exec("from rstylemodels import *", scope)
    assert (scope["df"], scope["dt"], scope["pt"]) == ("mine", "mine", rm.pt)
