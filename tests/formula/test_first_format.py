"""A model that 0.2.0 saved reads new rows as that version did.

first_format.zip is ``lm(FORMULA, rows(), env=ENV)``, saved by 0.2.0 with ``keep_data=False``.
"""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r

FORMULA = (
    "y ~ time + I(narrow > 0.2) + I(x > cutoff) + kind + I(big %% 4) + wait + centred(x)"
    " + interaction(p, q) + scale(z * 9.5e15)"
)
ENV = {"centred": lambda v: v - v.mean(), "cutoff": np.float32(0.2)}
PREDICTED = [
    -0.212805992,
    0.059677469,
    -0.421678375,
    -0.283623892,
    -0.195083878,
    -0.171401284,
    -0.069865524,
    0.077229556,
]


def rows():
    i = np.arange(60)
    return pd.DataFrame(
        {
            "y": np.sin(i * i),
            "x": i % 7 / 10 + 1e-9,
            "z": np.cos(i),
            "time": pd.date_range("2024-03-01", periods=60, freq="17h", tz="America/New_York"),
            "narrow": np.float32([0.1, 0.2, 0.3])[i % 3],
            "kind": pd.Categorical(np.float32([0.1, 0.7])[i // 11 % 2]),
            "big": 2**53 + i % 13,
            "wait": pd.Series(
                [datetime.timedelta(days=day % 5 // 2) for day in range(60)], dtype=object
            ),
            "p": np.array(["1", "1.5"])[i % 2],
            "q": np.array(["5.5", "5"])[i // 2 % 2],
        }
    )


@pytest.mark.parametrize("saved_again", [False, True])
def test_it_gives_the_numbers_that_it_gave(saved_again, tmp_path):
    model = r.load_model(Path(__file__).with_name("first_format.zip"), env=ENV)
    if saved_again:
        r.save_model(model, tmp_path / "model.zip")
        model = r.load_model(tmp_path / "model.zip", env=ENV)
    assert_allclose(r.predict(model, rows()[8:16]), PREDICTED, atol=1e-8)
