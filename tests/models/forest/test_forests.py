import _thread
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rstylemodels as r
from rstylemodels._models.forest import growth as forest_growth


@pytest.mark.parametrize("fit", [r.randomForest, r.bagging])
def test_one_seed_gives_one_forest_on_any_number_of_threads(d, fit):
    results = []
    for threads, seed in ((1, 5), (3, 5), (3, 6)):
        old = r.options(threads=threads)
        r.set_seed(seed)
        results.append(fit("y ~ x + z + g", d).predict(d))
        r.options(**old)
    assert_array_equal(results[0], results[1])
    assert not results[1].equals(results[2])


def test_out_of_bag_results_follow_from_the_trees(d):
    forest = r.randomForest("y ~ x + z + g", d, ntree=40, keep_inbag=True)
    each = forest.predict(d, predict_all=True)
    unseen = each.individual.where(forest.inbag == 0)
    assert_allclose(each.aggregate, each.individual.mean(axis=1))
    assert_allclose(forest.predict(), unseen.mean(axis=1))
    assert_array_equal(forest.oob_times, unseen.count(axis=1))
    assert forest.mse[10] == pytest.approx(
        ((unseen.iloc[:, :10].mean(axis=1) - d["y"]) ** 2).mean()
    )


def test_a_tree_table_routes_rows_as_the_forest_does(d):
    forest = r.randomForest("won ~ w + z + g", d, ntree=3)
    table, inputs = r.getTree(forest, 2, labelVar=True), d.assign(w=d["w"] + 0.5)
    leaves = forest.predict(inputs, nodes=True).attrs["nodes"][2]
    for label, row in inputs.iterrows():
        at = 1
        while (node := table.loc[at])["status"] == 1:
            value, point = row[node["split var"]], node["split point"]
            left = (
                int(point) >> "abc".index(value[0]) & 1
                if isinstance(value, str)
                else value <= point
            )
            at = node["left daughter" if left else "right daughter"]
        assert at == leaves[label]
    assert (table["status"] == -1).sum() == r.treesize(forest)[2]


def test_x_and_y_equal_the_formula(d):
    r.set_seed(1)
    expected = r.randomForest("g ~ x + z", d, ntree=30).predict(d, "prob")
    for x, y in ((d[["x", "z"]], d["g"][::-1]), (d[["x", "z"]].to_numpy(), d["g"].tolist())):
        r.set_seed(1)
        assert_array_equal(r.randomForest(x, y, ntree=30).predict(x, "prob"), expected)


def test_tied_votes_go_to_the_first_level(d):
    forest = r.randomForest("won ~ x + z", d, ntree=2)
    tied = forest.predict(d, "vote", norm_votes=False)["TRUE"] == 1
    assert tied.any()
    assert not forest.predict(d)[tied].astype(bool).any()


@pytest.mark.parametrize("levels", [["ant", "bee", "cow"], ["cow", "ant", "bee"]])
def test_ties_are_broken_alike_out_of_bag_and_in_the_error_rate(d, levels):
    d["g"] = pd.Categorical(d["g"], levels)
    forest = r.randomForest("g ~ x + z", d, ntree=6, xtest=d, ytest=d["g"])
    for results in (forest.oob, forest.test):
        votes = results.votes.dropna()
        assert (votes.eq(votes.max(axis=1), axis=0).sum(axis=1) > 1).any()
        assert results.predicted.dropna().tolist() == votes.idxmax(axis=1).tolist()
        wrong = votes.idxmax(axis=1) != d["g"][votes.index]
        assert results.err_rate.iloc[-1, 0] == pytest.approx(wrong.mean())


def test_missing_values(d):
    holes = d.assign(x=d["x"].mask(d["w"] == 1), g=d["g"].mask(d["z"] > 1))
    with pytest.raises(ValueError, match=r"x in \d+ rows, g in.*na\.omit.*na\.roughfix"):
        r.randomForest("y ~ x + g", holes)
    filled = r.na_roughfix(holes)
    assert set(filled["x"][d["w"] == 1]) == {holes["x"].median()}
    assert set(filled["g"][d["z"] > 1]) == {holes["g"].mode()[0]}
    predicted = r.randomForest("won ~ x + g", holes, na_action="na.roughfix").predict(holes)
    assert predicted.isna().equals(holes[["x", "g"]].isna().any(axis=1))


