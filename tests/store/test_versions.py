"""A model saved by a released version opens whole in every later one."""

import dataclasses
import importlib
import pkgutil

import pytest
from freeze import VERSIONS, answers, layout, read
from specimens import EVERYTHING, ON_DASK, SPECIMENS, fitted, rows

import rstylemodels as r
from rstylemodels._core.model import Model
from rstylemodels._formula.frame import PartFrame
from rstylemodels._store import types

FILES = sorted(VERSIONS.glob("*/*.zip"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_an_old_file_predicts_and_prints_as_it_did(path):
    record = read(path.with_name("answers.json"))
    then, now = (
        record["models"][path.name.partition(".")[0]],
        answers(r.load_model(path), record["new"]),
    )
    for ours, stored in zip(now.pop("predictions"), then.pop("predictions"), strict=True):
        assert ours == (stored if isinstance(stored[0], str) else pytest.approx(stored, rel=1e-9))
    assert now == then


def test_a_saved_class_only_gains_fields_that_have_defaults():
    frozen = read(VERSIONS / str(types.VERSION) / "answers.json")
    for name, fields in frozen["layout"].items():
        optional = types.defaults(types.class_named(name))
        assert set(layout()[name]) == {*fields, *optional}, name
    assert EVERYTHING.keys() <= frozen["models"].keys(), "run tests/store/freeze.py"
    assert sorted(types.MIGRATIONS) == list(range(1, types.VERSION))
    assert {int(path.parent.name) for path in FILES} == set(range(1, types.VERSION + 1))


def package_classes():
    pytest.importorskip("distributed")
    modules = pkgutil.walk_packages(r.__path__, "rstylemodels.")
    found = (item for m in modules for item in vars(importlib.import_module(m.name)).values())
    return {k for k in found if isinstance(k, type) and k.__module__.startswith("rstylemodels.")}


def test_every_model_family_link_and_basis_can_be_saved():
    """A class that shares a base with a saved one can take its place in a model."""
    saved = set(map(types.class_named, types.PLACES))
    bases = {base for kind in saved for base in kind.__mro__ if dataclasses.is_dataclass(base)}
    leaves = [k for k in package_classes() if not k.__subclasses__()]
    variants = {k for k in leaves if issubclass(k, tuple(bases))}
    variants |= {
        k
        for k in leaves
        if dataclasses.is_dataclass(k) and "_smooths" in k.__module__ and hasattr(k, "evaluate")
    }
    variants.remove(PartFrame)  # it lives only on a worker
    assert not variants - saved, "list them in _store/types.py"
    assert all(issubclass(k, tuple) or k.__dataclass_params__.frozen for k in saved)
    specimens = {type(fitted(name, rows(41, seed=1))) for name in SPECIMENS | ON_DASK}
    assert {kind for kind in saved if issubclass(kind, Model)} == specimens
    assert set(r.__all__) >= types.FUNCTIONS


def test_a_migration_rewrites_old_records(monkeypatch):
    def rename(name, fields):
        return name, fields | ({"iter": -fields["iter"]} if name == "GLM" else {})

    present = r.load_model(path := VERSIONS / str(types.VERSION) / "glm.zip")
    monkeypatch.setitem(types.MIGRATIONS, types.VERSION, rename)
    monkeypatch.setattr(types, "VERSION", types.VERSION + 1)
    assert r.load_model(path).iter == -present.iter
