import itertools
import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rstylemodels as r
from rstylemodels._models.rpart import complexity


def gini(classes):
    return len(classes) - np.sum(np.unique(classes, return_counts=True)[1] ** 2) / len(classes)


def squares(values):
    return np.sum((values - values.mean()) ** 2)


def best_gain(data, impurity):
    """By brute force: every cut of x, and every subset of g."""
    y, levels = data["y"].to_numpy(), data["g"].unique()
    sides = [data["x"] < cut for cut in np.unique(data["x"])[1:]]
    sides += [
        data["g"].isin(s) for k in range(1, len(levels)) for s in itertools.combinations(levels, k)
    ]
    return max(impurity(y) - impurity(y[side]) - impurity(y[~side]) for side in sides)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_first_split_is_the_best_there_is(seed, classes):
    rng = np.random.default_rng(seed)
    count = (30, 200, 2000)[seed % 3]
    x = np.maximum(rng.normal(size=count).round(seed % 4), -3 * (seed % 2))
    data = pd.DataFrame({"x": x, "g": rng.choice(list("abcde"), count), "y": rng.normal(x / 9)})
    if classes:
        data["y"] = pd.qcut(data["y"], classes, labels=False).astype(str)
    expected = best_gain(data, gini if classes else squares)
    tree = r.rpart("y ~ .", data, minsplit=2, cp=-1, maxdepth=1, xval=0)
    assert tree.splits["improve"].iloc[0] * (
        1 if classes else tree.frame["dev"][1]
    ) == pytest.approx(expected)
    forest = r.randomForest(
        "y ~ .", data, ntree=1, mtry=2, maxnodes=2, replace=False, sampsize=count
    )
    assert forest.importance.to_numpy().sum() == pytest.approx(expected)


def test_many_classes_and_many_levels_are_split_well():
    rng = np.random.default_rng(0)
    level = rng.integers(300, size=6000)
    data = {"g": pd.Categorical(level), "y": pd.Categorical(level % 5)}
    for model in (r.rpart("y ~ g", data), r.randomForest("y ~ g", data, ntree=5)):
        assert_array_equal(model.predict(data, type="class").astype(int), level % 5)


def test_a_declared_level_without_rows_follows_the_surrogates(d):
    d["g"] = pd.Categorical(d["g"], ["ant", "bee", "cow", "doe"])
    for model in (r.rpart("y ~ g + x", d), r.bagging("y ~ g + x", d)):
        assert_array_equal(model.predict(d.assign(g="doe")), model.predict(d.assign(g=None)))
        assert model.predict(d.assign(g=None, x=np.nan)).notna().all()
        with pytest.raises(ValueError, match="new level 'eel'"):
            model.predict(d.assign(g="eel"))


def test_an_ordered_level_on_a_cut_goes_below_it():
    sizes = pd.Categorical(list("abcde"), ordered=True)
    for sign in (1, -1):
        data = {"size": sizes[[0, 4] * 40], "y": sign * np.tile([0.0, 1], 40)}
        for fit in (r.rpart, r.bagging):
            assert_allclose(sign * fit("y ~ size", data).predict({"size": sizes}), [0, 0, 0, 1, 1])


def test_probabilities_divide_by_an_exact_sum():
    rng = np.random.default_rng(2)
    data = {"x": rng.normal(size=900), "y": pd.Categorical(rng.integers(9, size=900))}
    model = r.rpart("y ~ x", data, cp=0, xval=0)
    joint = model.joint_probabilities()
    assert (joint.sum(axis=1) != list(map(math.fsum, joint))).any()
    assert_array_equal(model.node_probabilities(), [j / math.fsum(j) for j in joint])


def test_an_explicit_setting_joins_control(d):
    control = r.rpart(
        "y ~ x", d, control=r.rpart_control(maxdepth=2, cp=0.5), cp=0, minsplit=9
    ).control
    assert [control[name] for name in ("maxdepth", "cp", "minsplit", "minbucket")] == [2, 0, 9, 3]


def test_zero_weights_count_for_nothing(d):
    r.set_seed(1)
    weighted = r.rpart("y ~ x + z + g", d, weights="w - 1")
    r.set_seed(1)
    dropped = r.rpart("y ~ x + z + g", d[d["w"] > 1], weights="w - 1")
    assert str(weighted.summary()) == str(dropped.summary())


