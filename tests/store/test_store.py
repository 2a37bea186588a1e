import datetime
import hashlib
import io
import json
import os
import pickle
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import sparse

import rstylemodels as r


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.zip"


@pytest.fixture
def again(path):
    def saved_and_loaded(model, env=None, **options):
        r.save_model(model, path, **options)
        return r.load_model(path, env=env)

    return saved_and_loaded


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def digest(content):
    return hashlib.sha256(content).hexdigest()[:24]


def edit(path, change, arrays=()):
    """Change the records, and bring the checksums up to date."""
    contents = members(path) | {f"{digest(array)}.npy": array for array in arrays}
    change(records := json.loads(contents["model.json"]))
    contents["model.json"] = json.dumps(records).encode()
    manifest = json.loads(contents["manifest.json"]) | {"sha256": digest(contents["model.json"])}
    write(path, contents | {"manifest.json": json.dumps(manifest)})


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


DAYS = pd.date_range("2024-01-01", periods=150)
INDEXES = {
    "numbers": pd.RangeIndex(5, 305, 2, name="id"),
    "repeats": pd.Index([1, 1, 2] * 50),
    "mixed": pd.Index([1, "a", 2.5] * 50),
    "days": pd.DatetimeIndex(DAYS.to_numpy()),
    "zoned": pd.DatetimeIndex(DAYS.to_numpy(), tz="Europe/Paris"),
    "periods": DAYS.to_period(),
    "dates": pd.Index(DAYS.date),
    "levels": pd.MultiIndex.from_product([["a", "b"], range(75)], names=["g", None]),
    "categories": pd.CategoricalIndex(["u", "v"] * 75),
}
TABLES = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda d: d.astype(object),
    "polars": pl.from_pandas,
    "intervals": lambda d: d.assign(g=pd.cut(d["w"], 3)),
    "decimals": lambda d: d.assign(x=[Decimal(f"{x:.2f}") for x in d["x"]]),
    "dates": lambda d: d.assign(x=[datetime.date(2020, 1, int(6 * x)) for x in d["x"]]),
    "holes": lambda d: d.assign(g=d["g"].where(d["w"] > 1), flag=d["flag"].where(d["x"] > 1.2)),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_row_labels_come_back(again, d, kind):
    model = r.lm("y ~ x", d.set_axis(INDEXES[kind]))
    assert_series_equal(again(model).fitted(), model.fitted(), check_exact=True)


@pytest.mark.parametrize("kind", TABLES)
def test_a_loaded_model_can_be_fitted_again(again, d, kind):
    model = r.lm("y ~ x + g + flag + w", TABLES[kind](d), na_action=r.na_exclude)
    assert_series_equal(r.update(again(model)).fitted(), model.fitted(), check_exact=True)


def test_arguments_come_back(again, d):
    options = {"weights": pl.Series(d["w"]), "subset": d.index[:100], "offset": d["z"]}
    model = r.glm("count ~ x + g", r.poisson, d, contrasts={"g": r.contr_sum}, **options)
    assert str(r.summary(r.update(again(model)))) == str(r.summary(model))
    lean = again(model, keep_data=False)
    assert_series_equal(lean.predict(d, offset=d["z"]), model.predict(d, offset=d["z"]))
    with pytest.raises(ValueError, match="left out by keep_data=False"):
        r.update(lean, data=d)
    refitted = r.update(lean, data=d, **options)
    assert_series_equal(refitted.coef(), model.coef())


@pytest.mark.parametrize("function", [r.svm, r.cv_glmnet, lambda x, y: r.xgboost(x, y, nrounds=2)])
@pytest.mark.parametrize("keep_data", [True, False])
def test_a_model_of_a_matrix(again, d, function, keep_data):
    for x in (d[["x", "z"]].to_numpy(), sparse.csc_array(d[["x", "z"]].clip(lower=0))):
        model = function(x, d["y"].to_numpy())
        assert_series_equal(
            again(model, keep_data=keep_data).predict(x), model.predict(x), check_exact=True
        )


def test_functions_are_given_again_and_the_rest_of_env_is_left_out(again, path, d):
    env = {"root": np.sqrt, "shift": 2, "password": "a secret", "module": os}
    model = r.lm("y ~ root(x + shift)", d, env=env)
    loaded = again(model, env={"root": np.sqrt})
    assert_series_equal(loaded.predict(d), model.predict(d), check_exact=True)
    assert b"a secret" not in path.read_bytes()
    with pytest.raises(ValueError, match=r"calls 'root'.*env=\{'root': function\}"):
        r.load_model(path)


