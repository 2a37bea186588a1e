import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import rstylemodels as r

# Each family: its function, what makes it classify, and an argument to vary.
FAMILIES = {
    "lm": (r.lm, None, {"formula": [". ~ x", ". ~ x + z"]}),
    "glm": (r.glm, {"family": "binomial"}, {"formula": [". ~ x", ". ~ x + z"]}),
    "gam": (r.gam, {"family": "binomial"}, {"formula": [". ~ s(x, k = 3)", ". ~ s(z, k = 4)"]}),
    "glmnet": (partial(r.glmnet, lambda_=0.01), {"family": "binomial"}, {"lambda_": [0.2, 0.01]}),
    "cv_glmnet": (
        partial(r.cv_glmnet, nfolds=3),
        {"family": "binomial"},
        {"lambda_": [[9, 8], [0.1, 0.01]]},
    ),
    "rpart": (r.rpart, {"method": "class"}, {"minsplit": [2, 40]}),
    "bagging": (partial(r.bagging, nbagg=5), {}, {"nbagg": [1, 4]}),
    "randomForest": (partial(r.randomForest, ntree=15), {}, {"nodesize": [1, 20]}),
    "gbm": (partial(r.gbm, n_trees=30, n_minobsinnode=3), {}, {"shrinkage": [0.01, 0.2]}),
    "xgboost": (partial(r.xgboost, nrounds=5, nthread=1), {}, {"max_depth": [1, 3]}),
    "svm": (r.svm, {}, {"cost": [0.1, 10]}),
}
CASES = [(n, k) for n in FAMILIES for k in ("y", "high") if (n, k) != ("lm", "high")]


@pytest.fixture
def d(d):
    noisy = d["z"] + np.random.default_rng(1).normal(0, 0.7, len(d))
    return d.assign(y=noisy, high=np.where(noisy > 0, "yes", "no"))


@pytest.mark.parametrize(("family", "response"), CASES)
def test_every_family_goes_through_every_function(d, family, response):
    function, to_classify, varied = FAMILIES[family]
    is_class, (train, test) = response == "high", (d[:110], d[110:])
    r.set_seed(1)
    model = function(f"{response} ~ x + z", data=train, **(to_classify if is_class else {}))
    score, floor = ("auc", 0.7) if is_class else ("r_squared", 0.2)

    assert r.model_performance(model, test)[score].item() > floor
    assert r.compare_models({"a": model, "b": model}, test)[score].nunique() == 1
    validated = r.cross_validate(model, d, k=3)
    assert validated.mean[score] > floor and validated.predictions.index.equals(d.index)
    assert r.learning_curve(model, d, [0.6, 1], k=2).notna().all(axis=None)
    assert r.validation_curve(model, k=2, **varied)["train"].nunique() == 2
    assert r.permutation_importance(model, test).index[0] == "z"
    dependence = r.partial_dependence(model, test, "z", grid=4).iloc[:, -1]
    assert dependence.iloc[-1] > dependence.iloc[0]
    if not is_class:
        assert len(r.plot_predictions(model, test).lines[0].get_xdata()) == 40
        return
    assert r.roc(model, test).auc == pytest.approx(r.model_performance(model, test)["auc"].item())
    assert r.confusionMatrix(model.predict_response(test), test["high"]).overall["Accuracy"] > 0.6
    ax = r.plot_boundary(model, test, grid=10)
    assert len(np.unique(ax.images[0].get_array())) == 2
    assert r.plot_precision_recall(model, test, ax=ax) is ax
    assert family == "svm" or r.plot_calibration(model, test, ax=ax) is ax


@pytest.mark.parametrize("family", FAMILIES)
def test_no_model_has_seen_its_held_out_rows(d, family):
    """Whatever a fold's other rows hold, in the inputs or the response, its first row's prediction stands."""
    formula = (
        "y ~ s(z, k = 4) + scale(x)"
        if family == "gam"
        else "y ~ I(z - mean(z)) + scale(x) + cut(x, 3)"
    )
    folds = np.arange(150) % 3
    spoilt = d.copy()
    spoilt.loc[folds == 0, "y"] = 1e3
    spoilt.loc[(folds == 0) & (np.arange(150) > 0), ["x", "z"]] *= 1.7

    def first(rows):
        r.set_seed(1)
        return r.cross_validate(FAMILIES[family][0](formula, data=rows), folds=folds).predictions

    assert first(spoilt)["predicted"].iloc[0] == first(d)["predicted"].iloc[0]
    assert first(spoilt)["predicted"].iloc[1] != first(d)["predicted"].iloc[1]


