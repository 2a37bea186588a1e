import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r


def test_dates_count_days_whatever_their_unit():
    days = pd.Series(pd.to_datetime(["1970-01-02", None, "2020-03-01"]))
    spellings = [days.astype("datetime64[s]"), days.astype("datetime64[ns]"), days.dt.date]
    spellings += [days - datetime.datetime(1970, 1, 1)]
    for column in spellings:
        assert r.model_matrix("~ t", {"t": column})["t"].tolist() == [1, 18322]


def test_an_object_column_of_numbers_is_numeric():
    column = pd.Series([1, 2.5, None, decimal.Decimal("4")], dtype=object)
    assert r.model_matrix("~ x", {"x": column})["x"].tolist() == [1, 2.5, 4]


def test_text_sorts_as_in_english():
    levels = [" z", "_x", "<3", "10", "9", "a b", "a-b", "ab", "aB", "Ab", "e", "é", "f", "ø", "p"]
    assert r.contrasts(levels[::-1]).index.tolist() == levels


def test_dot_takes_any_column_name(d):
    data = d[["y", "x", "z", "w"]].set_axis(["y", "größe (m)", 7, "if"], axis=1)
    model = r.lm("y ~ .", data)
    assert r.formula(model) == "y ~ `größe (m)` + `7` + `if`"
    assert_allclose(r.coef(r.lm(r.formula(model), data)), r.coef(r.lm("y ~ x + z + w", d)))


def test_env_adds_constants_functions_and_columns(d):
    env = {"k": 3, "hinge": lambda x, at: (x - at).clip(lower=0), "v": d["z"].to_numpy()}
    model = r.lm("y ~ poly(x, k) + hinge(x, at = 2) + v", d, env=env)
    plain = r.lm("y ~ poly(x, 3) + pmax(x - 2, 0) + z", d)
    assert_allclose(model.predict(d.assign(v=d["z"], k=9)), plain.predict(d))
    with pytest.raises(ValueError, match="newdata has no column 'v'"):
        model.predict(d)


def test_transforms_learn_before_subset_applies(d):
    frame = r.model_frame("y ~ I(x - mean(x))", d, subset="x > 3")
    assert_allclose(frame.iloc[:, 1], (d["x"] - d["x"].mean())[d["x"] > 3])


def test_a_fitted_model_gives_its_frame_and_matrix(d):
    model = r.lm("y ~ g + poly(x, 2)", d, weights="w", contrasts={"g": r.contr_sum(3)})
    assert list(r.model_frame(model)) == ["y", "g", "poly(x, 2).1", "poly(x, 2).2", "(weights)"]
    assert_allclose(r.model_matrix(model) @ r.coef(model), r.fitted(model))


def test_expand_grid_keeps_the_order_of_text():
    grid = r.expand_grid(g=["z", "a"], x=range(2))
    assert grid.to_numpy().tolist() == [["z", 0], ["a", 0], ["z", 1], ["a", 1]]
    assert list(grid["g"].cat.categories) == ["z", "a"]


def test_undefined_values_and_blank_text_warn(d):
    with pytest.warns(r.ModelWarning, match=r"log\(z\) is undefined"):
        assert r.lm("y ~ log(z)", d).nobs() == (d["z"] > 0).sum()
    with pytest.warns(r.ModelWarning, match="blank text"):
        r.lm("y ~ g", d.replace("cow", ""))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ np.log(x)", "mean 'log'"),
        ("y ~ s(x)", r"in gam\(\)"),
        ("y ~ x + (1 | g)", "random effect"),
        ("y ~ log(g)", "numbers are needed, but this is text"),
        ("y ~ I(x * c(1, 2))", "lengths differ"),
        ("y ~ poly(w, 3)", "degree is at most 2"),
        ("y ~ ns(x, dff = 3)", "'dff'.*mean 'df'"),
        ("y ~ relevel(g, 'Cow')", "mean 'cow'"),
        ("y ~ factor(w > 0)", "only the level 'TRUE'"),
        ("y ~ 2 * x", r"inside I\(\)"),
    ],
)
def test_a_mistake_in_a_term_is_explained(d, formula, message):
    with pytest.raises(ValueError, match=message):
        r.lm(formula, d)


