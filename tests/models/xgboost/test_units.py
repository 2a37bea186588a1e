"""Data that 32 bits, or the library's floors on gain and weight, would spoil."""

import numpy as np
import pandas as pd
import pytest
import xgboost as library
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import rstylemodels as r

STEPS = np.arange(120) % 6
LARGE = {
    "days": 20240311 + STEPS,
    "days and a zero": np.where(STEPS, 20240311 + STEPS, 0),
    "ids": 10**15 + STEPS,
    "fractions": 1 + 1e-9 * STEPS,
    "beyond 32 bits": 1e40 * (1 + STEPS),
    "below 32 bits": 1e-60 * STEPS,
}


@pytest.mark.parametrize("name", LARGE)
def test_close_values_split_as_their_ranks_do(name):
    y = np.sin(2.0 * STEPS)
    expected = r.xgboost(STEPS[:, None], y, nrounds=8).predict(STEPS[:, None])
    x = LARGE[name][:, None]
    rows = pd.DataFrame({"x": LARGE[name], "y": y})
    assert_array_equal(r.xgboost("y ~ x", rows, nrounds=8).predict(rows), expected)
    assert_array_equal(r.xgb_train({}, r.xgb_DMatrix(x, y), 8).predict(x), expected)
    assert_allclose(r.xgboost(sparse.csr_array(x), y, nrounds=8).predict(x), expected, atol=0.05)
    cv = r.xgb_cv({}, r.xgb_DMatrix(x, y), 20, 3, prediction=True, verbose=False)
    assert_allclose(cv.pred, y, atol=0.02)


def test_times_a_second_apart_are_split_drawn_and_saved(tmp_path):
    rows = pd.DataFrame({"t": pd.date_range("2024-03-01", periods=100, freq="s", tz="UTC")})
    rows["y"] = 10.0 * (rows.index >= 37)
    model = r.xgboost("y ~ t", rows, nrounds=30)
    assert_allclose(model.predict(rows), rows["y"], atol=0.01)
    edge = model.units.bins[0].edges.item()  # the other edges would give the rows away
    assert f"< {edge}" in " ".join(text.get_text() for text in r.xgb_plot_tree(model).texts)
    r.save_model(model, tmp_path / "m.zip", keep_data=False)
    assert r.load_model(tmp_path / "m.zip").predict(rows).equals(model.predict(rows))


def test_many_close_values_share_bins():
    x = 1e12 + np.random.default_rng(0).permutation(6000)[:, None]
    y = (x[:, 0] - 1e12) / 6000
    assert_allclose(r.xgboost(x, y, nrounds=25).predict(x), y, atol=0.02)


def test_ordinary_data_keeps_the_librarys_numbers():
    rng = np.random.default_rng(0)
    latitudes = np.round(40.7 + rng.normal(size=3000) / 50, 6)
    x = np.c_[latitudes, rng.choice([0.3, 0.1 + 0.2, 1], 3000), rng.integers(0, 10**9, 3000)]
    y, weights = latitudes / 2 + rng.normal(size=3000) / 100, rng.random(3000) / 10
    expected = library.train({}, library.DMatrix(x, y, weight=weights), 5).inplace_predict(x)
    assert_array_equal(r.xgboost(x, y, nrounds=5, weights=weights).predict(x), expected)


@pytest.mark.parametrize(
    ("origin", "unit"), [(0, 2.0**-30), (2.0**33, 1), (1, 2.0**-30), (0, 2.0**70)]
)
@pytest.mark.parametrize("right", ["x + z", "x + z + offset(o)"])
def test_the_fit_follows_the_responses_units(d, origin, unit, right):
    def fit(origin, unit):
        rows = d.assign(y=origin + unit * d["y"], o=origin + unit * d["z"])
        options = {"gamma": unit**2 / 10, "alpha": unit / 10, "max_depth": 2}
        return r.xgboost(f"y ~ {right}", rows, nrounds=6, monitor_training=True, **options)

    usual, model = fit(0, 1), fit(origin, unit)
    assert_allclose((model.predict() - origin) / unit, usual.predict(), atol=1e-4)
    parts = model.predict(type="contrib")
    assert_allclose((parts.sum(axis=1) - origin) / unit, usual.predict(), atol=1e-4)
    log = model.evaluation_log["train_rmse"]
    assert_allclose(log / unit, usual.evaluation_log["train_rmse"], rtol=1e-4)
    assert model.trees()[0]["gain"] / unit**2 == pytest.approx(usual.trees()[0]["gain"], rel=1e-4)


@pytest.mark.parametrize("response", ["y", "factor(won)", "g"])
@pytest.mark.parametrize("size", [2.0**-8, 2.0**-40])
def test_tiny_weights_count_relative_to_their_mean(d, response, size):
    usual, tiny = (
        r.xgboost(f"{response} ~ x + z", d, nrounds=4, weights=weights)
        for weights in (d["w"] / d["w"].mean(), d["w"] * size)
    )
    assert_allclose(tiny.predict(d, "raw"), usual.predict(d, "raw"), atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*gblinear.*deprecated")
def test_a_linear_boosters_slopes_are_in_the_responses_units(d):
    usual, tiny = (
        r.tidy(r.xgboost(d[["z"]], d[["y"]] * unit, booster="gblinear", nrounds=9))["estimate"]
        for unit in (1, 1e-7)
    )
    assert_allclose(tiny, usual * 1e-7, rtol=1e-4)


def test_what_no_change_of_units_can_mend_is_refused(d):
    d = d.assign(rate=d["x"] * 1e-6, id=2**60 + np.arange(len(d)), day=20240301 + d["w"])
    with pytest.raises(ValueError, match="rate is too small for 'count:poisson'"):
        r.xgboost("rate ~ z", d, objective="count:poisson")
    with pytest.raises(ValueError, match="rate .* 'rmsle'"):
        r.xgboost(d[["z"]], d["rate"], eval_metric="rmsle")
    with pytest.raises(ValueError, match="id has more digits"):
        r.xgboost("y ~ id", d)
    with pytest.raises(ValueError, match="day has more digits"):
        r.xgboost("y ~ day", d, booster="gblinear")


@pytest.mark.parametrize("response", ["y", "factor(won)"])
@pytest.mark.parametrize("size", [2.0**-30, 2.0**120])
def test_penalties_in_the_weights_units_keep_their_meaning(d, response, size):
    usual, sized = (
        r.xgboost(
            f"{response} ~ x + z",
            d,
            nrounds=4,
            weights=d["w"] * k,
            reg_lambda=2 * k,
            min_child_weight=k,
        )
        for k in (1, size)
    )
    assert_allclose(sized.predict(d, "raw"), usual.predict(d, "raw"), atol=1e-5)