def test_leave_one_out_is_the_press_statistic(d):
    model = r.lm("y ~ x + z", d[:30], weights=d["w"][:30])
    found = r.cross_validate(model, k=30)
    errors = model.resid() / (1 - r.hatvalues(model))
    assert_allclose(found.predictions["truth"] - found.predictions["predicted"], errors)
    assert_allclose(found.pooled["rmse"], np.sqrt(np.mean(errors**2)))
    assert_allclose([found.mean["mae"], found.se["mae"]], [errors.abs().mean(), errors.abs().sem()])


def test_folds_are_stratified_grouped_or_repeated(d):
    model = r.rpart("g ~ x + y", d)
    table = r.cross_validate(model, k=5).predictions
    assert np.ptp(pd.crosstab(table["fold"], table["truth"]), axis=0).max() <= 1
    assert_allclose(table.filter(like="prob.").sum(axis=1), 1)
    grouped = r.cross_validate(model, k=4, group="count").predictions
    assert grouped.groupby(d["count"])["fold"].nunique().max() == 1
    twice = r.cross_validate(model, k=3, repeats=2)
    assert len(twice.scores) == 6 and len(twice.predictions) == 300
    assert not np.array_equal(twice.predictions["fold"][:150], twice.predictions["fold"][150:])
    assert list(r.cross_validate(model, folds="high").scores.index) == ["no", "yes"]


def test_a_seed_fixes_the_result_on_any_number_of_threads(d):
    model, found = r.randomForest("y ~ x + z", d, ntree=5), []
    for threads in (1, 3):
        old = r.options(threads=threads)
        r.set_seed(4)
        found.append(
            (
                r.cross_validate(model, k=4).scores,
                r.learning_curve(model, k=2),
                r.permutation_importance(model, d),
            )
        )
        r.options(**old)
    for first, second in zip(*found, strict=True):
        assert_array_equal(first, second)


@pytest.mark.parametrize("formula", ["y ~ z + rare", "y ~ z * rare", "y ~ z:rare - 1", "y ~ ."])
@pytest.mark.parametrize("common", [["a"], ["a", "b"]])
def test_a_rare_level_is_reported(d, formula, common):
    rows = d[["y", "z"]].assign(rare=["once", *np.resize(common, 149)])
    found = r.cross_validate(r.lm(formula, rows, contrasts={"rare": "contr.sum"}), k=3)
    assert found.unscored == 1 and "1 held-out row went unscored" in str(found)
    assert found.predictions["predicted"].isna().tolist() == [True] + [False] * 149
    assert found.mean["r_squared"] > 0.3


def test_one_seed_gives_every_model_the_same_folds(d):
    folds = []
    for model in (r.lm("y ~ z", d[:50]), r.rpart("y ~ z", d[:50]), r.rpart("y ~ z", d)):
        r.set_seed(2)
        folds.append(r.cross_validate(model, d, k=3).predictions["fold"].tolist())
    assert folds[0] == folds[1] == folds[2]


def test_a_rare_class_counts_as_a_mistake(d):
    found = r.cross_validate(r.rpart("g ~ x", d.assign(g=["dog", *d["g"][1:]])), k=3)
    assert found.unscored == 0 and found.predictions["prob.dog"].iloc[0] == 0


def test_only_the_rows_of_the_fit_are_held_out(d):
    d.loc["r0", "z"] = np.nan
    used = d.index[d["z"].notna() & (d["x"] > 2) & (d["w"] > 1)]
    model = r.glm("count ~ z", "poisson", d, weights="w - 1", subset="x > 2", offset=np.log(d["x"]))
    found = r.cross_validate(model, d, folds=np.arange(150) % 3)
    assert found.predictions.index.equals(used)
    spelt = r.glm("count ~ z + offset(log(x))", "poisson", d.loc[used], weights="w - 1")
    assert_allclose(r.cross_validate(spelt, folds=found.predictions["fold"]).scores, found.scores)


def test_a_pruned_tree_is_validated_pruned(d):
    folds = np.arange(150) % 3
    pruned, grown = r.prune(r.rpart("y ~ x + z", d, cp=0), cp=0.1), r.rpart("y ~ x + z", d, cp=0.1)
    assert_allclose(*(r.cross_validate(m, folds=folds).scores for m in (pruned, grown)))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("family", ["glmnet", "svm", "xgboost"])
def test_models_fitted_to_matrices(d, family, form):
    function, to_classify, _ = FAMILIES[family]
    x, y = form(d[["x", "z"]].to_numpy()), d["high"].to_numpy()
    model = function(x=x, y=y, **to_classify)
    assert r.model_performance(model, x, y)["auc"].item() > 0.8
    assert r.cross_validate(model, k=3).mean["auc"] > 0.7
    second = r.permutation_importance(model, x, truth=y, metric="auc").index[0]
    assert r.partial_dependence(model, second, grid=2).iloc[:, -1].diff().iloc[1] > 0.5


