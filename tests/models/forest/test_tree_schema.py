"""The schema of trees, which rpart, bagging, randomForest and gbm share."""

import copy

import numpy as np
import pandas as pd
import pytest

import rstylemodels as r

FITS = {
    "rpart": lambda d: r.rpart("y ~ x + z + g", d, minsplit=8, xval=0),
    "bagging": lambda d: r.bagging("y ~ x + z + g", d, nbagg=2),
    "randomForest": lambda d: r.randomForest("won ~ x + z + g", d.dropna(), ntree=2, mtry=3),
    "gbm": lambda d: r.gbm("y ~ x + z + g", data=d, n_trees=5, interaction_depth=4),
}


@pytest.fixture
def incomplete(d):
    return d.assign(x=d["x"].mask(d["w"] == 1), y=d["y"] + 9 * (d["g"] == "bee"))


def reread(model, change):
    schema = copy.deepcopy(model.to_schema())
    change(schema["fit"]["trees"])
    return type(model).from_schema(schema)


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("keep_data", [True, False])
def test_saved_trees_route_rows_with_missing_values_alike(tmp_path, incomplete, name, keep_data):
    model = FITS[name](incomplete)
    r.save_model(model, tmp_path / "model.zip", keep_data=keep_data)
    loaded = r.load_model(tmp_path / "model.zip")
    assert loaded.predict(incomplete).equals(model.predict(incomplete))
    pd.testing.assert_frame_equal(loaded.tidy(), model.tidy())
    pd.testing.assert_frame_equal(loaded.glance(), model.glance())
    assert str(loaded) == str(model)


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize(
    ("column", "value"), [("child", 0), ("child", 10**6), ("feature", 3), ("feature", -2)]
)
def test_a_node_that_points_outside_its_tree_is_refused(incomplete, name, column, value):
    with pytest.raises(ValueError, match="points outside itself"):
        reread(FITS[name](incomplete), lambda trees: trees["nodes"][column].put(0, value))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("rpart", lambda trees: trees["surrogates"]["feature"].put(0, -1)),
        ("rpart", lambda trees: trees["competitors"]["node"].put(0, -1)),
        ("rpart", lambda trees: trees.update(subsets=trees["subsets"][:1])),
        ("bagging", lambda trees: trees["nodes"]["default"].put(0, 0)),
        ("bagging", lambda trees: trees["surrogates"].update(node=np.zeros(10**4, int))),
        ("bagging", lambda trees: trees["subsets"].fill(10**6)),
        ("randomForest", lambda trees: trees["roots"].put(1, 10**6)),
        ("randomForest", lambda trees: trees["nodes"]["value"].put(0, 2)),
        ("randomForest", lambda trees: trees["nodes"].update(value=np.zeros(1))),
        ("gbm", lambda trees: trees["nodes"]["child"].put(0, len(trees["nodes"]["cut"]) - 2)),
        ("gbm", lambda trees: trees["nodes"].update(weight=np.ones(2))),
    ],
)
def test_any_other_index_out_of_range_is_refused(incomplete, name, change):
    with pytest.raises(ValueError, match="points outside itself"):
        reread(FITS[name](incomplete), change)


def test_a_lean_tree_holds_no_fold_of_any_row(d):
    tree = r.rpart("y ~ x", d, xval=np.arange(len(d)) % 3 + 1)
    assert tree.fit_schema()["control"]["xval"] == 3


@pytest.mark.parametrize("response", ["y", "won"])
def test_a_lean_forest_keeps_its_test_errors_but_not_its_test_rows(tmp_path, d, response):
    forest = r.randomForest(f"{response} ~ x + z", d, ntree=5, xtest=d, ytest=d[response])
    r.save_model(forest, tmp_path / "forest.zip", keep_data=False)
    lean = r.load_model(tmp_path / "forest.zip")
    assert "Test set" in str(lean)
    assert str(lean.summary()) == str(forest.summary())
    with pytest.raises(ValueError, match="needs the training rows"):
        _ = lean.test.predicted