def test_cross_validation_uses_the_loss_matrix_as_the_tree_does(d):
    table = r.rpart("won ~ x + z", d, parms={"loss": [[0, 1], [5, 0]]}).cptable
    assert table["xerror"][1] == pytest.approx(1)


def test_cross_validation_equals_refitting_by_hand(d):
    folds = np.arange(len(d)) % 3
    table = r.rpart("y ~ x + z", d, xval=folds, cp=0, maxdepth=2).cptable
    trees = [r.rpart("y ~ x + z", d[folds != k], cp=0, maxdepth=2) for k in range(3)]
    errors = sum(((d["y"] - trees[k].predict(d))[folds == k] ** 2).sum() for k in range(3))
    assert table["xerror"].iloc[-1] == pytest.approx(errors / squares(d["y"]))


def test_folds_score_alike_together_and_apart(d, monkeypatch):
    d = d.assign(x=d["x"].mask(d["w"] == 1))
    fit = partial(r.rpart, "y ~ x + z + g", d, xval=np.arange(len(d)) % 7, cp=0.001, minsplit=6)
    together = fit().cptable
    monkeypatch.setattr(complexity, "_TOGETHER", 1)
    assert_allclose(fit().cptable, together, rtol=1e-12)


def test_pruning_at_a_tabled_cp_gives_that_size(d):
    tree = r.rpart("y ~ x + z + g", d, cp=0, minsplit=4)
    for _, row in tree.cptable.iterrows():
        pruned = r.prune(tree, row["CP"])
        assert (pruned.frame["var"] != "<leaf>").sum() == row["nsplit"]
        assert np.sum(pruned.resid() ** 2) / squares(d["y"]) == pytest.approx(row["rel error"])


def test_each_rule_selects_its_leafs_rows(d):
    tree = r.rpart("y ~ x + z", d)
    for number, (value, rule) in r.rpart_rules(tree, digits=12).iterrows():
        for phrase in (p for p in rule.split(" & ") if " to " in p):
            name, _, low, _, high = phrase.split()
            rule = rule.replace(phrase, f"{name} >= {low} & {name} < {high}")
        assert len(d.query(rule)) == tree.frame["n"][number]
        assert d.query(rule)["y"].mean() == pytest.approx(value)


def test_a_constant_response_is_one_leaf(d):
    tree = r.rpart("y ~ x", d.assign(y=0.1))
    assert len(tree.frame) == 1
    assert_allclose(tree.predict(d), 0.1)
    assert "Node number 1" in str(tree.summary())


def test_bagging_averages_probabilities_unless_told_to_vote(d):
    model = r.bagging("won ~ x + z", d, nbagg=7, control=r.rpart_control(), coob=True)
    votes, averaged = (7 * model.predict(d, "prob", how) for how in ("majority", "average"))
    assert_allclose(votes, votes.round())
    assert not np.allclose(averaged, averaged.round())
    wrong = model.predict() != d["won"]
    assert model.err == wrong[model.predict().notna()].mean()
    assert f"misclassification error:  {round(model.err, 4)}" in str(model)


def test_bagging_is_the_mean_of_rpart_on_its_samples(d):
    control = r.rpart_control(xval=0)
    for formula in ("y ~ x + z", "g ~ x + z"):
        model = r.bagging(formula, d, nbagg=5, ns=100, control=control)
        unused = np.unpackbits(model.training.out_of_bag, axis=1, count=len(d)).astype(bool)
        kind = "prob" if formula[0] == "g" else None
        each = np.array([r.rpart(formula, d[~u], control=control).predict(d) for u in unused])
        assert_allclose(model.predict(d, kind), each.mean(axis=0))
        each[~unused] = np.nan
        scored = unused.any(axis=0)
        assert_allclose(model.predict(type=kind)[scored], np.nanmean(each[:, scored], axis=0))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x * z", {}, "in place of x:z"),
        ("y ~ x", {"xval": 1}, "xval must be 0"),
        ("y ~ x", {"maxdepth": 31}, "at most 30"),
        ("I(x > 0) ~ z", {}, "only one class"),
        ("won ~ x", {"parms": {"prior": [0.5, 0.6]}}, "sum to 1"),
        ("y ~ x + offset(z)", {}, r"offset\(z\) is not supported"),
    ],
)
def test_a_mistake_is_explained(d, formula, options, message):
    with pytest.raises(ValueError, match=message):
        r.rpart(formula, d, **options)