def test_curves_show_overfitting(d):
    model = r.lm("y ~ poly(z, degree)", d[:40], env={"degree": 1})
    r.set_seed(1)
    curve = r.validation_curve(model, k=4, degree=[1, 4, 9])
    assert curve["train"].is_monotonic_decreasing and curve.best == 1
    r.set_seed(1)
    assert_allclose(curve.loc[1, "validation"], r.cross_validate(model, k=4).mean["rmse"])
    with pytest.warns(r.ModelWarning, match="fits to 3 rows or fewer failed"):
        growth = r.learning_curve(model.update(env={"degree": 5}), d, [3, 10, 100], k=3)
    gaps = growth["validation"] - growth["train"]
    assert np.isnan(gaps[3]) and gaps[10] > gaps[100]


def test_partial_dependence_of_a_linear_model_is_its_line(d):
    model = r.lm("y ~ log(x) + z * g + factor(w)", d)
    found = r.partial_dependence(model, d, ["z", "g"], {"z": [0, 1]})
    expected = [
        model.predict(d.assign(z=z, g=g)).mean()
        for z, g in zip(found["z"], found["g"], strict=True)
    ]
    assert len(found) == 6
    assert_allclose(found["predicted"], expected)
    assert r.partial_dependence(model, "w")["w"].tolist() == [1, 2, 3]


def test_shuffling_an_input_of_a_linear_model_adds_twice_its_variance():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(4000, 3)), columns=["a", "b", "c"]).eval("y = 3 * a + b")
    found = r.permutation_importance(r.lm("y ~ .", rows), rows)
    assert_allclose(found["importance"], np.sqrt(2) * np.array([3, 1, 0]), atol=0.1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m, d: r.cross_validate(r.lm, d), TypeError, "needs a fitted model"),
        (lambda m, d: r.cross_validate(m, k=1), ValueError, "k must be at least 2"),
        (lambda m, d: r.cross_validate(m, k=4, group="g"), ValueError, "groups, which is 3"),
        (lambda m, d: r.cross_validate(m, folds="g", k=3), TypeError, "leave out k"),
        (lambda m, d: r.cross_validate(m, folds="g"), ValueError, "no held-out row"),
        (lambda m, d: r.cross_validate(m, strata=[None] * 150), ValueError, "missing in 150"),
        (lambda m, d: r.cross_validate(m, positive="a"), ValueError, "predicts classes"),
        (lambda m, d: r.learning_curve(m, sizes=[500]), ValueError, "from 2 to 135"),
        (lambda m, d: r.learning_curve(m, metric="auc"), ValueError, "metric must be"),
        (lambda m, d: r.validation_curve(m), TypeError, "varies one argument"),
        (lambda m, d: r.validation_curve(m, weigths=["w"]), TypeError, "mean 'weights'"),
        (
            lambda m, d: r.validation_curve(m, formula=["x ~ z", "y ~ z"]),
            ValueError,
            "different responses",
        ),
        (lambda m, d: r.partial_dependence(m, d, "Z"), ValueError, "mean 'z'"),
        (lambda m, d: r.compare_models([m], d), TypeError, "dict of models"),
        (lambda m, d: r.plot_boundary(m, d), ValueError, "draws classifiers"),
    ],
)
def test_bad_arguments_are_named(d, call, error, message):
    with pytest.raises(error, match=message):
        call(r.lm("y ~ z + g", d), d)


def test_every_tool_repeats_the_selection_of_step():
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 9)), columns=["y", *"abcdefgh"])
    folds = np.arange(60) % 3

    def select(rows):
        return r.step(r.lm("y ~ .", rows), trace=0)

    parts = [(noise[folds != k], noise[folds == k]) for k in range(3)]
    expected = np.mean([r.rmse(new["y"], r.predict(select(old), new)) for old, new in parts])
    model = select(noise)
    found = [
        r.cross_validate(model, folds=folds).mean["rmse"],
        r.cross_validate(select(noise[:50]), noise, folds=folds).mean["rmse"],
        r.learning_curve(model, sizes=[1], folds=folds)["validation"].iloc[0],
        r.validation_curve(model, singular_ok=[True], folds=folds)["validation"].iloc[0],
    ]
    assert_allclose(found, expected)


def test_a_forest_sends_no_trees_to_the_workers(d):
    sizes = []

    class Measuring(ThreadPoolExecutor):
        def map(self, function, *chunks):
            sizes.append(len(pickle.dumps(function)))
            return super().map(function, *chunks)

    with Measuring(1) as executor:
        for ntree in (2, 100):
            r.cross_validate(r.randomForest("y ~ x + z", d, ntree=ntree), k=2, executor=executor)
    assert sizes[1] < 1.1 * sizes[0]
