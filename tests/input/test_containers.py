"""A column means the same in any container, and new rows may come in any of them."""

import subprocess
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

import rstylemodels as r

WORDS = ["z", "a", "m"] * 4
Y = np.cos(np.arange(12.0))
ENUM = pl.Series(WORDS, dtype=pl.Enum(["z", "m", "a"]))
DICTIONARY = pa.array(WORDS).dictionary_encode()
SORTED = {
    "list": WORDS,
    "numpy": np.array(WORDS),
    "polars text": pl.Series(WORDS),
    "polars categorical": pl.Series(WORDS, dtype=pl.Categorical),
    "arrow dictionary": DICTIONARY,
    "arrow chunks": pa.chunked_array([DICTIONARY[:1], pa.array(WORDS[1:]).dictionary_encode()]),
    "arrow dtype": pd.Series(pd.arrays.ArrowExtensionArray(DICTIONARY)),
}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def names(table):
    return list(r.coef(r.lm("y ~ g", table)).index[1:])


def partitioned(*parts):
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0][:0], verify_meta=False)


@pytest.mark.parametrize("kind", SORTED)
def test_text_has_sorted_levels_however_it_is_stored(kind):
    assert names({"y": Y, "g": SORTED[kind]}) == ["gm", "gz"]
    assert list(r.contrasts(SORTED[kind]).index) == ["a", "m", "z"]


def test_tables_agree_with_their_columns():
    text = pl.DataFrame({"y": Y, "g": SORTED["polars categorical"]})
    for table in (text, text.to_arrow(), text.to_arrow().to_batches()[0]):
        assert names(table) == ["gm", "gz"]
    declared = pl.DataFrame({"y": Y, "g": ENUM})
    frame = pd.DataFrame({"y": Y, "g": pd.Categorical(WORDS, ["z", "m", "a"])})
    for table in (declared, declared.to_dict(), declared.to_arrow(), pa.table(frame)):
        assert names(table) == ["gm", "ga"]


