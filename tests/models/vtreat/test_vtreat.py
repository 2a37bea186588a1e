import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r

SMALL = pd.DataFrame(
    {"x": ["a", "a", "a", "b", "b", None], "z": [1, 2, 3, 4, np.nan, 6], "y": [0, 0, 1, 0, 1, 1]}
)
NEW = pd.DataFrame({"x": ["a", "b", "c", None], "z": [10, np.inf, 30, np.nan]})


def test_each_code_on_a_small_table():
    treated = r.prepare(r.designTreatmentsN(SMALL, ["x", "z"], "y"), NEW)
    expected = {
        "x_catP": [1 / 2, 1 / 3, 0, 1 / 6],
        "x_catN": [-1 / 6, 0, 0, 1 / 2],
        "x_catD": np.sqrt([1 / 3, 1 / 2, 1 / 2, 1 / 2]),
        "z": [10, 3.2, 30, 3.2],
        "z_isBAD": [0, 1, 0, 1],
        "x_lev_NA": [0, 0, 0, 1],
        "x_lev_x_a": [1, 0, 0, 0],
        "x_lev_x_b": [0, 1, 0, 0],
    }
    pd.testing.assert_frame_equal(treated, pd.DataFrame(expected, dtype=float))
    log_odds = r.prepare(r.designTreatmentsC(SMALL, ["x"], "y", 1), NEW)["x_catB"]
    assert_allclose(log_odds, [np.log(1 / 2), 0, 0, np.log(1e4)], atol=2e-4)


def test_names_are_plain_and_distinct():
    data = {
        "weeks": ["< 37 weeks", ">= 37 weeks", ">= 37 weeks"],
        "flag": [True, False, True],
        "same": [1, 1, 1],
    }
    plan = r.designTreatmentsZ(data, list(data), codeRestriction=["clean", "isBAD", "lev"])
    assert list(r.prepare(plan, data)) == ["flag", "weeks_lev_x_37_weeks", "weeks_lev_x_37_weeks_1"]


def test_significances_are_those_of_one_variable_models(d):
    numeric, logistic = r.designTreatmentsN(d, ["z"], "y"), r.designTreatmentsC(d, ["z"], "won")
    line, curve = r.lm("y ~ z", d), r.glm("won ~ z", r.binomial, d)
    assert_allclose(
        numeric.scoreFrame.loc[1, ["rsq", "sig"]].tolist(),
        [line.summary().r_squared, line.anova().iloc[0, -1]],
    )
    assert_allclose(
        logistic.scoreFrame.loc[1, ["rsq", "sig"]].tolist(),
        [1 - curve.deviance / curve.null_deviance, curve.anova().iloc[1, -1]],
        1e-6,
    )
    assert r.lm("y ~ z", r.prepare(numeric, d, scale=True)).coef()["z"] == pytest.approx(1)


def test_a_noise_factor_fools_naive_coding_but_not_the_cross_frame():
    r.set_seed(1)
    data = pd.DataFrame({"noise": pd.Categorical(r.sample(1000, 3000, True)), "y": r.rnorm(3000)})
    experiment = r.mkCrossFrameNExperiment(data, ["noise"], "y")
    naive = r.prepare(experiment.treatments, data[::-1], check_for_duplicate_frames=False)
    assert r.lm("y ~ noise_catN", naive).summary().r_squared > 0.25
    assert r.lm("y ~ noise_catN", experiment.crossFrame).summary().r_squared < 0.005
    assert experiment.treatments.scoreFrame["sig"].min() > 0.01


def test_a_cross_frame_of_classes_keeps_a_real_effect(d):
    d["high"] = np.where((d["g"] == "bee") | (d["z"] > 1), "yes", "no")
    experiment = r.mkCrossFrameCExperiment(d, ["g", "w", "high"], "high", "yes", doCollar=True)
    assert experiment.crossFrame.index.equals(d.index)
    assert list(r.prepare(experiment.treatments, d[:9], pruneSig=1e-3, codeRestriction="catB")) == [
        "g_catB",
        "high",
    ]


def test_rare_levels_smoothing_and_collars():
    data = pd.DataFrame(
        {"g": list("aaaabbbbcd"), "z": np.arange(10.0), "y": [1, 1, 1, 1, 0, 0, 0, 0, 4, 2]}
    )
    plan = r.designTreatmentsN(
        data, ["g", "z"], "y", rareCount=1, smFactor=2, collarProb=0.1, minFraction=0.3
    )
    treated = r.prepare(
        plan, {"g": ["b", "new"], "z": [-5, 50]}, doCollar=True, varRestriction=["g_catN", "z"]
    )
    assert_allclose(treated, [[-4 / 6, 0.9], [4 / 4, 8.1]])
    assert "g_lev_rare" not in str(plan)


def test_mistakes_are_explained(d):
    with pytest.raises(ValueError, match="never True: it has 'ant'"):
        r.designTreatmentsC(d, ["x"], "g")
    with pytest.raises(TypeError, match="mean 'minFraction'"):
        r.designTreatmentsZ(d, ["x"], minfraction=0.1)
    with pytest.raises(ValueError, match="no column 'x'"):
        r.prepare(r.designTreatmentsZ(d, ["x"]), d[["z"]])


@pytest.mark.parametrize("order", [[">= 5", "< 5", "= 5"], ["= 5", "unused", ">= 5", "< 5"]])
def test_colliding_names_do_not_depend_on_the_order_of_categories(order):
    text = pd.DataFrame({"g": [">= 5", "< 5", "= 5", ">= 5"]})
    declared = text.astype(pd.CategoricalDtype(order))
    found = (r.prepare(r.designTreatmentsZ(rows, ["g"]), text) for rows in (text, declared))
    pd.testing.assert_frame_equal(*found, check_like=True)


def test_rows_of_zero_weight_need_no_outcome(d):
    padded = pd.concat([d[:9].assign(w=0, y=np.nan, g="other"), d], ignore_index=True)
    scores = []
    for rows in (d, padded):
        r.set_seed(1)
        plan = r.designTreatmentsN(rows, ["g", "x"], "y", weights=rows["w"], use_parallel=False)
        del plan.scoreFrame["rsq"]  # only a copy
        scores.append(plan.scoreFrame)
    assert "rsq" in scores[0] and scores[0].equals(scores[1])


def test_a_zoned_time_is_in_seconds_in_any_zone():
    times = pd.Series(pd.date_range("1970-01-01", periods=3, freq="min", tz="UTC"))
    plan = r.designTreatmentsZ({"t": times}, ["t"])
    assert r.prepare(plan, {"t": times.dt.tz_convert("Asia/Tokyo")})["t"].tolist() == [0, 60, 120]
