"""Constraints, offsets, weights, containers and processes."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rstylemodels as r


@pytest.mark.parametrize("signs", [{"z": -1}, pd.Series({"z": -1.0, "x": 0}), np.array([0.0, -1])])
def test_monotone_constraints_go_by_name(d, signs):
    def fit(signs):
        return r.xgboost("y ~ x + z", d, nrounds=5, monotone_constraints=signs).predict()

    assert fit(signs).equals(fit("(0,-1)"))
    assert not fit(signs).equals(fit([-1, 0]))


def test_interaction_constraints_by_name_or_counted_as_in_r(d):
    d = d.assign(y=d["x"] * d["z"] + d["w"])
    rows = r.xgb_DMatrix(d[["x", "z", "w"]], d["y"])

    def fit(groups):
        return r.xgboost(rows, nrounds=5, interaction_constraints=groups).predict(d)

    expected = fit("[[0], [1, 2]]")
    assert not expected.equals(fit(None))
    assert fit([["x"], ["w", "z"]]).equals(expected)
    assert fit([[1], [2.0, 3]]).equals(expected)
    assert (
        r.xgb_train({"interaction_constraints": [[0], [1, 2]]}, rows, 5).predict(d).equals(expected)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone_constraints": {"X": 1}}, "mean 'x'"),
        ({"monotone_constraints": [1]}, "1 value for 2 predictors"),
        ({"monotone_constraints": [0.5, 0]}, "whole number"),
        ({"monotone_constraints": {"g": 1}}, "no order"),
        ({"interaction_constraints": [["x"], ["G"]]}, "mean 'g'"),
        ({"interaction_constraints": [[0], [1]]}, "at least 1"),
        ({"interaction_constraints": [[1], [3]]}, "past the 2 predictors"),
        ({"max_depth": 2.5}, "whole number"),
    ],
)
def test_bad_settings_are_named(d, options, message):
    with pytest.raises(ValueError, match=message):
        r.xgboost("y ~ x + g", d, **options)


def test_whole_floats_and_every_core(d):
    options = {"max_depth": 2, "max_bin": 16, "seed": 1, "num_parallel_tree": 2, "nrounds": 3}
    floats = {name: float(value) for name, value in options.items()}
    expected = r.xgboost("y ~ x + z", d, **options).predict()
    assert r.xgboost("y ~ x + z", d, nthread=0, **floats).predict().equals(expected)
    x = np.random.default_rng(0).normal(size=(21000, 10))
    assert r.xgb_cv({"nthread": -1}, r.xgb_DMatrix(x, x[:, 0]), 1, 2, verbose=False).niter == 1


def test_rows_of_zero_weight_count_for_nothing(d):
    d = d.assign(kind=np.where(d["y"] > 0, "up", "down"))
    idle = d[:40].assign(w=0, kind="other", g="ape", x=-d["x"][:40]).rename(index="idle{}".format)

    def results(rows):
        r.set_seed(1)
        options = {"nrounds": 4, "subsample": 0.7}
        model = r.xgboost("kind ~ x + g", rows, weights="w", eval_set=0.2, **options)
        matrix = r.xgb_DMatrix(rows[["x", "g"]], rows["kind"], rows["w"])
        cv = r.xgb_cv(data=matrix, nfold=3, verbose=False, **options)
        assert (model.nobs(), model.levels) == (120, ("down", "up"))
        return model.predict(d, "raw"), model.evaluation_log, cv.evaluation_log

    for padded, plain in zip(results(pd.concat([idle, d])), results(d), strict=True):
        assert padded.equals(plain)


def test_a_base_margin_is_needed_again(d, tmp_path):
    x, margin = d[["x"]], d["z"]
    rows = r.xgb_DMatrix(x, d["y"], base_margin=margin)
    r.save_model(r.xgb_train({}, rows, 3), tmp_path / "m.zip")
    model = r.load_model(tmp_path / "m.zip")
    assert model.predict(x, base_margin=margin[::-1]).equals(model.predict(rows))
    for newdata in (x, x.to_numpy(), r.xgb_DMatrix(x)):
        with pytest.raises(ValueError, match="base_margin"):
            model.predict(newdata)
    with pytest.raises(ValueError, match="'test' need one too"):
        r.xgb_train({}, rows, 3, {"test": r.xgb_DMatrix(x, d["y"])})
    by_formula = r.xgboost("y ~ x + offset(z)", d, nrounds=3)
    assert by_formula.predict(r.xgb_DMatrix(d[["x", "z"]])).equals(model.predict(rows))


@pytest.mark.filterwarnings("ignore:.*gblinear.*deprecated")
def test_a_linear_booster_keeps_its_best_round(d):
    x, options = d[["x", "z"]], {"booster": "gblinear", "updater": "coord_descent", "eta": 0.1}
    train, test = r.xgb_DMatrix(x, 2 * d["z"]), r.xgb_DMatrix(x, d["z"])
    model = r.xgb_train(options, train, 50, {"test": test}, early_stopping_rounds=3, verbose=0)
    assert 1 < model.best_iteration < len(model.evaluation_log)
    assert_allclose(model.predict(x), r.xgb_train(options, train, model.best_iteration).predict(x))
    with pytest.raises(ValueError, match="linear booster"):
        model.predict(x, nrounds=1)


def test_early_stopping_needs_a_defined_score(d):
    options = {"eval_metric": "auc", "eval_set": d.index[d["won"] == 1][:9]}
    with pytest.raises(ValueError, match="one class"), pytest.warns(UserWarning):
        r.xgboost("factor(won) ~ x", d, early_stopping_rounds=2, **options)


def test_classes_are_the_labels_own_values(d):
    truth = d["z"] > 0
    assert (r.xgboost(d[["z"]], truth, nrounds=3).predict(d, "class") == truth).all()
    assert (r.xgboost("factor(w) ~ I(w + 0)", d, nrounds=3).predict(d) == d["w"]).all()


def test_other_containers(d):
    x = d[["x", "z"]].to_numpy()
    masked, holed = np.ma.masked_greater(x, 1), np.where(x > 1, np.nan, x)
    expected = r.xgboost(holed, d["y"], nrounds=3).predict(holed)
    assert r.xgboost(masked, d["y"].tolist(), nrounds=3).predict(masked).equals(expected)
    alone = r.xgboost(d["x"], d["y"], nrounds=3).predict(d["x"])
    assert alone.equals(r.xgboost("y ~ x", d, nrounds=3).predict())


def test_later_edits_reach_neither_a_matrix_nor_a_model(d):
    x, y = d[["x", "z"]].to_numpy(copy=True), d["y"].to_numpy(copy=True)
    rows = r.xgb_DMatrix(x, y)
    model = r.xgb_train({}, rows, 2, {"train": rows}, verbose=0)
    expected, log = model.predict(rows), model.evaluation_log
    x *= 9
    y *= 9
    log *= 9
    again = model.update()
    assert_array_equal(again.predict(rows), expected)
    assert again.evaluation_log.equals(model.evaluation_log)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_worker_fits_and_predicts_and_an_old_library_is_refused():
    script = """
