"""A file holds nothing of the rows that `subset` left out."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r

FITS = {
    "lm": lambda **given: r.lm("y ~ scale(x) + poly(z, 2) + factor(g)", **given),
    "step": lambda **given: r.step(r.lm("y ~ scale(x) + z + g", **given), trace=0),
    "glm": lambda **given: r.glm("y > 0 ~ I(x - mean(x)) + g", r.binomial, **given),
    "gam": lambda **given: r.gam("y ~ s(x, k=4) + ns(z, 2)", **given),
    "rpart": lambda **given: r.rpart("y ~ x + z + g", **given, xval=0),
    "gbm": lambda **given: r.gbm("y ~ x + g", "gaussian", **given, bag_fraction=1, n_trees=3),
    "svm": lambda **given: r.svm("y ~ scale(x) + g", **given),
}


@pytest.fixture
def people():
    rng = np.random.default_rng(1)
    d = pd.DataFrame(rng.normal(size=(60, 3)), columns=["x", "y", "z"])
    d["g"] = ["a", "b"] * 20 + [f"secret-{i}" for i in range(20)]
    d["consent"] = pd.array([True] * 40 + [False] * 15 + [None] * 5)
    return d.set_axis([f"person-{i:03}" for i in range(60)]).sample(frac=1, random_state=1)


def saved(model, folder):
    r.save_model(model, folder / "model.zip")
    with zipfile.ZipFile(folder / "model.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    return r.load_model(folder / "model.zip"), content


@pytest.mark.parametrize("form", ["expression", "mask", "labels"])
@pytest.mark.parametrize("name", FITS)
def test_the_file_lacks_them_and_the_model_refits(name, form, people, tmp_path):
    agreed = people.consent.fillna(False)
    subsets = {"expression": "consent", "mask": people.consent, "labels": people.index[agreed]}
    model = FITS[name](data=people, subset=subsets[form])
    loaded, content = saved(model, tmp_path)
    left_out = people[~agreed]
    texts = [text.encode() for text in (*left_out.index, *left_out.g)]
    numbers = [number.tobytes() for number in left_out.y.to_numpy()]
    assert [value for value in texts + numbers if value in content] == []
    assert str(loaded) == str(model)
    refitted = r.update(r.update(loaded))
    assert_allclose(r.predict(refitted, people[agreed]), r.predict(model, people[agreed]))
    if name in ("lm", "glm", "gam"):
        assert_allclose(r.coef(refitted), r.coef(model))


def test_vectors_in_the_call_lose_them_too(people, tmp_path):
    weights = np.linspace(1, 2, 60) ** 0.5
    extra = np.linspace(3, 4, 60) ** 0.5
    model = r.lm("y ~ x + e", people, subset="consent", weights=weights, env={"e": extra})
    loaded, content = saved(model, tmp_path)
    left_out = ~people.consent.fillna(False).to_numpy(bool)
    assert not any(value.tobytes() in content for value in (*weights[left_out], *extra[left_out]))
    assert_allclose(r.coef(r.update(loaded)), r.coef(model))


@pytest.mark.parametrize(
    "change", [{"subset": None}, {"subset": "x > 0"}, {"formula": ". ~ . + scale(x^2)"}]
)
def test_an_update_that_needs_them_asks_for_the_data(change, people, tmp_path):
    model = r.lm("y ~ x", people, subset="consent")
    loaded, _ = saved(model, tmp_path)
    with pytest.raises(ValueError, match="subset left out.*data="):
        r.update(loaded, **change)
    expected = r.coef(r.update(model, **change))
    assert_allclose(r.coef(r.update(loaded, data=people, **change)), expected)


def test_a_subset_that_learns_picks_the_same_rows_again(people, tmp_path):
    model = r.lm("y ~ x", people, subset="z > mean(z)")
    loaded, _ = saved(model, tmp_path)
    assert_allclose(r.coef(r.update(loaded, ". ~ . + z")), r.coef(r.update(model, ". ~ . + z")))


def test_categories_that_only_they_had_stay_out(people, tmp_path):
    people["g"] = people["g"].astype("category")
    _, content = saved(r.lm("y ~ x + g", people, subset="consent"), tmp_path)
    assert b"secret" not in content
