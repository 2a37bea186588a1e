"""Values that differ stay apart, and compare as they print."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rstylemodels as r
from rstylemodels._formula.precision import as_printed

FIRST = 1234567890123456781
IDS = [FIRST, FIRST + 1, FIRST + 2]
ID_COLUMNS = {
    "signed": np.array(IDS),
    "unsigned": np.array(IDS, dtype=np.uint64),
    "nullable": pd.array([*IDS, None]),
    "object": np.array([*IDS, None], dtype=object),
    "list with a gap": [*IDS, None],
    "masked": np.ma.masked_equal([*IDS, 0], 0),
    "polars": pl.Series([*IDS, None]),
    "arrow": pa.array([*IDS, None]),
    "arrow dtype": pd.array([*IDS, None], dtype="int64[pyarrow]"),
}


def column(expression, env=None, **data):
    return r.model_frame(f"~ I({expression})", data, na_action="na.pass", env=env).iloc[:3, 0]


@pytest.mark.parametrize("kind", ID_COLUMNS)
def test_long_integers_keep_every_digit(kind):
    ids = ID_COLUMNS[kind]
    assert column("factor(id)", id=ids).tolist() == list(map(str, IDS))
    assert column("interaction(id, 1)", id=ids).nunique() == 3
    env = {"chosen": FIRST + 1, "same": lambda values: values}
    for expression in [
        f"id == {FIRST + 1}",
        f"id == '{FIRST + 1}'",
        f"id %in% c(7, {FIRST + 1})",
        f"id > {FIRST} & -id > -max(id, na.rm = TRUE)",
        f"factor(id, levels = c({FIRST + 1}, {FIRST}, {FIRST + 2})) == chosen",
        "id %% 2 == 0",
        f"id - {FIRST} == 1",
        "same(id) == chosen",
        "ifelse(id > 0, id, 0) == chosen",
    ]:
        assert column(expression, env, id=ids).tolist() == [False, True, False], expression


def test_long_integers_as_levels_survive_prediction_update_and_saving(tmp_path):
    ids = np.array([2**64 - 1, 2**64 - 2, 5] * 2, dtype=np.uint64)
    d = pd.DataFrame({"id": ids, "y": [1.0, 2, 3] * 2})
    for formula in ("y ~ factor(id)", f"y ~ I(id == {2**64 - 2}) + I(id < 9)"):
        r.save_model(r.update(r.lm(formula, d), ". ~ ."), tmp_path / "model.zip")
        model = r.load_model(tmp_path / "model.zip")
        assert_allclose([model.predict(d[i : i + 1]).item() for i in range(3)], [1, 2, 3])


DOSES = [0.1, 0.2, 0.7]
NARROW_COLUMNS = {
    "float32": np.float32(DOSES),
    "float16": np.float16(DOSES),
    "nullable": pd.array(DOSES, dtype="Float32"),
    "arrow dtype": pd.array(DOSES, dtype="float[pyarrow]"),
    "sparse": pd.arrays.SparseArray(np.float32(DOSES)),
    "list": list(np.float32(DOSES)),
    "polars": pl.Series(DOSES, dtype=pl.Float32),
}


@pytest.mark.parametrize("kind", NARROW_COLUMNS)
def test_narrow_floats_compare_as_they_print(kind):
    doses = NARROW_COLUMNS[kind]
    for expression in [
        "x <= 0.2",
        "x >= 0.7",
        "x %in% c(0.1, 0.7)",
        "ifelse(x == 0.2, 1, 0)",
        "cut(x, c(0, 0.1, 0.2, 0.7))",
        "factor(x)",
        "floor(10 * x)",
        "log(x) <= log(0.2)",
        "x >= median(x)",
    ]:
        assert column(expression, x=doses).equals(column(expression, x=DOSES)), expression
    assert r.nobs(r.lm("y ~ 1", {"x": doses, "y": [1, 2, 4]}, subset="x <= 0.2")) == 2


def test_narrow_categories_and_constants_print_short():
    assert column("x", x=pd.Categorical(np.float32(DOSES))).tolist() == ["0.1", "0.2", "0.7"]
    assert column("x <= limit", {"limit": np.float32(0.7)}, x=DOSES).all()


def test_the_printed_value_is_numpys_own():
    rng = np.random.default_rng(1)
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    singles = np.float32(rng.normal(size=20000) * 10.0 ** rng.integers(-20, 20, 20000))
    for values in (halves[np.isfinite(halves)], singles, np.float32(10.0 ** np.arange(-15, 15))):
        got = as_printed(values.astype(float), values.dtype)
        assert_array_equal(got.astype(values.dtype), values)
        # A value halfway between two shortest decimals may print as either.
        assert np.mean(got != values.astype(str).astype(float)) < 0.001


CELLS = pd.DataFrame({"a": [1, 1.5, 1, 1.5], "b": [5, 5, 5.5, 5.5], "y": [1.0, 2, 8, 9]})


def test_cells_that_spell_one_label_stay_apart_in_any_batch():
    model = r.lm("y ~ interaction(a, b)", CELLS)
    assert_allclose([model.predict(CELLS[i : i + 1]).item() for i in range(4)], CELLS.y)
    d = pd.DataFrame({"a": ["p:q", "p"] * 2, "b": ["r", "q:r"] * 2, "y": [1.0, 5] * 2})
    assert_allclose(r.lm("y ~ factor(a:b)", d).predict(d[1:2]), 5)


def test_a_new_cell_is_not_taken_for_one_with_its_label():
    model = r.lm("y ~ interaction(a, b)", CELLS[:2])
    with pytest.raises(ValueError, match="new level"):
        model.predict(CELLS[2:3])


def test_levels_that_differ_by_case_stay_apart_with_a_warning():
    d = pd.DataFrame({"g": ["Aa", "aa", "b"] * 2, "y": [1.0, 5, 9] * 2})
    with pytest.warns(r.ModelWarning, match="'aa' and 'Aa'"):
        assert_allclose(r.fitted(r.lm("y ~ g", d)), d.y)
    assert_allclose(r.fitted(r.lm("y ~ factor(g)", d)), d.y)


@pytest.mark.parametrize(
    "values",
    [
        [False, True],
        [0, 1],
        [0.5, 2.0],
        ["no", "yes"],
        IDS[:2],
        np.float32([0.1, 0.2]),
        pd.array([1, 2], dtype="Int8"),
        pd.Categorical([3, 1], [3, 2, 1], ordered=True),
        pd.date_range("2024-03-01", periods=2),
        pd.date_range("2024-03-01", periods=2, freq="h", tz="Asia/Tokyo"),
    ],
)
def test_classes_are_the_values_of_the_response(values, tmp_path):
    d = pd.DataFrame({"x": np.arange(40.0), "y": pd.Series(values).repeat(20).array})
    r.save_model(r.rpart("factor(y) ~ x", d, xval=0), tmp_path / "model.zip")
    assert (r.load_model(tmp_path / "model.zip").predict(d, type="class") == d.y).all()
