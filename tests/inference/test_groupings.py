"""Groups whose values a float can't tell apart, or would label wrongly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rstylemodels as rm

CODES = np.arange(24)[::-1] % 4
PLAIN = pd.DataFrame({"y": np.random.default_rng(0).normal(size=24) + CODES, "id": CODES})
LONG = PLAIN.assign(id=3 * 2**53 + CODES)
DATED = PLAIN.assign(id=pd.Timestamp("2024-03-01") + pd.to_timedelta(CODES, unit="D"))
FRAMES = pytest.mark.parametrize(
    ("frame", "second"), [(LONG, str(3 * 2**53 + 1)), (DATED, "2024-03-02")], ids=["long", "dated"]
)


@FRAMES
def test_a_classical_test_keeps_the_groups(frame, second):
    for test in (rm.kruskal_test, rm.oneway_test, rm.bartlett_test):
        assert test("y ~ id", frame).p_value == pytest.approx(test("y ~ id", PLAIN).p_value)
    assert f"mean in group {second}" in str(rm.t_test("y ~ id", frame[CODES < 2]))


@FRAMES
def test_a_balance_table_keeps_the_groups(frame, second):
    table = rm.datasummary_balance("y ~ id", frame)
    assert str(table).count("N=6") == 4
    assert second in str(table)


@FRAMES
@pytest.mark.parametrize(
    "tool",
    [
        lambda fit: rm.emmeans(fit, "id"),
        lambda fit: rm.pairs(rm.emmeans(fit, "id")),
        lambda fit: rm.avg_predictions(fit, by="id"),
        lambda fit: rm.avg_predictions(fit, variables="id"),
        rm.avg_comparisons,
        rm.avg_slopes,
    ],
)
def test_means_and_effects_keep_the_groups(frame, second, tool):
    found, expected = (tool(rm.lm("y ~ factor(id)", rows)) for rows in (frame, PLAIN))
    assert_allclose(rm.tidy(found).estimate, rm.tidy(expected).estimate)
    assert second in str(found)


@FRAMES
def test_a_lean_model_keeps_the_groups(frame, second, tmp_path):
    fit = rm.lm("y ~ factor(id)", frame)
    rm.save_model(fit, tmp_path / "model", keep_data=False)
    lean = rm.load_model(tmp_path / "model")
    assert str(rm.avg_comparisons(lean, newdata=frame)) == str(rm.avg_comparisons(fit))
    assert str(rm.emmeans(lean, "id", data=frame)) == str(rm.emmeans(fit, "id"))