def test_roughfix_keeps_each_columns_place_and_type():
    columns = {
        "text": pd.array(["b", None, "a", "b"], object),
        "even": [4.0, 1.0, np.inf, 2.0],
        "count": [1, 2, 3, 4],
        "odd": [9.0, np.nan, 1.0, 2.0],
        "day": pd.to_datetime(["2020-01-01", "2020-01-03", None, "2020-01-09"]),
        "pair": [np.nan, 1.0, np.nan, 2.0],
    }
    holes = pd.DataFrame(columns, [7, 7, 3, 1])
    expected = holes.fillna({"text": "b", "odd": 2, "day": pd.Timestamp("2020-01-03"), "pair": 1.5})
    before = holes.copy()
    for names in (list(holes), ["odd", "odd"], ["text", "count"], []):
        pd.testing.assert_frame_equal(r.na_roughfix(holes[names]), expected[names])
    assert holes.equals(before)
    for empty in (np.nan, pd.Categorical([None] * 4, ["a"])):
        with pytest.raises(ValueError, match="odd has no value"):
            r.na_roughfix(holes.assign(odd=empty))


def test_strata_and_weights_decide_the_samples(d):
    sizes = {"cow": 3, "ant": 10, "bee": 0}
    forest = r.randomForest(
        "y ~ x", d, strata="g", sampsize=sizes, replace=False, keep_inbag=True, ntree=9
    )
    assert forest.inbag.groupby(d["g"]).sum()[9].to_dict() == sizes
    assert r.randomForest("y ~ x", d, weights="w - 1", ntree=5).nobs() == (d["w"] > 1).sum()


def test_printed_text_and_trace(capsys):
    iris = r.data("iris")
    forest = r.randomForest(
        iris.iloc[:, :4], iris["Species"], xtest=iris, ytest=iris["Species"], ntree=20, do_trace=10
    )
    header, _, last = capsys.readouterr().out.splitlines()
    assert header == "ntree      OOB      1      2      3|    Test      1      2      3"
    assert last.startswith(f"   20: {100 * forest.err_rate['OOB'][20]:6.2f}%")
    assert "\n               Type of random forest: classification\n" in str(forest)
    assert "\n                Test set error rate: " in str(forest)
    assert forest.test.predicted.equals(forest.predict(iris))
    assert "MeanDecreaseGini" in str(forest.summary())


def test_tuning_walks_both_ways(d, capsys):
    x = pd.concat([d[["x", "z", "g"]], pd.DataFrame(r.runif(900).reshape(150, 6), d.index)], axis=1)
    table = r.tuneRF(x, d["y"], improve=0.01)
    assert {2, 3, 6} <= set(table["mtry"])
    assert "Searching right ..." in capsys.readouterr().out
    assert r.tuneRF(x, d["y"], doBest=True, trace=False, plot=False, ntree=7).ntree == 7


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_is_heard_while_a_tree_grows(d, monkeypatch, threads):
    released, finished = threading.Event(), []

    def slow(*_):
        if not finished:
            finished.append(False)
            _thread.interrupt_main()
        released.wait(20)
        finished.append(True)

    monkeypatch.setattr(forest_growth, "grow_random_trees", slow)
    old = r.options(threads=threads)
    with pytest.raises(KeyboardInterrupt):
        r.randomForest("y ~ x", d)
    r.options(**old)
    assert not any(finished)
    released.set()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ntree": 0}, "ntree must be at least 1"),
        ({"cutoff": [0.9, 0.9]}, "sum to at most 1"),
        ({"classwt": [1, 2, 3]}, "for each of 'FALSE' and 'TRUE'"),
        ({"sampsize": 500, "replace": False}, "500 of 150 rows"),
        ({"strata": "g"}, "strata needs sampsize"),
    ],
)
def test_a_mistake_is_explained(d, options, message):
    with pytest.raises(ValueError, match=message):
        r.randomForest("won ~ x", d, **options)


def test_few_distinct_numbers_warn_of_regression(d):
    with pytest.warns(r.ModelWarning, match=r"factor\(w\)"):
        assert r.randomForest("w ~ x", d, ntree=3).type == "regression"
    assert np.isfinite(r.randomForest("factor(w) ~ x", d, ntree=30).err_rate.iloc[-1]).all()
