"""R's classes mean here what they meant in R. record_classes.R saved each beside R's answer."""

import lzma
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rstylemodels as r
from rstylemodels._base.errors import collecting_warnings

FILES = Path(__file__).parent / "files"
TIMES = "utc zoned overflowing repeated_hour offset local unnamed west bracketed etc west_fields"


@pytest.fixture(scope="module")
def saved():
    return r.readRDS(FILES / "classes.rds")


def cells(values):
    return [None if pd.isna(value) else value for value in values]


@pytest.mark.parametrize("name", TIMES.split())
def test_a_time_keeps_its_instant_and_its_clock(saved, name):
    times = saved["times"][name]["x"]
    seconds = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    assert cells(seconds) == cells(saved["instants"][name])
    if name in ("local", "unnamed"):
        assert str(times.dt.tz) == "UTC"
    else:
        assert cells(times.dt.strftime("%Y-%m-%d %H:%M")) == cells(saved["clocks"][name])


@pytest.mark.parametrize("name", "period period_days duration weeks minutes time_of_day".split())
def test_a_span_keeps_its_length(saved, name):
    assert cells(saved["spans"][name]["x"].dt.total_seconds()) == cells(saved["seconds"][name])


def test_a_period_of_months_is_an_offset(saved):
    month, nothing, missing = saved["months"]["x"]
    start = pd.Timestamp("2021-02-01")
    assert start + month == pd.Timestamp("2021-03-03")
    assert start + nothing == start
    assert missing is None


def test_other_classes_of_times(saved):
    assert saved["half_day"].loc[1, "x"] == pd.Timestamp("2020-01-01 12:00")
    assert saved["financial"].item() == pd.Timestamp("2020-01-01 10:00", tz="UTC")
    assert cells(saved["chron"]) == [pd.Timestamp("1960-01-02 12:00"), None]
    assert saved["nanotime"].item() == pd.Timestamp(5, tz="UTC")
    assert saved["calendar"].to_dict("list") == {"x.year": [2020, 2020], "x.month": [1, 2]}


def test_a_time_series_keeps_its_times(saved):
    expected = {pd.Timestamp("2020-01-01"): 5, pd.Timestamp("2020-01-04"): 6}
    assert saved["zoo"].to_dict() == saved["xts"]["price"].to_dict() == expected
    assert saved["ts"].attrs["tsp"] == (2000, 2000.5, 4)


def test_integer64_is_exact(saved):
    assert cells(saved["big"]["x"]) == [2**53 + 1, None, -1]


def test_user_missing_values_are_missing_and_labels_are_kept(saved):
    survey = saved["survey"]
    assert {name: cells(values) for name, values in survey.items()} == {
        "listed": [1, None, None, None],
        "ranged": [None, None, 0, 4.5],
        "whole": [1, None, None, 2],
        "text": ["a", None, None, "b"],
    }
    labels = {"listed": {1: "agree", 99: "refused"}, "text": {"x": "unsure"}}
    assert survey.iloc[:2].attrs["value_labels"] == labels
    assert b"rstylemodels" not in pickle.dumps(survey)


def test_a_model_of_a_labelled_frame_can_be_saved(saved, tmp_path):
    model = r.lm("ranged ~ 1", saved["survey"])
    r.save_model(model, tmp_path / "model")
    assert r.coef(r.load_model(tmp_path / "model")).item() == pytest.approx(2.25)


@pytest.mark.parametrize("name", ["default", "high", "some", "low", "comma", "whole"])
def test_numbers_become_the_text_that_r_would_make(saved, name):
    assert cells(saved["deferred"][name]) == cells(saved["spelt"][name])


def test_sparse_matrices(saved):
    for matrix, dense in zip(saved["sparse"], saved["dense"], strict=True):
        np.testing.assert_array_equal(matrix.toarray(), dense)
    assert saved["sparse"][0].dimnames == (None, list("abcde"))
    assert saved["sparse"][3].dimnames == (list("abcde"), list("abcde"))


@pytest.mark.parametrize("last", [0, 4])
def test_a_sparse_matrix_that_miscounts_its_values_is_left_out(tmp_path, last):
    whole = lzma.decompress((FILES / "classes.rds").read_bytes())
    right, wrong = (np.array([0, 2, 3, 4, 4, k], ">i4").tobytes() for k in (5, last))
    (tmp_path / "bad.rds").write_bytes(whole.replace(right, wrong, 1))
    with pytest.warns(r.ModelWarning, match="doesn't count its values"):
        assert r.readRDS(tmp_path / "bad.rds")["sparse"][0] is None


@pytest.mark.parametrize("name", ["matrix", "named", "fewer"])
def test_contrasts_travel_with_the_frame(saved, name):
    model = r.lm("breaks ~ tension + load", saved["coded"][name])
    assert r.coef(model).to_dict() == pytest.approx(saved["coefficients"][name].to_dict())


@pytest.mark.parametrize("name", ["counted", "sampled", "named"])
def test_results_align_with_their_frame(saved, name):
    rows = saved["rows"][name]
    for predicted in (saved["predicted"][name], saved["intervals"][name]["fit"]):
        joined = rows.assign(predicted=predicted)
        np.testing.assert_allclose(joined["dist"] - joined["predicted"], saved["residuals"][name])


def test_names_that_are_no_row_numbers_stay_text(saved):
    assert list(saved["codes"].index) == ["007", "8"]
    assert saved["counts"].to_dict() == {"4": 2, "6": 1}


def test_each_loss_is_mentioned():
    with collecting_warnings() as warned:
        found = r.readRDS(FILES / "lossy.rds")
    words = [
        "infinite",
        "'Nowhere/Town'",
        "as UTC",
        "starts",
        "'dist'",
        "no labels",
        "left out",
        "set_contrasts",
    ]
    for name, word, message in zip(found, words, warned, strict=True):
        assert message.startswith(f"'lossy${name}'")
        assert word in message
    assert found["nowhere"].item() == pd.Timestamp(0, tz="UTC")
    assert found["interval"].item() == pd.Timedelta(seconds=10)
    assert found["cube"].shape == (4, 2, 2, 2)
    assert found["packed"] is None
