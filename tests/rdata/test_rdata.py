"""R's files, names and summaries, against what record.R saved."""

import gzip
import json
import pickle
import struct
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rstylemodels as r

FILES = Path(__file__).parent / "files"
ANSWERS = json.loads((FILES / "answers.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def workspace():
    with pytest.warns(r.ModelWarning, match="left out 'helper'"):
        return r.load(FILES / "workspace.RData")


@pytest.fixture
def kinds(workspace):
    return workspace["kinds"]


def lines(text):
    return [line.rstrip() for line in str(text).splitlines()]


def test_every_kind_of_column_arrives_intact(workspace, kinds):
    assert list(workspace) == ["kinds", "nested", "others"]
    assert list(kinds.index) == list("abcdefgh")
    assert kinds["falling"].tolist() == [8, 7, 6, 5, 4, 3, 2, 1]
    assert kinds["i"].tolist()[:4] == [1, 2, pd.NA, 4]
    assert kinds["l"].tolist()[:3] == [True, False, pd.NA]
    assert kinds["all"].dtype == bool
    assert list(kinds["f"].cat.categories) == ["e", "d", "c", "b", "a", "long level"]
    assert kinds["f"].cat.codes.tolist()[:4] == [4, 3, -1, 4]
    assert kinds["o"].dtype == pd.CategoricalDtype(["low", "mid", "high", "unused"], ordered=True)
    assert kinds["s"].fillna("-").tolist() == ["é", "ü", "牛", "", "NA", "f", "g", "-"]
    assert kinds["spelt"].fillna("-").tolist()[:4] == ["1e+05", "0.3", "-", "1"]
    assert kinds.loc["h", "day"] == pd.Timestamp("1937-11-12")
    assert str(kinds.loc["b", "time"]) == "2020-01-01 10:01:01+01:00"
    assert kinds.loc["b", "span"] == pd.Timedelta(days=2)
    assert kinds[["x", "day", "time", "span"]].isna().sum().tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("name", ["bzip2", "xz", "ascii", "version2"])
def test_every_way_of_saving_gives_one_frame(kinds, name):
    pd.testing.assert_frame_equal(r.readRDS(FILES / f"{name}.rds"), kinds)


def test_columns_that_are_not_plain_vectors(workspace):
    nested = workspace["nested"]
    assert list(nested) == ["a", "a", "z", "m.1", "m.2", "items", "kept", "sorted"]
    assert nested.iloc[2, :5].tolist() == [3, 6, 1, 3, 6]
    assert nested["items"][2].item() == "a"
    assert nested["kept"].tolist() == ["u", "<NA>", "u"]
    assert nested["sorted"].tolist() == [1, 2, 3]


def test_objects_that_are_not_frames(workspace):
    others = workspace["others"]
    assert others["named"].to_dict() == {"a": 1, "b": 2}
    assert others["matrix"].tolist() == [[1, 3, 5], [2, 4, 6]]
    assert others["labelled"].loc["s", "u"] == 2
    assert others["counts"].to_dict() == {"a": 2, "b": 1}
    assert others["nothing"] is others["formula"] is None
    assert others["sparse"].toarray().tolist() == [[0, 0, 5], [7, 0, 0]]
    pd.testing.assert_frame_equal(others["some"], r.data("iris").loc[[3, 60]])
    assert others["empty"].shape == (0, 5)
    assert others["tibble"]["x"].to_dict() == {1: 1, 2: 2}
    assert others["table"]["day"].item() == pd.Timestamp("2021-02-03")


def test_text_in_an_unknown_encoding_is_not_guessed():
    with pytest.raises(ValueError, match="encoding='cp1252'"):
        r.readRDS(FILES / "windows.rds")
    assert r.readRDS(FILES / "windows.rds", encoding="cp1252").item() == "café"


def test_a_wrong_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"holds 'visits'. Read it with load\(\)"):
        r.readRDS(FILES / "clinic.RData")
    with pytest.raises(ValueError, match=r"Read it with readRDS\(\)"):
        r.load(FILES / "visits.rds")
    for content in (b"", b"a,b\n1,2\n", (FILES / "workspace.RData").read_bytes()[:-30]):
        (tmp_path / "bad.RData").write_bytes(content)
        with pytest.raises(ValueError, match="bad.RData is not a complete file"):
            r.load(tmp_path / "bad.RData")


@pytest.mark.parametrize("name", ANSWERS["columns"])
def test_the_summary_of_a_column_prints_as_r_does(kinds, name):
    assert lines(r.summary(kinds[name])) == lines(ANSWERS["columns"][name])


@pytest.mark.parametrize("name", ANSWERS["frames"])
def test_the_summary_of_a_frame_prints_as_r_does(kinds, name):
    frame = {"kinds": kinds, "empty": kinds.iloc[:0, :8]}.get(name)
    frame = r.data(name) if frame is None else frame
    assert lines(r.summary(frame)) == lines(ANSWERS["frames"][name])


def test_maxsum_and_digits(kinds):
    assert lines(r.summary(kinds[["x", "f"]], maxsum=3, digits=2)) == lines(ANSWERS["fewer"])
    assert lines(r.summary(kinds["x"], digits=3)) == lines(ANSWERS["rounded"])
    with pytest.raises(TypeError, match="'digit'.*mean 'digits'"):
        r.summary(kinds, digit=3)


def test_a_summary_holds_its_figures_for_any_kind_of_table(d):
    found = r.summary(d)
    assert found["x"]["Mean"] == pytest.approx(d["x"].mean())
    assert found["x"]["3rd Qu."] == pytest.approx(d["x"].quantile(0.75))
    for other in (pl.from_pandas(d), d.convert_dtypes(dtype_backend="pyarrow"), d.astype(object)):
        assert str(r.summary(other)) == str(found)
    for vector in (d["x"].to_numpy(), d["x"].tolist(), pl.Series(d["x"])):
        assert str(r.summary(vector)) == str(found["x"])
    assert str(pickle.loads(pickle.dumps(found["x"]))) == str(found["x"])
    assert r.summary(np.eye(2))["V2"]["Max."] == 1


def test_a_summary_means_the_same_in_any_container():
    levels = pl.Series(["b", "a", "b"], dtype=pl.Enum(["b", "unused", "a"]))
    assert r.summary(levels).to_dict() == {"b": 2, "unused": 0, "a": 1}
    assert r.summary(pa.array([True, None, True]))["NA's"] == 1
    hidden = np.ma.masked_equal([[1, 99], [3, 4]], 99)
    assert r.summary(hidden)["V2"]["Max."] == r.summary(hidden[:, 1])["Max."] == 4
    assert r.summary([2**53 + 1, 2**53 + 3, None])["Mean"] == pytest.approx(2**53)


def test_a_summary_hands_out_copies_by_an_unambiguous_name(workspace):
    found = r.summary(workspace["nested"])
    before = str(found)
    column = found["z"]
    column["Mean"] = 99
    assert str(found) == before
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        found["a"]
    with pytest.raises(KeyError, match="mean 'sorted'"):
        found["Sorted"]


def test_a_summary_and_its_parts_escape_their_text():
    frame = pd.DataFrame({"g": pd.Categorical(["<b>&", "50%"])})
    column = r.summary(frame["g"])
    for table in (r.summary(frame), column, column.sort_values(), column.to_frame()):
        assert "<b>" not in table.to_html()
        assert "<b>" not in table.to_markdown()
        assert r"50\%" in table.to_latex()


def test_make_names():
    assert r.make_names(pa.array(["a b", None])) == ["a.b", "NA."]
    assert r.make_names(name for name in ["a b"]) == ["a.b"]
    names = ANSWERS["names"]
    assert r.make_names(names["given"]) == names["plain"]
    assert r.make_names(names["given"], unique=True) == names["unique"]
    assert r.make_names(names["given"], allow_=False) == names["dotted"]
    assert r.make_names("a b") == "a.b"


def character_vector(texts, marks=()):
    """A plain .rds file of format 2, laid out as R Internals describes."""
    parts = [b"X\n", struct.pack(">5i", 2, 0x40000, 0x20300, 16, len(texts))]
    for text, mark in zip(texts, cycle(marks or [0])):
        length = -1 if text is None else len(text)
        parts += [struct.pack(">ii", mark << 12 | 9, length), text or b""]
    return b"".join(parts)


@pytest.mark.filterwarnings("ignore:The 'future.infer_string' option")
@pytest.mark.parametrize("infers_strings", [True, False])
@pytest.mark.parametrize("marks", [[0], [8], [4], [0, 4, 8], [8 | 32]])
def test_long_text_that_resembles_the_bytes_between_strings(tmp_path, marks, infers_strings):
    pool = ["", "\t", " \t", "\4 \t", "nine long", "é\t\t\t", "ÿ" * 9, "x" * 2313, "NA", None]
    texts = [pool[k] for k in np.random.default_rng(1).integers(len(pool), size=3000)]
    texts[1000] = "y" * 0x90009
    stored = [
        text if text is None else text.encode("cp1252" if mark == 4 else "utf-8")
        for text, mark in zip(texts, cycle(marks))
    ]
    (tmp_path / "text.rds").write_bytes(character_vector(stored, marks))
    with pd.option_context("future.infer_string", infers_strings):
        expected = pd.Series(np.array(texts, dtype=object), range(1, 3001))
        pd.testing.assert_series_equal(r.readRDS(tmp_path / "text.rds"), expected)


def test_a_string_from_old_r_may_hold_a_nul(tmp_path):
    (tmp_path / "old.rds").write_bytes(character_vector([b"a\0b", b"c"]))
    assert r.readRDS(tmp_path / "old.rds").tolist() == ["a\0b", "c"]


def test_a_plain_file_that_is_cut_anywhere_or_miscounts_is_refused(tmp_path):
    text = character_vector([b"one", None, b"", b"nine long"] * 10)
    frame = gzip.decompress((FILES / "visits.rds").read_bytes())
    damaged = [whole[:size] for whole in (text, frame) for size in range(len(whole))]
    for number in (2**31 - 1, 41, 5, -2):
        damaged += [text[:at] + struct.pack(">i", number) + text[at + 4 :] for at in (18, 26)]
    for content in damaged:
        (tmp_path / "bad.rds").write_bytes(content)
        with pytest.raises(ValueError, match="not a complete file|or else damaged"):
            r.readRDS(tmp_path / "bad.rds")
