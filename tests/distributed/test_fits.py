"""Fits to a Dask frame, against the same fits in memory."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import rstylemodels as r

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module")
def whole():
    """With missing values, a level in one partition, one class in another, and zero weights."""
    rng, count = np.random.default_rng(4), 900
    d = pd.DataFrame({"x": rng.uniform(1, 6, count), "z": np.sort(rng.normal(size=count))})
    d["g"] = np.where(
        (d.index > 850) & (d.index % 3 == 0), "Rare", rng.choice(["b", "a", "c"], count)
    )
    d["k"], d["w"] = rng.integers(8, 12, count) + (d.index > 800), rng.integers(4, size=count)
    d["y"] = np.sin(d["x"]) + d["z"] + (d["g"] == "a") + rng.normal(size=count)
    d["count"] = rng.negative_binomial(5, 5 / (5 + np.exp(d["y"] / 3)))
    d["won"] = np.where((d["y"] > 0.5) & (d.index >= 50), "yes", "no")
    d.loc[::37, "x"], d.loc[5::101, "g"], d.loc[300:329, "y"] = np.nan, None, np.nan
    return d


@pytest.fixture(scope="module")
def parts(whole):
    """Two of the partitions are empty, one has a single row, and in one no row is complete."""
    edges = [0, 0, 50, 300, 330, 330, 331, 600, 900]
    return dd.from_map(lambda a, b: whole.iloc[a:b], edges[:-1], edges[1:], meta=whole.iloc[:0])


def assert_same_summary(found, expected):
    lines = [str(model.summary()).splitlines() for model in (found, expected)]
    if isinstance(expected.summary().__dict__.get("residuals"), pd.Series):
        at = next(i for i, line in enumerate(lines[0]) if "approximate" in line)
        lines = [own[:at] + own[at + 3 :] for own in lines]
    assert lines[0] == lines[1]
    assert str(found) == str(expected)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * g + z + I(2 * z)", {}),
        ("y ~ . - won - count", {"weights": "w", "subset": "z > mean(z) - 1", "offset": "z / 2"}),
        ("y ~ poly(z - sd(z), 4) + scale(x) + factor(k) + cut(z, 3)", {}),
        ("y ~ 0 + relevel(factor(g), 'c') + ns(z, knots = 0) + scale(k, center = FALSE)", {}),
    ],
)
def test_lm(whole, parts, formula, options):
    found, expected = (r.lm(formula, data, **options) for data in (parts, whole))
    assert_frame_equal(
        found.summary().coefficients, expected.summary().coefficients, rtol=1e-8, atol=1e-12
    )
    assert_same_summary(found, expected)
    assert_allclose(
        found.summary().residuals,
        expected.summary().residuals.quantile(np.arange(5) / 4),
        atol=0.02,
    )
    assert str(r.anova(found)) == str(r.anova(expected))
    assert r.BIC(found) == pytest.approx(r.BIC(expected), rel=1e-10)


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("won ~ x + g + z", r.binomial, {}),
        ("cbind(count, k) ~ x + g", r.binomial("probit"), {"weights": "w"}),
        ("count ~ x + g + offset(log(k))", r.quasipoisson, {}),
        ("exp(y) ~ x + z", r.Gamma("log"), {"weights": "w"}),
    ],
)
def test_glm(whole, parts, formula, family, options):
    found, expected = (r.glm(formula, family, data, **options) for data in (parts, whole))
    assert_frame_equal(
        found.summary().coefficients, expected.summary().coefficients, rtol=1e-8, atol=1e-12
    )
    assert_same_summary(found, expected)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ te(x, z) + s(factor(round(10 * z)), bs = 're')", {"chunk_size": 200, "weights": "w"}),
        ("won ~ s(x) + g + s(z, bs = 'cr')", {"family": r.binomial, "chunk_size": 200}),
    ],
)
def test_bam(whole, parts, formula, options):
    found, expected = (r.bam(formula, data=data, **options) for data in (parts, whole))
    assert_allclose(found.coef(), expected.coef(), atol=1e-6)
    assert_allclose(np.diag(found.vcov()), np.diag(expected.vcov()), rtol=1e-4, atol=1e-9)
    assert_same_summary(found, expected)
    assert r.AIC(found) == pytest.approx(r.AIC(expected))
    assert str(r.anova(found)) == str(r.anova(expected))
    with pytest.raises(ValueError, match="Dask frame"):
        r.concurvity(found)
    assert len(np.ravel(r.plot(found, n2=5))) == len(expected.layout.smooths)


def test_bam_estimates_a_family_s_parameter(whole, parts):
    with dask.config.set(scheduler="synchronous"):  # it takes some forty passes
        found, expected = (r.bam("count ~ s(x, by = g, k = 4)", r.nb, d) for d in (parts, whole))
    assert_same_summary(found, expected)


@pytest.mark.parametrize(
    "fit",
    [
        lambda d: r.lm("y ~ x + g", d, weights="w * (g != 'b')"),
        lambda d: r.bam("y ~ x + s(g, bs = 're')", data=d, weights="w * (g != 'b')"),
        lambda d: r.bam("cbind(count * (g != 'b'), k * (g != 'b')) ~ x + g", r.binomial, d),
    ],
    ids=["lm", "zero weights", "no trials"],
)
def test_a_level_without_weight_is_treated_as_in_memory(whole, parts, fit):
    with dask.config.set(scheduler="synchronous"):
        found, expected = fit(parts), fit(whole)
        assert type(found) is type(expected)
        assert_series_equal(found.coef(), expected.coef(), atol=1e-6)
        assert_allclose(found.fitted().compute(), expected.fitted(), atol=1e-5)


def test_a_transformed_response_has_its_jacobian(whole, parts):
    found, expected = (r.lm("log(k) ~ x", d).response_transform() for d in (parts, whole))
    assert found == ("k", pytest.approx(expected[1]))


def test_what_needs_every_row_is_lazy_or_refused(whole, parts):
    found, expected = (
        r.glm("count ~ x + g", r.poisson, d, na_action="na.exclude") for d in (parts, whole)
    )
    for result in (
        r.fitted,
        r.residuals,
        lambda m: r.residuals(m, "pearson"),
        lambda m: m.linear_predictors,
        lambda m: m.predict(type="response"),
    ):
        assert_series_equal(result(found).compute(), result(expected), check_index_type=False)
    for needs_rows in (
        r.hatvalues,
        r.drop1,
        r.confint,
        r.plot,
        r.simulate,
        r.model_matrix,
        r.model_frame,
        r.augment,
        r.anova,
    ):
        with pytest.raises(ValueError, match="Dask frame"):
            needs_rows(found)
    larger = [r.update(model, ". ~ . + z") for model in (found, expected)]
    assert str(r.anova(found, larger[0])) == str(r.anova(expected, larger[1]))


def test_only_a_whole_file_keeps_the_sample_that_bam_draws(parts, tmp_path):
    model = r.bam("y ~ s(x) + log(k)", parts, chunk_size=100)
    r.save_model(model, tmp_path / "whole.zip")
    r.save_model(model, tmp_path / "lean.zip", keep_data=False)
    loaded = r.load_model(tmp_path / "whole.zip").curves(all_terms=True)
    for label, curve in model.curves(all_terms=True).items():
        assert_allclose(loaded[label].fit, curve.fit)
    with pytest.raises(ValueError, match="training rows"):
        r.load_model(tmp_path / "lean.zip").curves()


def test_it_is_saved_without_its_frame(whole, parts, tmp_path):
    model = r.bam("y ~ s(x) + g", parts, chunk_size=100)
    r.save_model(model, tmp_path / "whole.zip")
    r.save_model(model, tmp_path / "lean.zip", keep_data=False)
    r.report(model, tmp_path / "page.html", whole)
    assert "can&#x27;t draw all its plots" in (tmp_path / "page.html").read_text(encoding="utf-8")
    for copy in (pickle.loads(pickle.dumps(model)), *map(r.load_model, tmp_path.glob("*.zip"))):
        assert str(copy.summary()) == str(model.summary())
        assert_series_equal(copy.predict(whole), model.predict(whole))
        assert_frame_equal(r.glance(copy), r.glance(model))
        with pytest.raises(ValueError, match="doesn't keep its Dask frame"):
            copy.fitted()


@pytest.mark.parametrize(
    "fit",
    [r.lm, r.gam, r.rpart, r.bagging, r.randomForest, r.svm, r.gbm, r.xgboost, r.cv_glmnet],
    ids=lambda fit: fit.__name__,
)
def test_every_model_predicts_lazily(whole, parts, fit):
    if fit is r.xgboost:
        pytest.importorskip("xgboost")
    options = {
        r.gbm: {"distribution": "gaussian"},
        r.randomForest: {"ntree": 5},
        r.xgboost: {"nthread": 1},
    }
    model = fit("y ~ x + z + g", data=whole.dropna(), **options.get(fit, {}))
    lazy = r.predict(model, parts)
    assert isinstance(lazy, dd.Series)
    assert_series_equal(lazy.compute(), model.predict(whole), check_index_type=False)


def test_classes_and_standard_errors_are_lazy_too(whole, parts):
    tree, line = r.rpart("won ~ x + z", whole), r.lm("y ~ x + g", whole)
    classes = tree.predict(newdata=parts, type="class")
    assert_series_equal(
        classes.compute(), tree.predict(whole, type="class"), check_index_type=False
    )
    assert_allclose(
        line.predict(parts, se_fit=True).se_fit.compute(), line.predict(whole, True).se_fit
    )


def test_a_killed_worker_changes_nothing(whole, parts, tmp_path):
    def die_on_a_later_pass(data):
        if len(data) and data.index[0] == 600:
            with open(tmp_path / "visits", "a") as log:
                log.write(".")
            if (tmp_path / "visits").stat().st_size == 3:
                os._exit(1)
        return data

    fragile = parts.map_partitions(die_on_a_later_pass, meta=parts._meta)
    found, expected = (r.glm("won ~ x + g", r.binomial, data) for data in (fragile, parts))
    assert (tmp_path / "visits").stat().st_size > 3
    assert found.summary().coefficients.equals(expected.summary().coefficients)


def test_parquet_with_other_categories_in_each_file(whole, tmp_path):
    for i, rows in enumerate((whole[:400], whole[400:])):
        rows.astype({"g": "category"}).to_parquet(tmp_path / f"{i}.parquet")
    data = dd.read_parquet(tmp_path)
    expected = r.lm("y ~ x + g", whole.astype({"g": "category"})).coef()
    assert_series_equal(r.lm("y ~ x + g", data).coef(), expected)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(z > median(z))", r"median\(z\) can't be learned"),
        ("y ~ ns(z, 4)", "knots = c"),
        ("y ~ I(k %in% w)", "%in% w can't be learned"),
        ("y ~ centre(z)", "depends on the other rows"),
        ("y ~ log(w)", r"in partition \d: log\(w\) is infinite"),
        ("y ~ X", "Did you mean 'x'"),
        ("y ~ I(x - mean(x))", "na.rm"),
        ("I(y + NA) ~ x", "no usable rows"),
    ],
)
def test_what_can_t_be_done_is_named(parts, formula, message):
    with pytest.raises(ValueError, match=message):
        r.lm(formula, parts, env={"centre": lambda v: v - v.mean()})


def test_every_function_that_learns_is_provided_for():
    from rstylemodels._formula.functions import FUNCTIONS, numeric

    only_warn = {*numeric._MATHEMATICS, "log", "cbind"}
    learning = {name for name, function in FUNCTIONS.items() if function.takes_site} - only_warn
    assert all(FUNCTIONS[name].merge for name in learning)


def test_warnings_come_back_once(parts):
    with pytest.warns(r.ModelWarning, match="NaN") as warned:
        r.glm("count ~ sqrt(z)", r.poisson, parts)
    assert len(warned) == 1
    with pytest.warns(r.ModelWarning, match="separation by z"):
        assert not r.glm("z > 0 ~ z + x", r.binomial, parts).converged


def test_nothing_collects_a_dask_frame_silently(whole, parts):
    for call in (
        lambda: r.gam("y ~ s(x)", parts),
        lambda: r.rpart("y ~ x", parts),
        lambda: r.svm(parts[["x"]], whole["y"]),
        lambda: r.randomForest(whole[["z"]], parts["k"]),
        lambda: r.lm("y ~ x", whole, weights=parts["w"]),
        lambda: r.lm("y ~ x", parts, weights=whole["w"]),
        lambda: r.model_matrix("~ x", parts),
    ):
        with pytest.raises(TypeError, match="Dask"):
            call()
