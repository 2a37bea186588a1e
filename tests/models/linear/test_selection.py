"""A model from `step` is chosen again on whatever rows it is refitted to."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r

FOLDS = np.arange(60) % 3
SEARCHES = {
    "backward": lambda d: r.step(r.lm("y ~ .", d), trace=0),
    "forward": lambda d: r.step(
        r.lm("y ~ 1", d), "~ a * b + c + e + g", direction="forward", trace=0
    ),
    "bounded": lambda d: r.step(r.lm("y ~ .", d), {"lower": "~ e"}, k=1, steps=3, trace=0),
    "twice": lambda d: r.step(
        r.step(r.lm("y ~ a + b + c", d), trace=0), "~ . + e + f + g", trace=0
    ),
    "glm": lambda d: r.stepAIC(r.glm("y > 0 ~ .", r.binomial, d), trace=0),
    "coded": lambda d: r.step(
        r.lm("y ~ g + cube(a) + b + c", d, contrasts={"g": "contr.sum"}, env={"cube": cube}),
        trace=0,
    ),
}


def cube(values):
    return values**3


@pytest.fixture
def d():
    values = np.random.default_rng(3).normal(size=(60, 7))
    return pd.DataFrame(values, columns=list("yabcefh")).assign(g=list("ppqqr") * 12)


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_refit_repeats_the_search(search, d, tmp_path, capsys):
    model = search(d)
    r.save_model(model, tmp_path / "model.zip")
    copies = (
        pickle.loads(pickle.dumps(model)),
        r.load_model(tmp_path / "model.zip", env={"cube": cube}),
    )
    formulas = set()
    for fold in range(3):
        rows = np.flatnonzero(fold != FOLDS)
        expected = search(d.iloc[rows])
        formulas.add(r.formula(expected))
        for each in (model, *copies):
            pd.testing.assert_series_equal(each.refit_on(None, rows).coef(), expected.coef())
    assert formulas != {r.formula(model)}
    assert r.formula(r.update(model, data=d[:40])) == r.formula(model)
    assert not capsys.readouterr().out


def test_cross_validation_repeats_the_search(d):
    search = SEARCHES["backward"]
    found = r.cross_validate(search(d), folds=FOLDS).predictions["predicted"]
    for fold in range(3):
        assert_allclose(found[fold == FOLDS], search(d[fold != FOLDS]).predict(d[fold == FOLDS]))


def test_cv_glm_repeats_the_search(d):
    search, d = SEARCHES["backward"], d[:20]
    errors = [d.y[i] - search(d.drop(i)).predict(d.loc[[i]])[i] for i in d.index]
    for model in (search(d), search(d.assign(y=-d.y))):
        assert_allclose(r.cv_glm(d, model).delta[0], np.mean(np.square(errors)))


def test_a_candidate_with_one_level_in_the_fold(d):
    d["g"] = ["rare"] + ["usual"] * 59
    search, rows = SEARCHES["backward"], np.arange(1, 50)
    expected = search(d.iloc[rows].drop(columns="g"))
    assert r.formula(search(d).refit_on(None, rows)) == r.formula(expected)


@pytest.mark.parametrize("fit", [r.lm, r.glm])
def test_the_summaries_that_a_search_kept_are_saved(fit, tmp_path):
    first = fit("mpg ~ wt + qsec + disp", data=r.data("mtcars"))
    chosen = r.step(first, trace=0, keep=lambda model, aic: r.summary(model))
    r.save_model(chosen, tmp_path / "model.zip")
    assert str(r.load_model(tmp_path / "model.zip").keep) == str(chosen.keep)


def test_the_models_that_a_search_kept_are_saved_only_with_the_rows(tmp_path):
    first = r.lm("mpg ~ wt + qsec + disp", r.data("mtcars"))
    chosen = r.step(first, trace=0, keep=lambda model, aic: {"model": model, "aic": aic})
    r.save_model(chosen, tmp_path / "whole.zip")
    r.save_model(chosen, tmp_path / "lean.zip", keep_data=False)
    assert str(r.load_model(tmp_path / "whole.zip").keep) == str(chosen.keep)
    assert r.load_model(tmp_path / "lean.zip").keep is None