def test_a_lean_model_says_what_it_lacks_and_saves_again(again, d):
    model = r.glm("won ~ x", r.binomial, d)
    lean = again(again(again(model, keep_data=False)), keep_data=False)
    assert (r.AIC(lean), r.nobs(lean), r.deviance(lean)) == (r.AIC(model), 150, model.deviance)
    assert_frame_equal(r.tidy(lean), r.tidy(model))
    for function in (r.fitted, r.residuals, r.predict, r.anova, r.hatvalues, r.model_frame, r.plot):
        with pytest.raises(ValueError, match="keep_data=False"):
            function(lean)


def test_a_lean_file_does_not_grow_with_the_rows(path, d):
    sizes = []
    for copies in (1, 100):
        table = pd.concat([d] * copies)
        r.save_model(r.lm("y ~ x + g", table, weights=table["w"]), path, keep_data=False)
        sizes.append(path.stat().st_size)
    assert sizes[1] < sizes[0] + 500


def test_a_failed_save_leaves_the_old_file(path, d):
    r.save_model(r.lm("y ~ x", d), path)
    path.chmod(0o600)
    before, mode = path.read_bytes(), path.stat().st_mode  # Windows keeps only the write bit
    stepped = r.step(r.lm("y ~ x + z", d), trace=0, keep=lambda model, aic: object())
    with pytest.raises(TypeError, match="can't store the object"):
        r.save_model(stepped, path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
    r.save_model(r.lm("y ~ x", d), path)
    assert (path.read_bytes(), path.stat().st_mode) == (before, mode)


def test_wrong_arguments_are_named(path, d):
    with pytest.raises(TypeError, match="needs a model or a treatment plan, not a DataFrame"):
        r.save_model(d, path)
    with pytest.raises(FileNotFoundError, match="no folder"):
        r.save_model(r.lm("y ~ x", d), path / "deeper.zip")


def test_a_truncated_or_altered_file_is_refused(path, d):
    r.save_model(model := r.lm("y ~ x", d), path)
    whole, contents = path.read_bytes(), members(path)
    for size in range(2, len(whole), 997):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            r.load_model(path)
    path.write_bytes(whole.replace(model.estimates.tobytes(), (model.estimates + 1).tobytes()))
    with pytest.raises(ValueError, match="damaged or was altered"):
        r.load_model(path)
    for name in contents.keys() - {"manifest.json"}:
        write(path, contents | {name: contents[name][:-1] + b"!"})
        with pytest.raises(ValueError, match="does not match its checksum"):
            r.load_model(path)
    write(path, contents, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="zipped again"):
        r.load_model(path)


def test_a_foreign_or_newer_file_is_refused(path, d):
    r.save_model(model := r.lm("y ~ x", d), path)
    contents = members(path)
    write(path, contents | {"manifest.json": '{"format": "rstylemodels", "version": 99}'})
    with pytest.raises(ValueError, match="format 99, from a newer rstylemodels"):
        r.load_model(path)
    np.savez(other := io.BytesIO(), x=np.ones(3))
    for content in (b"", pickle.dumps(model), other.getvalue()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"not a file from save_model\(\)"):
            r.load_model(path)


OBJECTS = npy(np.array([None], dtype=object))
HOLLOW = npy(np.ones(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "pathlib.Path"}, "holds a 'pathlib.Path', which this version"),
        ({"kind": "save_model"}, "holds a 'save_model'"),
        ({"extra": {"function": "save_model"}}, "holds a 'save_model'"),
        ({"extra": {"record": 0}}, "altered"),
        ({"fit": {"map": {}}}, "altered"),
        ({"extra": {"array": digest(OBJECTS)}}, "not the plain numbers"),
        ({"extra": {"array": digest(HOLLOW)}}, "not the plain numbers"),
        ({"extra": {"slice": {"range": [0, 10**13, 1]}}}, "GB of memory"),
        ({"extra": {"levels": [{"range": [0, 10**13, 1]}]}}, "GB of memory"),
    ],
)
def test_a_file_can_name_only_our_data(path, d, change, message):
    def apply(schema):
        schema["map"] |= change

    r.save_model(r.lm("y ~ x", d), path)
    edit(path, apply, [OBJECTS, HOLLOW])
    with pytest.raises(ValueError, match=message):
        r.load_model(path)


@pytest.mark.parametrize(("field", "value"), [("child", 0), ("child", 10**6), ("feature", 9)])
def test_a_tree_that_points_outside_itself_is_refused(path, d, field, value):
    model = r.randomForest("y ~ x + z", d, ntree=2)
    model.trees.nodes[field][0] = value
    r.save_model(model, path)
    with pytest.raises(ValueError, match="points outside itself"):
        r.load_model(path)
