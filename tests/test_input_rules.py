"""The rules on input that hold for every model: the table in docs/differences.md."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rstylemodels as r

REGRESSIONS = {"lm": r.lm, "glm": r.glm, "gam": r.gam, "bam": r.bam}
MODELS = REGRESSIONS | {
    "svm": r.svm,
    "gbm": partial(r.gbm, n_trees=20),
    "xgboost": partial(r.xgboost, nrounds=5),
    "rpart": r.rpart,
    "bagging": partial(r.bagging, nbagg=5),
    "randomForest": partial(r.randomForest, ntree=20),
}


def seeded(function, *args, **kwargs):
    r.set_seed(1)
    return function(*args, **kwargs)


@pytest.fixture(params=MODELS)
def fit(request):
    return partial(seeded, MODELS[request.param])


@pytest.fixture(params=REGRESSIONS)
def regress(request):
    return REGRESSIONS[request.param]


FORMULA = "y ~ x + z + g + flag"
KINDS = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow dtypes": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda d: d.astype(object),
    "categorical": lambda d: d.astype({"g": "category"}),
    "polars": pl.from_pandas,
    "polars categorical": lambda d: pl.from_pandas(d).cast({"g": pl.Categorical}),
    "polars enum": lambda d: pl.from_pandas(d).cast({"g": pl.Enum(["ant", "bee", "cow"])}),
    "pyarrow": lambda d: pa.Table.from_pandas(d, preserve_index=False),
    "dict": lambda d: {name: column.tolist() for name, column in d.items()},
    "repeated labels": lambda d: d.set_axis([0] * len(d)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_one_answer(fit, d, kind):
    expected = fit(FORMULA, d).predict(d)
    other = KINDS[kind](d)
    assert_allclose(fit(FORMULA, other).predict(other), expected)
    assert_allclose(fit(FORMULA, d).predict(other), expected)


def test_data_is_not_changed_and_later_edits_do_not_reach_the_model(fit, d):
    before = d.copy()
    model = fit(FORMULA, d)
    pd.testing.assert_frame_equal(d, before)
    text, predictions = str(model), model.predict()
    d.loc[:, ["x", "y"]] = 0.0
    assert str(model) == text
    pd.testing.assert_series_equal(model.predict(), predictions)


def test_a_row_never_depends_on_its_batch(fit, d):
    formula = "y ~ I(x - mean(x)) + scale(z) + cut(x, 4) + as.numeric(g) + factor(w) + flag"
    model = fit(formula, d)
    whole = model.predict(d)
    some = d[d["g"] != "ant"].iloc[::-3, ::-1].assign(extra=1)
    some["g"] = pd.Categorical(some["g"], ["cow", "unused", "bee"])
    pd.testing.assert_series_equal(model.predict(some), whole[some.index])
    assert_allclose(model.predict(d.iloc[[5]]), whole.iloc[[5]])
    assert model.predict(d.iloc[:0]).shape == (0,)


def test_missing_predictors_keep_their_place(regress, d):
    model, new = regress(FORMULA, d), d.iloc[:4].astype({"flag": object})
    new.loc["r0", "x"], new.loc["r1", "g"], new.loc["r2", "flag"] = np.nan, None, None
    assert model.predict(new).isna().tolist() == [True, True, True, False]
    assert model.predict(new.assign(g=None, x=None)).isna().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(g="Bee"), r"(?s)g has new level 'Bee' in 3 of 3 rows.*mean 'bee'"),
        (lambda d: d.rename(columns={"x": "X "}), r"no column 'x'.*mean 'X '"),
        (lambda d: pd.concat([d, d[["x"]]], axis=1), "more than one column named 'x'"),
        (lambda d: d.assign(x="1,5"), "'x' was numeric in training, but is a factor"),
        (lambda d: d.assign(g=1), "'g' was a factor in training, but is numeric"),
        (lambda d: d.assign(z=np.inf), "z is infinite in 3 rows"),
        (lambda d: np.ones((3, 2)), "needs 4 columns"),
    ],
)
def test_bad_newdata_is_named(fit, d, change, message):
    with pytest.raises(ValueError, match=message):
        fit(FORMULA, d).predict(change(d.iloc[:3]))


def test_a_level_without_rows_is_new(regress, d):
    declared = d.astype({"g": "category"})
    for options in ({"subset": "g != 'cow'"}, {"weights": (d["g"] != "cow") * 1}):
        with pytest.raises(ValueError, match="new level 'cow'"):
            regress("y ~ x + g", declared, **options).predict(declared)
    with pytest.raises(ValueError, match="new level 'TRUE'"):
        regress("y ~ x + flag", d[~d["flag"]]).predict(d)


def test_an_array_is_matched_by_position(fit, d):
    model = fit("y ~ x + z", d)
    assert_allclose(model.predict(d[["x", "z"]].to_numpy()), model.predict(d))


def test_a_removed_column_is_not_needed(fit, d):
    train = d[["y", "x", "z"]].assign(id=[str(i) for i in range(len(d))])
    assert_allclose(fit("y ~ . - id", train).predict(d), fit("y ~ x + z", d).predict(d))


def test_a_removed_column_still_drops_rows(regress, d):
    assert regress("y ~ . - id", d[["y", "x"]].assign(id=[None, *range(149)])).nobs() == 149


def test_offsets_apply_at_prediction(regress, d):
    expected = regress("I(y - log(x)) ~ z", d).predict(d) + np.log(d["x"])
    assert_allclose(regress("y ~ z + offset(log(x))", d).predict(d), expected)
    assert_allclose(regress("y ~ z", d, offset="log(x)").predict(d), expected)
    by_vector = regress("y ~ z", d, offset=np.log(d["x"]))
    assert_allclose(by_vector.predict(d, offset=np.log(d["x"])), expected)
    with pytest.raises(ValueError, match="give offset="):
        by_vector.predict(d)


def test_a_misspelt_argument_gets_the_nearest_name(fit, d):
    with pytest.raises(TypeError, match="'subst'.*mean 'subset'"):
        fit(FORMULA, d, subst="x > 2")
    with pytest.raises(TypeError, match="'newData'.*mean 'newdata'"):
        r.predict(fit(FORMULA, d), newData=d)


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("y ~ X", lambda d: d, "no column 'X'.*mean 'x'"),
        ("y ~ x", lambda d: d.iloc[:0], "no usable rows"),
        ("y ~ x", lambda d: d.assign(y=np.nan), "y in 150 rows"),
        ("y ~ x", lambda d: d.assign(x=[*map(str, range(149)), "?"]), r"x is mostly numbers.*'\?'"),
        ("y ~ x", lambda d: d.assign(x=[f"{i},5" for i in range(150)]), "x is mostly numbers"),
        ("y ~ g", lambda d: d.assign(g=["ant ", *d["g"][1:]]), "differ only in spaces"),
        ("y ~ log(w - 1)", lambda d: d, r"log\(w - 1\) is infinite in \d+ rows"),
        ("log(count) ~ x", lambda d: d, r"log\(count\) is infinite"),
        ("y ~ x", lambda d: d.assign(x=[[1]] * 150), "'x' holds list values"),
    ],
)
def test_bad_training_data_is_named(fit, d, formula, change, message):
    with pytest.raises(ValueError, match=message):
        fit(formula, change(d))


def test_a_response_is_needed(regress, d):
    with pytest.raises(ValueError, match="needs a response"):
        regress("~ x", d)


def test_a_missing_response_is_dropped_and_counted(regress, d):
    d.loc["r3", "y"] = np.nan
    assert regress("y ~ x", d).nobs() == 149
    assert regress("y ~ x", d, na_action=r.na_exclude).fitted().isna().sum() == 1
    with pytest.raises(ValueError, match="missing in 1 row: y"):
        regress("y ~ x", d, na_action="na.fail")


@pytest.mark.parametrize(
    ("function", "formula"), [(r.lm, "y ~ x + g"), (r.glm, "y ~ x + g"), (r.gam, "y ~ s(x) + g")]
)
def test_rows_of_zero_weight_count_for_nothing(function, formula, d):
    weighted, dropped = (function(formula, rows, weights="w - 1") for rows in (d, d[d["w"] > 1]))
    assert str(weighted.summary()) == str(dropped.summary())
    assert_allclose([weighted.AIC(), weighted.BIC()], [dropped.AIC(), dropped.BIC()])
    assert_allclose(weighted.fitted(), dropped.predict(d))


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("bagging", "svm")])
def test_a_series_is_aligned_by_label(name, d):
    fit = partial(seeded, MODELS[name])
    expected = fit(FORMULA, d, weights="w").predict(d)
    assert_allclose(fit(FORMULA, d, weights=d["w"][::-1]).predict(d), expected)
    with pytest.raises(ValueError, match="index differs"):
        fit(FORMULA, d, weights=d["w"].reset_index(drop=True))


def test_subset_takes_masks_expressions_and_labels(fit, d):
    expected = fit(FORMULA, d[d["x"] > 2]).predict(d)
    for subset in ("x > 2", d["x"] > 2, (d["x"] > 2).tolist(), d.index[d["x"] > 2]):
        assert_allclose(fit(FORMULA, d, subset=subset).predict(d), expected)
    with pytest.raises(ValueError, match=r"df\.index\[positions\]"):
        fit(FORMULA, d, subset=[1, 2, 3])


def test_a_pickle_predicts_alike_and_leaves_out_unused_columns(fit, d):
    model = fit(f"{FORMULA} - removed", d.assign(private="a secret", removed="a secret too"))
    stored = pickle.dumps(model)
    assert b"a secret" not in stored
    assert_array_equal(pickle.loads(stored).predict(d), model.predict(d))
    assert str(pickle.loads(stored)) == str(model)


def test_predicts_from_several_threads(fit, d):
    model = fit("y ~ scale(x) + z + g", d)
    with ThreadPoolExecutor(4) as pool:
        pieces = pool.map(model.predict, [d.iloc[i : i + 10] for i in range(0, 150, 10)])
    assert_allclose(pd.concat(pieces), model.predict(d))