def test_polars_needs_no_pyarrow(tmp_path):
    code = """
import sys; sys.modules["pyarrow"] = None
import datetime, pathlib, polars as pl, rstylemodels as r
d = pl.DataFrame({"y": [1.0, 2, 4, 7, 3, 9], "n": [1, None, 5, 2, 2, 8], "g": list("ababab")})
d = d.with_columns(t=pl.date(2024, 1, pl.col("y")), b=pl.col("n") > 1)
model = r.lm("y ~ n + g + t + b", d, weights=d["y"])
assert r.predict(model, d).count() == 5
path = pathlib.Path(sys.argv[1], "model.zip")
r.save_model(r.lm("y ~ v", d, env={"v": d["g"].cast(pl.Enum(["b", "a"]))}), path)
assert list(r.update(r.load_model(path)).coef().index) == ["(Intercept)", "va"]
"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


def test_new_rows_in_any_form(fit, d):
    model = fit("y ~ x + z + g", d)
    rows = d[["x", "z", "g"]][:2]
    expected = model.predict(rows)
    for new in (rows.to_dict("records"), rows.to_numpy(), pa.RecordBatch.from_pandas(rows)):
        assert_allclose(model.predict(new), expected)
    assert_allclose(model.predict(d.iloc[1]), expected[1:])


def test_a_masked_value_is_missing():
    model = r.lm(
        "y ~ x + z", {"x": np.ma.masked_equal([1, 2, 3, 5, -9], -9), "z": Y[:5], "y": Y[5:10]}
    )
    assert r.nobs(model) == 4
    assert model.predict(np.ma.masked_equal([[1, 2], [-9, 2]], -9)).isna().tolist() == [False, True]


def test_a_series_is_the_only_predictor_or_one_row():
    model = r.lm("y ~ x", {"x": [1, 2, 3], "y": [2, 4, 6]})
    assert model.predict(pd.Series([5, 7], ["p", "q"])).round(9).to_dict() == {"p": 10, "q": 14}
    assert model.predict(pd.Series({"y": 0, "x": 5}, name="p")).round(9).to_dict() == {"p": 10}
    with pytest.raises(ValueError, match="no column 'x'"):
        model.predict(pd.Series([5, 7], name="z"))


def test_a_matrix_in_a_dict_is_one_variable(tmp_path):
    cars = r.data("mtcars")
    x = cars[["wt", "hp"]].to_numpy()
    for formula in ("y ~ X", "y ~ ."):
        r.save_model(r.lm(formula, {"y": cars["mpg"], "X": x}), tmp_path / "model.zip")
        model = r.update(r.load_model(tmp_path / "model.zip"))
        assert list(r.coef(model).index) == ["(Intercept)", "X1", "X2"]
        for new in ({"X": x}, x):
            assert_allclose(model.predict(new), r.fitted(r.lm("mpg ~ wt + hp", cars)))


@pytest.mark.parametrize("count", [1, 4, 12])
def test_unknown_categories_do_not_depend_on_the_partitions(count):
    frame = pd.DataFrame({"y": Y, "g": WORDS})
    rows = dd.from_pandas(frame, npartitions=count)
    assert names(rows.astype({"g": "category"})) == ["gm", "gz"]
    declared = dd.from_pandas(frame.astype({"g": pd.CategoricalDtype(["z", "m", "a"])}), count)
    assert names(declared.assign(g=declared["g"].cat.as_unknown())) == ["gm", "ga"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([1, 2, 3], [1.5, np.nan, 4]),
        ([np.nan] * 3, ["a", "b", "b"]),
        ([True, False, True], [None] * 3),
        ([True, False, True], pd.array([None, True, False])),
        (pd.Categorical(list("zaz"), ["z", "a"]), [np.nan] * 3),
        (
            pd.date_range("2024-01-01", periods=3, tz="UTC"),
            pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"),
        ),
    ],
)
def test_partitions_of_differing_dtypes_fit_as_one_frame(first, second):
    parts = pd.DataFrame({"x": first, "y": Y[:3]}), pd.DataFrame({"x": second, "y": Y[3:6]})
    whole = pd.concat(parts, ignore_index=True)
    if isinstance(first, pd.Categorical):
        whole = whole.astype({"x": first.dtype})
    with dask.config.set({"dataframe.convert-string": False}):
        assert_series_equal(
            r.coef(r.lm("y ~ x", partitioned(*parts))), r.coef(r.lm("y ~ x", whole))
        )


@pytest.mark.parametrize("other", [[True, False], ["1", "a"], pd.date_range("2024", periods=2)])
def test_partitions_of_differing_kinds_are_refused_by_name(other):
    parts = pd.DataFrame({"flag": other, "y": Y[:2]}), pd.DataFrame({"flag": [0, 1], "y": Y[2:4]})
    with pytest.raises(ValueError, match="flag"):
        r.lm("y ~ flag", partitioned(*parts))


def test_partitions_read_labels_times_and_contrasts_as_a_frame_does():
    frame = pd.DataFrame({"y": Y, "g": WORDS, "id": 2**60 + np.arange(12) // 6})
    frame["t"] = pd.date_range("2024-03-01", periods=12, tz="Asia/Tokyo")
    frame["size"] = pd.Categorical(list("slm") * 4, list("sml"), ordered=True)
    frame = r.set_contrasts(frame, g="contr.sum")
    for formula, subset in [
        ("y ~ g + factor(id) + I(t >= '2024-03-04')", None),
        ("y ~ interaction(g, id)", "size > 's'"),
        ("y ~ factor(g) + t", "g != 'm'"),
    ]:
        fits = [r.lm(formula, rows, subset=subset) for rows in (frame, dd.from_pandas(frame, 5))]
        assert_series_equal(*map(r.coef, fits))


def test_partitions_warn_of_levels_that_differ_by_case():
    rows = dd.from_pandas(pd.DataFrame({"y": Y, "g": ["a"] * 6 + ["A"] * 6}), 2)
    with pytest.warns(r.ModelWarning, match="letter case"):
        r.lm("y ~ g", rows)