import multiprocessing, pickle
import numpy as np, pytest, xgboost
import rstylemodels as r

x = np.random.default_rng(0).normal(size=(21000, 10))
def fit():
    return r.xgboost(x, x[:, 0], nrounds=2, nthread=2)
def answers():
    models = model, fit(), pickle.loads(pickle.dumps(model))
    return [m.predict(x, kind).to_numpy().sum() for m in models for kind in ("raw", "contrib")]

xgboost.__version__, version = "3.0.5", xgboost.__version__
with pytest.raises(ImportError, match="3.1 or later, but 3.0.5"):
    fit()
xgboost.__version__ = version
model = fit()
expected = answers()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(answers).get(timeout=60) == expected
"""
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


SPELLINGS = {
    "formula, data": lambda d, **k: r.xgboost("y ~ x + z", d, **k),
    "formula, data=": lambda d, **k: r.xgboost("y ~ x + z", data=d, **k),
    "formula=, data=": lambda d, **k: r.xgboost(formula="y ~ x + z", data=d, **k),
    "x, y": lambda d, **k: r.xgboost(d[["x", "z"]], d["y"], **k),
    "x=, y=": lambda d, **k: r.xgboost(x=d[["x", "z"]], y=d["y"], **k),
    "data=, label=": lambda d, **k: r.xgboost(data=d[["x", "z"]], label=d["y"], **k),
}


@pytest.mark.parametrize("fit", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_is_refitted_alike(d, fit):
    weights = np.resize([1.0, 3.0], len(d))
    model = fit(d, nrounds=2, weights=weights[::-1] ** 2).update(weight=weights, eta=0.5)
    direct = r.xgboost("y ~ x + z", d, nrounds=2, weights=weights, learning_rate=0.5)
    assert_array_equal(model.predict(d), direct.predict(d))
    scores = []
    for each in (model, direct):
        r.set_seed(1)
        scores.append(repr(r.cross_validate(each, k=3)))
    assert scores[0] == scores[1]


def test_two_spellings_of_one_argument_are_refused(d):
    with pytest.raises(TypeError, match="only one of weights and weight"):
        r.xgboost("y ~ x", d, weights="x", weight="x")
    with pytest.raises(TypeError, match="only one of x and data"):
        r.xgboost(d[["x"]], data=d[["z"]], label=d["y"])


@pytest.mark.parametrize("keep_data", [True, False])
def test_a_saved_model_keeps_its_default_type_and_its_classes(d, tmp_path, keep_data):
    d = d.assign(high=d["y"] > d["y"].median())
    for model in r.xgboost("high ~ x", d, nrounds=2), r.xgboost(d[["x"]], d["high"], nrounds=2):
        r.save_model(model, tmp_path / "model.zip", keep_data=keep_data)
        loaded = r.load_model(tmp_path / "model.zip")
        assert loaded.predict(d).equals(model.predict(d))
        assert loaded.predict_response(d).cat.categories.tolist() == [False, True]


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_another_matrix_is_scored_without_its_rows_of_zero_weight(d, form):
    x, y = form(d[["x", "z"]]), d["y"].to_numpy()
    model = r.xgboost(x, y, nrounds=2)
    weighted = r.xgb_DMatrix(x, label=y, weight=np.resize([0.0, 1.0], len(d)))
    expected = r.model_performance(model, x[1::2], y[1::2])["rmse"].item()
    assert r.model_performance(model, weighted)["rmse"].item() == pytest.approx(expected)
