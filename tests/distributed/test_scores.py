import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import rstylemodels as rs
from rstylemodels._validate import partition_ranking as ranking


def rows(count, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.normal(size=count), "g": rng.choice(["p", "q", "r"], count)})
    noisy = data.a + rng.normal(size=count)
    return data.assign(
        y=1e6 + noisy,
        two=np.where(noisy > 0.5, "yes", "no"),
        three=np.select([noisy < -1, noisy < 1], ["low", "mid"], "high"),
        events=rng.poisson(np.exp(data.a / 2)),
        shift=rng.uniform(size=count),
    )


@pytest.fixture(scope="module")
def train():
    return rows(300, 0)


@pytest.fixture(scope="module")
def test():
    """Sorted, so that partitions differ. The first has only a new level, and the last only new classes."""
    data = rows(600, 1).sort_values("y", ignore_index=True)
    data.loc[:9, "g"] = "new"
    data.loc[[50, 300], "a"] = np.nan
    data.loc[[51, 400], ["y", "two", "three", "events"]] = None
    data.loc[595:, "three"] = ["odd", "odder", "odd", "odd", "odder"]
    return data


def split(data, edges=(0, 10, 10, 60, 100, 200, 250, 300, 450, 595, 600)):
    return dd.from_map(lambda a, b: data.iloc[a:b], edges[:-1], edges[1:], meta=data.iloc[:0])


def assert_same(score, data, **options):
    assert_frame_equal(score(split(data), **options), score(data, **options), rtol=1e-9, atol=0)


def test_numbers_and_counts_score_as_in_memory(train, test):
    for model in (rs.lm("y ~ a + g", train), rs.glm("events ~ a + g", "poisson", train)):
        assert_same(lambda data, model=model: rs.model_performance(model, data), test)
    constant = rs.model_performance(rs.lm("y ~ a", train), split(test.assign(y=0.1)))
    assert np.isnan(constant.r_squared[0])


@pytest.mark.parametrize("positive", [None, "no"])
def test_models_compare_as_in_memory(train, test, positive):
    backwards = train.assign(two=pd.Categorical(train.two, ["yes", "no"]))
    models = {
        "glm": rs.glm("factor(two) ~ a + g", "binomial", train),
        "tree": rs.rpart("two ~ a", backwards),
        "line": rs.lm("y ~ a", train),
    }
    if positive:
        del models["line"]
    assert_same(lambda data: rs.compare_models(models, data, positive=positive), test)


def test_many_classes_and_new_ones(train, test):
    model = rs.rpart("three ~ a + g", train)
    assert_same(lambda data: rs.model_performance(model, data), test)
    with pytest.raises(ValueError, match="'Mid' in the truth can't be matched"):
        rs.model_performance(model, split(test.replace("mid", "Mid")))


def test_the_auc_is_exact_past_the_sketch(train):
    data = rows(3 * ranking._BINS, 2).assign(a=lambda d: d.a.round(4))  # with ties
    models = {
        f: rs.glm(f"factor(two) ~ {f}", "binomial", train) for f in ("a + g", "g", "I(a^2) + g")
    }
    chances = [model.predict(data, type="response") for model in models.values()]
    assert chances[0].nunique() > ranking._BINS
    found = rs.compare_models(models, split(data, (0, 0, 5000, 6000, len(data))))
    expected = [roc_auc_score(data.two == "yes", p) for p in chances]
    np.testing.assert_allclose(found.auc, expected, rtol=1e-13)


def test_truth_and_offset_come_from_the_frame(train, test):
    model = rs.lm("y ~ a", train, offset=train["shift"])
    assert_same(lambda d: rs.model_performance(model, d, d.events, offset=d["shift"]), test)
    assert_same(lambda d: rs.model_performance(model, d, "events", offset=d["shift"]), test)
    with pytest.raises(TypeError, match="truth must be a column's name or a Dask Series"):
        rs.model_performance(model, split(test), test.events)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.assign(two=d.two.mask(d.index >= 595, "Yes")), "new level 'Yes'"),
        (lambda d: d.assign(g="new"), "every row has a new level.*'new'"),
        (lambda d: d.assign(a=np.nan), "none of the 600 rows"),
        (lambda d: d.rename(columns={"a": "A"}), "no column 'a'. Did you mean 'A'"),
        (lambda d: d.iloc[:0], "no rows to score"),
    ],
)
def test_bad_rows_are_named(train, test, spoil, message):
    model = rs.glm("factor(two) ~ a + g", "binomial", train)
    with pytest.raises(ValueError, match=message):
        rs.model_performance(model, split(spoil(test)))


def test_rows_of_zero_weight_are_skipped_as_in_memory(train, test):
    model = rs.glm("two ~ a", "binomial", train.assign(w=1), weights="w")
    data = test.assign(w=(test.index >= 100) * (test.index % 2))  # the first partitions have none
    assert_same(lambda new, **given: rs.model_performance(model, new, **given), data, truth="two")
    assert rs.model_performance(model, split(data))["n"][0] == 250


@pytest.mark.parametrize("way", ["text", "learned text", "mask", "labels", "weights"])
def test_own_rows_are_excluded_in_any_container(train, way, tmp_path):
    kept = train["a"] > train["a"].median()
    options = {
        "text": {"subset": f"a > {train['a'].median()}"},
        "learned text": {"subset": "a > median(a)"},
        "mask": {"subset": kept},
        "labels": {"subset": train.index[kept]},
        "weights": {"weights": kept.to_numpy(float)},
    }
    model = rs.lm("y ~ a + g", train, **options[way])
    rs.save_model(model, tmp_path / "model.zip")
    expected = rs.model_performance(rs.lm("y ~ a + g", train[kept]), train[kept])
    for each in (model, rs.load_model(tmp_path / "model.zip")):
        assert_frame_equal(rs.model_performance(each, dd.from_pandas(train, 3)), expected)
        assert rs.model_performance(each, dd.from_pandas(rows(300, 2), 3))["n"][0] == 300


def test_a_fit_on_dask_skips_its_own_rows_outside_the_subset(train):
    lazy = dd.from_pandas(train, 3)
    options = {"weights": "shift", "subset": "a > 0"}
    model = rs.lm("y ~ a + g", lazy, **options)
    expected = rs.model_performance(rs.lm("y ~ a + g", train, **options), train)
    assert expected["n"][0] == (train["a"] > 0).sum()
    for data in (train, lazy, dd.from_pandas(train[::-1].reset_index(drop=True), 2)):
        assert_frame_equal(rs.model_performance(model, data), expected)
    for other in (train[train["a"] <= 0], train[train["a"] < 1]):
        assert rs.model_performance(model, dd.from_pandas(other, 2))["n"][0] == len(other)
