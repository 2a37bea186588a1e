import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import rstylemodels as r

MODELS = {
    "lm": {},
    "glm": {},
    "gam": {},
    "rpart": {"xval": 0},
    "bagging": {"nbagg": 3},
    "randomForest": {"ntree": 5},
    "svm": {},
    "gbm": {"n_trees": 5, "distribution": "gaussian"},
    "xgboost": {"nrounds": 3, "max_depth": 2},
}
ROWS = np.r_[140:40:-1]


@pytest.fixture
def rows():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(150, 4)), columns=[*"yabc"], index=np.arange(150) * 3)
    return frame.assign(y=frame.y + frame.a)


def seeded(fit, *args, **kwargs):
    r.set_seed(1)
    return fit(*args, **kwargs)


def assert_same(left, right, data):
    assert_allclose(left.predict(data), right.predict(data), rtol=1e-10)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_updates_and_refits(name, rows):
    fit, options = getattr(r, name), MODELS[name]
    model = fit("y ~ a + b", data=rows, **options)
    direct = seeded(fit, "y ~ a + c", data=rows, subset="b > -1", **options)
    assert_same(seeded(r.update, model, "~ . - b + c", subset="b > -1"), direct, rows)
    direct = seeded(fit, "y ~ a + b", data=rows.iloc[ROWS], **options)
    assert_same(seeded(model.refit_on, rows, ROWS), direct, rows)
    assert_same(seeded(model.update, data=rows.iloc[ROWS]), direct, rows)
    with pytest.raises(TypeError, match="subset"):
        model.update(subsett="b > 0")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("y ~ a * b + offset(c) - 1", "exp(.) ~ . + c", "exp(y) ~ a + b + c + a:b + offset(c) - 1"),
        ("y + 1 ~ a + b", ".^2 ~ .:c", "(y + 1)^2 ~ a:c + b:c"),
        ("y ~ .", "~ . - b", "y ~ a + c"),
        ("y ~ a + b", "~ . - a - b", "y ~ 1"),
        ("y ~ a + (b > 0)", "~ . + c", "y ~ a + (b > 0) + c"),
        ("y ~ a - 1", "c ~ . + 1", "c ~ a"),
    ],
)
def test_a_dot_stands_for_the_old_side(old, new, expected, rows):
    assert r.formula(r.update(r.lm(old, rows), new)) == expected


def test_none_removes_an_argument(rows):
    assert_same(
        r.update(r.lm("y ~ a", rows, weights="b^2"), weights=None), r.lm("y ~ a", rows), rows
    )


@pytest.mark.parametrize("positions", [ROWS, np.r_[ROWS, ROWS[:30]]])
def test_vectors_are_sliced_with_the_rows(rows, positions):
    by_column = r.lm("y ~ a + c", rows, weights="b^2", offset="c^2", subset="a > -1")
    by_vector = r.lm(
        "y ~ a + v", rows, weights=(rows.b**2).iloc[::-1], offset=(rows.c**2).tolist(),
        subset=rows.index[rows.a > -1], env={"v": rows.c.to_numpy()},
    )  # fmt: skip
    assert_allclose(*(r.coef(m.refit_on(None, positions)) for m in (by_column, by_vector)))


def test_folds_given_for_the_complete_rows_are_sliced(rows):
    rows.loc[rows.index[50:60], "y"] = np.nan
    folds = np.arange(150) % 3 + 1
    tables = [
        r.rpart("y ~ a", rows, xval=given).refit_on(None, ROWS).cptable
        for given in (folds, folds[rows.y.notna()])
    ]
    assert_allclose(*tables)


@pytest.mark.parametrize("name", ["svm", "xgboost"])
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_array])
def test_models_of_x_and_y(name, form, rows):
    fit, options, x, y = getattr(r, name), MODELS[name], rows[[*"abc"]], rows.y.to_numpy()
    model, direct = fit(form(x), y, **options), fit(form(x.iloc[ROWS]), y[ROWS], **options)
    assert_same(model.refit_on(None, ROWS), direct, form(x))
    assert_same(model.update(x=form(x.iloc[ROWS]), y=y[ROWS]), direct, form(x))


def test_xgb_train_updates_but_is_saved_without_its_data(rows):
    matrix = r.xgb_DMatrix(rows[["a", "b"]], rows.y)
    model = r.xgb_train({"eta": 0.1}, matrix, 2)
    assert_same(model.update(learning_rate=0.5), r.xgb_train({"eta": 0.5}, matrix, 2), matrix)
    with pytest.raises(ValueError, match="saved without its data"):
        pickle.loads(pickle.dumps(model)).update(nrounds=3)


def test_a_pickled_model_asks_for_the_columns_that_it_dropped(rows):
    model = pickle.loads(pickle.dumps(r.lm("y ~ a", rows)))
    with pytest.raises(ValueError, match="no column 'b'.*give data="):
        model.update("~ . + b")
    assert_same(model.update("~ . + b", data=rows), r.lm("y ~ a + b", rows), rows)


def test_a_call_runs_before_its_family_is_imported():
    code = (
        "from rstylemodels._core.call import Call;"
        "print(Call('lm', {'formula': 'y ~ 1', 'data': {'y': [1, 3]}}).run().coef().iloc[0])"
    )
    assert float(subprocess.check_output([sys.executable, "-c", code])) == pytest.approx(2)


def test_a_model_records_the_warnings_of_its_fit():
    with pytest.warns(r.ModelWarning, match="separat") as raised:
        model = r.glm("y ~ x", r.binomial, {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]})
    assert model.call.warnings == tuple(str(item.message) for item in raised)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ . - z"])
@pytest.mark.parametrize("count", [50, 80_000])
def test_editing_the_arrays_behind_the_data_leaves_the_model_alone(formula, count):
    x, y, z = np.random.default_rng(1).normal(size=(3, count))
    model = r.lm(formula, pd.DataFrame({"x": x, "y": y, "z": z}, copy=False))
    expected = r.lm("y ~ x", {"x": x.copy(), "y": y.copy()})
    x += 1
    y *= 100
    assert_allclose(r.residuals(model), r.residuals(expected), atol=1e-9)
    assert_allclose(r.coef(r.update(model)), r.coef(expected))


def test_a_refit_keeps_the_default_contrasts_of_the_first_fit(tmp_path):
    old = r.options(contrasts=["contr.sum", "contr.poly"])
    try:
        model = r.lm("breaks ~ tension", r.data("warpbreaks"))
    finally:
        r.options(**old)
    r.save_model(model, tmp_path / "model.zip")
    for source in (model, r.load_model(tmp_path / "model.zip")):
        refitted = r.update(source, ". ~ . + wool", data=r.data("warpbreaks"))
        assert list(r.coef(refitted).index)[2:] == ["tension2", "wool1"]


def test_a_saved_model_keeps_the_contrasts_of_its_frame(tmp_path):
    model = r.lm("breaks ~ tension", r.set_contrasts(r.data("warpbreaks"), tension="contr.sum"))
    r.save_model(model, tmp_path / "model.zip")
    pd.testing.assert_series_equal(
        r.update(r.load_model(tmp_path / "model.zip")).coef(), model.coef()
    )


def test_a_warning_of_the_fit_points_at_the_users_line():
    with pytest.warns(r.ModelWarning) as raised:
        r.glm("y ~ x", r.binomial, {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]})
    assert raised[0].filename == __file__