def test_wide_data_works_and_limits_are_refused():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 20_000))).add_prefix("v")
    assert r.model_matrix("v0 ~ .", wide).shape == (3, 20_000)
    with pytest.raises(r.FormulaError, match="more than 100,000 terms"):
        r.lm("v0 ~ .^2", wide)
    ids = np.arange(5000.0)
    with pytest.raises(ValueError, match=r"from factor\(a\):factor\(b\)\) needs .* GB"):
        r.lm("a ~ factor(a):factor(b)", {"a": ids, "b": ids})


@pytest.mark.parametrize("name", ["NA", "NA_real_", "NA_integer_", "if"])
def test_a_column_named_by_a_reserved_word_survives_update(name):
    cars = r.data("mtcars")[["mpg", "wt"]].rename(columns={"wt": name})
    model = r.lm("mpg ~ .", cars)
    assert_allclose(r.update(model, ". ~ .").coef(), model.coef())


def test_na_pass_keeps_every_row_of_a_matrix():
    frame = {"y": [np.nan, 1, 2, 3], "x": [1, np.nan, 3, 4], "g": ["a", "b", None, "b"]}
    matrix = r.model_matrix("y ~ x + g", frame, na_action="na.pass")
    assert_allclose(matrix, [[1, 1, 0], [1, np.nan, 1], [1, 3, np.nan], [1, 4, 1]])
    assert r.model_matrix("y ~ x", frame).index.tolist() == [2, 3]
    with pytest.raises(ValueError, match="na_action"):
        r.lm("y ~ x", frame, na_action="na.pass")


@pytest.mark.parametrize("rows", [1, 50, 9000])
def test_many_columns_read_as_each_does_alone(rows):
    rng = np.random.default_rng(rows)
    kinds = ["float64", "int8", "uint64", "float32", "Int64", "Float64", object] * 2
    columns = {j: pd.Series(rng.integers(100, size=rows)).astype(k) for j, k in enumerate(kinds)}
    frame = pd.DataFrame({"unused": "text", **columns, 99: 2**60 + 1})
    together = r.model_matrix("~ . - unused - 1", frame)
    for name in together:
        assert together[name].equals(r.model_matrix(f"~ {name} - 1", frame)[name])
    assert together.shape == (rows, len(kinds) + 1)


def test_xlevels_tells_a_factor_of_truths_from_a_logical(tmp_path):
    cars = r.data("mtcars").assign(manual=lambda d: d["am"] > 0)
    model = r.lm("mpg ~ factor(wt > 3) + I(hp > mean(hp)) + manual + factor(vs)", cars)
    r.save_model(model, tmp_path / "m.zip", keep_data=False)
    expected = {"factor(wt > 3)": ["FALSE", "TRUE"], "factor(vs)": ["0", "1"]}
    assert model.xlevels == r.load_model(tmp_path / "m.zip").xlevels == expected


def test_many_columns_are_read_as_each_is_alone():
    numbers = np.arange(6)
    odd = {
        "nullable": pd.array([1, None, 3, 4, 5, 6], dtype="Int64"),
        "narrow": np.float32(numbers / 10),
        "unsigned": np.uint8(numbers),
        "sparse": pd.arrays.SparseArray(numbers * 1.0),
        "truth": numbers > 2,
        "coded": pd.Categorical(numbers % 2),
        "span": pd.to_timedelta(numbers, unit="h"),
        "day": pd.date_range("2024-01-01", periods=6),
    }
    wide = pd.DataFrame(np.ones((6, 20))).assign(**odd)
    together = r.model_frame("~ .", wide, na_action="na.pass")
    for name in odd:
        alone = r.model_frame(f"~ {name}", wide, na_action="na.pass")
        pd.testing.assert_series_equal(together[name], alone[name])
