"""Rows of zero weight and rows outside the subset change no score, whichever tool gives it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import rstylemodels as r

FORMULA = "y ~ x + z"
WAYS = {
    "weights by name": lambda d: {"weights": "keep"},
    "weights as a vector": lambda d: {"weights": d["keep"].to_numpy()},
    "subset as an expression": lambda d: {"subset": "keep > median(keep) - 0.25"},
    "subset as a mask": lambda d: {"subset": d["keep"] == 1},
    "subset as labels": lambda d: {"subset": d.index[d["keep"] == 1]},
}
TOOLS = {
    "model_performance": r.model_performance,
    "shuffled rows": lambda m, d: r.model_performance(m, d.sample(frac=1, random_state=1)),
    "compare_models": lambda m, d: r.compare_models({"it": m, "mean": r.lm("y ~ 1", d)}, d)[:1],
    "permutation_importance": r.permutation_importance,
    "partial_dependence": lambda m, d: r.partial_dependence(m, d, "x", grid=5),
    "partial_dependence on its own rows": lambda m, d: r.partial_dependence(m, "x", grid=5),
    "cross_validate": lambda m, d: r.cross_validate(m, k=3).scores,
    "learning_curve": lambda m, d: r.learning_curve(m, sizes=[0.5, 1], k=3),
    "validation_curve": lambda m, d: r.validation_curve(m, formula=["y ~ x", FORMULA], k=3),
}


@pytest.fixture
def spoilt(d):
    """Every other row is wild, and is marked to be left out."""
    keep = np.arange(len(d)) % 2
    return d.assign(keep=keep, y=d["y"] + 100 * (1 - keep), z=d["z"] + 50 * (1 - keep))


def seeded(function, *args, **kwargs):
    r.set_seed(1)
    return function(*args, **kwargs)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("tool", TOOLS)
def test_every_tool_skips_excluded_rows(spoilt, way, tool):
    clean = spoilt[spoilt["keep"] == 1]
    found = seeded(TOOLS[tool], r.lm(FORMULA, spoilt, **WAYS[way](spoilt)), spoilt)
    assert_allclose(found, seeded(TOOLS[tool], r.lm(FORMULA, clean), clean))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("sampling", ["cross", "fix", "bootstrap"])
def test_tune_skips_excluded_rows(spoilt, way, sampling):
    control = r.tune_control(sampling=sampling, cross=3, nboot=3)
    found = seeded(r.tune, r.lm, FORMULA, spoilt, tunecontrol=control, **WAYS[way](spoilt))
    clean = seeded(r.tune, r.lm, FORMULA, spoilt[spoilt["keep"] == 1], tunecontrol=control)
    assert found.best_performance == pytest.approx(clean.best_performance)


def test_a_subset_is_not_applied_twice(d):
    upper = d[d["x"] > d["x"].median()]
    found = seeded(r.cross_validate, r.lm(FORMULA, d, subset="x > median(x)"), k=3)
    assert_allclose(found.scores, seeded(r.cross_validate, r.lm(FORMULA, upper), k=3).scores)


def test_a_test_set_outside_the_subset_is_scored(d):
    model, test = r.lm(FORMULA, d, subset="x < 5"), d[d["x"] >= 4]
    assert r.model_performance(model, test)["n"][0] == len(test)


def test_new_rows_have_weights_only_if_they_have_the_column(spoilt):
    model, new = r.lm(FORMULA, spoilt[:100], weights="keep"), spoilt[100:]
    counts = r.model_performance(model, new)[["n", "unscored"]]
    assert counts.to_numpy().tolist() == [[25, 0]]
    assert r.model_performance(model, new.drop(columns="keep"))["n"][0] == 50
    with pytest.raises(ValueError, match="zero weight"):
        r.model_performance(model, new[new["keep"] == 0])


def test_a_vector_of_weights_says_nothing_of_other_rows(spoilt):
    model = r.lm(FORMULA, spoilt, weights=spoilt["keep"])
    assert r.model_performance(model, spoilt.assign(y=spoilt["y"] + 1))["n"][0] == len(spoilt)


def test_a_roc_curve_skips_rows_of_zero_weight(spoilt):
    model = r.glm("won ~ z", r.binomial, spoilt, weights="keep")
    assert r.auc(model, spoilt) == r.auc(model, spoilt[spoilt["keep"] == 1])


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", ["glmnet", "xgboost"])
def test_a_model_of_a_matrix_skips_rows_of_zero_weight(spoilt, method, container):
    x, y = container(spoilt[["x", "z"]]), spoilt["y"]
    options = {"lambda_": 0.1} if method == "glmnet" else {"nrounds": 2}
    model = getattr(r, method)(x, y, weights=spoilt["keep"].to_numpy(), **options)
    assert r.model_performance(model, x, truth=y)["n"][0] == 75
    assert r.cross_validate(model, k=3).scores["n"].sum() == 75


def saved_and_loaded(model, tmp_path):
    r.save_model(model, tmp_path / "model.zip")
    return r.load_model(tmp_path / "model.zip")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("tool", TOOLS)
def test_a_loaded_model_skips_the_same_rows(spoilt, way, tool, tmp_path):
    model = r.lm(FORMULA, spoilt, **WAYS[way](spoilt))
    found = seeded(TOOLS[tool], saved_and_loaded(model, tmp_path), spoilt)
    assert_allclose(found, seeded(TOOLS[tool], model, spoilt))


def test_a_subset_finds_its_rows_without_their_labels(spoilt, tmp_path):
    model = r.lm("y ~ x + g", spoilt, subset="keep == 1")
    rows = spoilt[::-1].reset_index(drop=True).astype({"keep": float, "g": "category"})
    for each in (model, saved_and_loaded(model, tmp_path)):
        assert_allclose(r.model_performance(each, rows), r.model_performance(model, spoilt))
        assert r.model_performance(each, rows.assign(y=rows["y"] + 1))["n"][0] == len(rows)


@pytest.mark.parametrize("tool", ["cross_validate", "learning_curve", "validation_curve"])
@pytest.mark.parametrize("name", ["x", "y", "keep"])
def test_a_vector_in_env_is_resampled_as_a_column_is(spoilt, tool, name):
    outside = r.lm(FORMULA, spoilt.drop(columns=name), weights="keep", env={name: spoilt[name]})
    inside = r.lm(FORMULA, spoilt, weights="keep")
    assert_allclose(seeded(TOOLS[tool], outside, None), seeded(TOOLS[tool], inside, None))


def test_a_vector_in_env_can_be_tuned_and_varied(d):
    env = {"v": d["x"].to_numpy()}
    found = seeded(r.tune, r.lm, "y ~ v", d, env=env)
    assert found.best_performance == pytest.approx(
        seeded(r.tune, r.lm, "y ~ x", d).best_performance
    )
    model = r.lm("y ~ v", d, env=env)
    curve = seeded(r.validation_curve, model, v={"x": d["x"], "z": d["z"]}, k=3)
    assert_allclose(curve, seeded(r.validation_curve, model, formula=["y ~ x", "y ~ z"], k=3))


def test_a_vector_in_env_does_not_join_a_formula_of_all_columns(d):
    model = r.lm("y ~ . + log(v)", d[["y", "z"]], env={"v": d["x"]})
    expected = seeded(r.cross_validate, r.lm("y ~ z + log(x)", d), k=3)
    assert_allclose(seeded(r.cross_validate, model, k=3).scores, expected.scores)
