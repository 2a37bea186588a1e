import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rstylemodels as r


def drawn(tree):
    return " ".join(text.get_text() for text in r.rpart_plot(tree, ax=Figure().subplots()).texts)


def two_groups(values):
    data = pd.DataFrame({"x": pd.Series(values).repeat(20), "y": np.repeat([0.0, 10], 20)})
    return r.rpart("y ~ x", data)


@pytest.mark.parametrize("show", [r.rpart_rules, drawn, str, r.summary])
@pytest.mark.parametrize(
    ("low", "high"),
    [(51.51, 51.53), (-1.0002e-9, -1.0001e-9), (2024031501, 2024031502), (1, np.nextafter(1, 2))],
)
def test_a_shown_cut_lies_between_its_groups(show, low, high):
    text = str(show(two_groups([low, high])))
    cuts = re.findall(r"x *(?:<|>=) *(-?\d[\d.e+-]*)", text)
    assert cuts
    assert all(low < float(cut) <= high for cut in cuts)


def test_each_rule_selects_the_rows_of_its_leaf(d):
    tree = r.rpart("y ~ x + z", d, weights="w - 1", cp=0, minbucket=3)
    counting = d[d["w"] > 1]
    for number, rule in r.rpart_rules(tree)["when"].items():
        query = re.sub(r"(\w) is (\S+) to (\S+)", r"(\2 <= \1 < \3)", rule)
        assert len(counting.query(query)) == tree.frame.loc[number, "n"]


def test_a_cut_keeps_its_few_digits_where_they_suffice():
    assert "x <  2.3\n" in str(r.rpart_rules(two_groups([1.111, 3.555])))


@pytest.mark.parametrize("show", [r.rpart_rules, drawn])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize(
    ("times", "cut"),
    [
        (["2024-03-01 00:00", "2024-03-02 00:00"], "2024-03-02"),
        (["2024-03-01 23:00", "2024-03-02 09:00"], "2024-03-02"),
        (["2024-03-01 09:00", "2024-03-01 09:05"], "2024-03-01 09:03:00"),
        (["2024-03-01 09:00:00.25", "2024-03-01 09:00:00.75"], "2024-03-01 09:00:00.5"),
    ],
)
def test_a_cut_on_times_reads_as_the_roundest_date(show, zone, times, cut):
    text = str(show(two_groups(pd.DatetimeIndex(times, tz=zone))))
    assert set(re.findall(r"x (?:<|>=) +([-\d :.]*\d)", text)) == {cut}


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_partial_dependence_on_a_time_has_dates_on_its_axis(d, zone):
    d = d.assign(t=pd.date_range("2011-01-01", periods=len(d), freq="10D", tz=zone))
    forest, boosted = r.randomForest("y ~ t + x", d, ntree=3), r.gbm("y ~ t + x", data=d, n_trees=3)
    first, second, third = Figure().subplots(3)
    r.partialPlot(forest, d, "t", ax=first)
    boosted.plot("t", ax=second)
    boosted.plot(["x", "t"], ax=third)
    for axis in (first.xaxis, second.xaxis, third.yaxis):
        assert "2013" in [label.get_text() for label in axis.get_ticklabels()]


def test_a_cut_is_above_a_float32_as_that_prints():
    assert "x <  0.574\n" in str(r.rpart_rules(two_groups(np.float32([0.57, 0.578]))))


@pytest.mark.parametrize("digits", [3, 7])
@pytest.mark.parametrize(
    ("low", "high"), [(1.2345671, 1.2345672), (1234569, 1234570), (1, np.nextafter(1, 2))]
)
def test_a_tree_without_its_rows_shows_the_same_cuts(tmp_path, low, high, digits):
    tree = two_groups([low, high])
    r.save_model(tree, tmp_path / "tree.zip", keep_data=False)
    lean = r.load_model(tmp_path / "tree.zip")
    before = r.options(digits=digits)
    try:
        for show in (str, r.summary):
            assert str(show(lean)) == str(show(tree))
            cuts = re.findall(r"x *(?:<|>=) *(\d[\d.e+-]*)", str(show(lean)))
            assert cuts
            assert all(low < float(cut) <= high for cut in cuts)
    finally:
        r.options(**before)
