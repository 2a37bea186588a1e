"""What the trees, glmnet and svm must all do with their settings and their results."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rstylemodels as r

LEARNERS = {
    "rpart": r.rpart,
    "bagging": partial(r.bagging, nbagg=5),
    "forest": partial(r.randomForest, ntree=12),
    "gbm": partial(r.gbm, n_trees=12),
    "glmnet": partial(r.glmnet, lambda_=0.01),
    "cv_glmnet": partial(r.cv_glmnet, nlambda=8, nfolds=3),
    "svm": r.svm,
}


def fit(name, formula, data, **options):
    r.set_seed(1)
    return LEARNERS[name](formula, data=data, **options)


def classifier(name, formula, data, class_count=2, **options):
    if "glmnet" in name:
        options["family"] = "binomial" if class_count == 2 else "multinomial"
    return fit(name, formula, data, **options)


def assert_same_predictions(first, second, data):
    assert first.predict_response(data).tolist() == second.predict_response(data).tolist()
    if (chances := first.class_probabilities(data)) is not None:
        assert_allclose(chances, second.class_probabilities(data)[chances.columns], atol=1e-12)


def test_a_first_row_of_zero_weight_does_not_shift_a_tree():
    data = pd.DataFrame({"x": range(6), "y": [100, 1, 2, 3, 4, 5], "w": [0, 1, 1, 1, 1, 1]})
    assert_allclose(r.rpart("y ~ x", data, weights="w").predict(data), 3)


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("rpart", "y ~ x + z + g", {}),
        ("rpart", "won ~ x + z + g", {}),
        ("rpart", "cbind(x, count) ~ z + g", {}),
        ("forest", "y ~ x + z + g", {}),
        ("forest", "g ~ x + y", {"cutoff": [0.5, 0.3, 0.2]}),
        ("gbm", "y ~ x + z + g", {"cv_folds": 3, "train_fraction": 0.9}),
        ("gbm", "y ~ x + z", {"distribution": "laplace"}),
        ("gbm", "count ~ z + offset(x / 9)", {"distribution": "poisson"}),
        ("gbm", "binary ~ x + z", {}),
        ("gbm", "g ~ x + y", {}),
        ("glmnet", "y ~ x + z + g", {}),
        ("cv_glmnet", "y ~ x + z + g", {}),
        ("cv_glmnet", "count ~ x + z", {"family": "poisson"}),
        ("cv_glmnet", "binary ~ x + z", {"family": "binomial"}),
        ("cv_glmnet", "g ~ x + y", {"family": "multinomial"}),
    ],
)
def test_rows_of_zero_weight_count_for_nothing(d, name, formula, options):
    d = d.assign(binary=1 * d["won"])
    wild = {"x": -1e9, "z": 1e9, "y": 1e200, "count": -5, "binary": 7, "g": "aardvark", "w": 0}
    idle = d[:3].assign(**wild).set_axis(["first", "middle", "last"])
    padded = pd.concat([idle[:1], d[:70], idle[1:2], d[70:], idle[2:]])
    model, expected = (fit(name, formula, rows, weights="w", **options) for rows in (padded, d))
    assert_same_predictions(model, expected, d)
    assert model.nobs() == expected.nobs()
    for component in ("cptable", "cv_error", "valid_error", "cvm", "mse", "err_rate"):
        if getattr(expected, component, None) is not None:
            assert_allclose(getattr(model, component), getattr(expected, component))


LOSS = pd.DataFrame([[0, 9, 1], [1, 0, 1], [4, 1, 0]], ["ant", "bee", "cow"], ["ant", "bee", "cow"])
SHARES = {"cow": 0.2, "ant": 0.7, "bee": 0.1}


@pytest.mark.parametrize("container", [dict, pd.Series])
@pytest.mark.parametrize(
    ("name", "formula", "argument", "labelled", "in_order"),
    [
        ("rpart", "y ~ x + z", "cost", {"z": 9, "x": 1}, [1, 9]),
        ("forest", "g ~ x + y", "classwt", SHARES, [0.7, 0.1, 0.2]),
        ("forest", "g ~ x + y", "cutoff", SHARES, [0.7, 0.1, 0.2]),
        ("forest", "won ~ x + y", "sampsize", {True: 5, False: 40}, [40, 5]),
        ("forest", "factor(w) ~ x + y", "sampsize", {3: 5, 1: 30, 2: 9}, [30, 9, 5]),
        ("gbm", "y ~ x + z", "var_monotone", {"z": 1, "x": -1}, [-1, 1]),
        ("gbm", "y ~ x + z", "var_monotone", {"z": -1}, [0, -1]),
        ("glmnet", "y ~ x + z", "penalty_factor", {"z": 9, "x": 0}, [0, 9]),
        ("glmnet", "y ~ x + z", "lower_limits", {"z": -9, "x": -0.1}, [-0.1, -9]),
        ("glmnet", "y ~ x + z", "upper_limits", {"z": 0.1}, [np.inf, 0.1]),
        ("glmnet", "y ~ x + z", "exclude", {"z": True, "x": False}, ["z"]),
        ("svm", "y ~ x + z", "scale", {"z": True, "x": False}, [False, True]),
    ],
)
def test_a_labelled_setting_goes_by_label(
    d, container, name, formula, argument, labelled, in_order
):
    first, second = (
        fit(name, formula, d, **{argument: v}) for v in (container(labelled), in_order)
    )
    assert_same_predictions(first, second, d)
    with pytest.raises(ValueError, match=f"{argument} names 'nobody'"):
        fit(name, formula, d, **{argument: container(labelled | {"nobody": True})})


def test_priors_losses_and_class_weights_go_by_label(d):
    labelled = {"prior": pd.Series(SHARES), "loss": LOSS.iloc[[2, 0, 1], [1, 2, 0]]}
    in_order = {"prior": [0.7, 0.1, 0.2], "loss": LOSS.to_numpy()}
    assert_same_predictions(
        *(fit("rpart", "g ~ x + y", d, parms=p) for p in (labelled, in_order)), d
    )
    machine = fit("svm", "g ~ x + y", d, class_weights=pd.Series({"cow": 1000, "ant": 1}))
    assert (machine.predict(d) == "cow").mean() > 0.8


def test_integer_names_of_columns_are_labels(d):
    x = d[["x", "z"]].set_axis([20, 10], axis=1)
    model = r.glmnet(x, d["y"], penalty_factor=pd.Series({10: 0, 20: 1}))
    assert model.predict(s=99, type="nonzero") == ["10"]


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(("response", "column"), [("won", "won"), ("factor(w)", "w"), ("g", "g")])
def test_classes_are_the_values_of_the_response(d, name, response, column):
    model = classifier(name, f"{response} ~ x + y", d, d[column].nunique())
    for classes in (model.predict(d, type="class"), model.predict(type="class").dropna()):
        assert classes.cat.categories.tolist() == sorted(set(d[column]))
        assert classes.cat.categories.dtype == d[column].dtype
        assert (classes == d.loc[classes.index, column]).any()


def test_a_forests_components_hold_the_values_of_the_response(d):
    forest = fit("forest", "factor(w) ~ x + y", d, xtest=d, ytest=d["w"])
    assert forest.y.tolist() == d["w"].tolist()
    each_tree = forest.predict(d, predict_all=True).individual[1]
    for classes in (forest.predicted.dropna(), forest.test.predicted, each_tree):
        assert set(classes) == {1, 2, 3}


@pytest.mark.parametrize("name", LEARNERS)
def test_an_identifier_as_the_response_is_refused(name):
    data = {"customer": [f"c{i}" for i in range(50_000)], "x": np.arange(50_000.0)}
    with pytest.raises(ValueError, match="customer has 50,000 classes in 50,000 rows"):
        classifier(name, "customer ~ x", data, 50_000)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("rpart", {"model": True, "x": True, "y": False}),
        ("bagging", {"keepX": False}),
        ("gbm", {"keep_data": False}),
        ("glmnet", {"type_gaussian": "naive", "type_logistic": "modified.Newton", "trace_it": 1}),
        ("cv_glmnet", {"type_gaussian": "covariance"}),
        ("svm", {"cachesize": 200, "shrinking": False}),
    ],
)
def test_settings_of_storage_and_speed_change_nothing(d, name, options):
    assert_same_predictions(fit(name, "y ~ x + z", d, **options), fit(name, "y ~ x + z", d), d)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("rpart", {"minsplit": 9, "minbucket": 4, "maxdepth": 3, "xval": 4, "maxcompete": 1}),
        ("bagging", {"nbagg": 3, "ns": 90}),
        ("forest", {"ntree": 9, "mtry": 2, "nodesize": 9, "maxnodes": 5, "sampsize": 50}),
        ("gbm", {"n_trees": 9, "interaction_depth": 2, "n_minobsinnode": 5, "cv_folds": 2}),
        ("cv_glmnet", {"nlambda": 9, "nfolds": 4, "dfmax": 2, "maxit": 9999}),
        ("svm", {"degree": 2, "cross": 3}),
    ],
)
def test_a_whole_number_may_be_a_float(d, name, counts):
    floats = {argument: float(count) for argument, count in counts.items()}
    assert_same_predictions(*(fit(name, "y ~ x + z", d, **given) for given in (floats, counts)), d)


KEEPING_ALL = {
    "forest": {"importance": True, "proximity": True, "keep_inbag": True},
    "gbm": {"cv_folds": 2},
    "cv_glmnet": {"keep": True},
    "svm": {"kernel": "linear", "cross": 2},
}


def numeric_components(model):
    found = {name: getattr(model, name) for name in dir(model) if not name.startswith("_")}
    tables = {n: v for n, v in found.items() if isinstance(v, pd.Series | pd.DataFrame)}
    return {n: v for n, v in tables.items() if v.size and np.asarray(v).dtype.kind in "fi"}


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "bagging"])
def test_editing_a_result_leaves_the_model_alone(d, name):
    model = fit(name, "y ~ x + z", d, **KEEPING_ALL.get(name, {}))
    expected = {key: np.array(table) for key, table in numeric_components(model).items()}
    assert expected
    for table in numeric_components(model).values():
        table.iloc[:] = -7
    for key, table in numeric_components(model).items():
        assert_array_equal(table, expected[key], key)


@pytest.mark.parametrize(
    ("name", "options", "table"),
    [
        ("rpart", {}, lambda tree: tree.frame),
        ("rpart", {}, lambda tree: tree.splits),
        ("rpart", {}, lambda tree: tree.cptable.assign(net_x=1)),
        ("rpart", {}, lambda tree: tree.variable_importance),
        ("rpart", {}, lambda tree: r.rpart_rules(tree).head()),
        ("forest", {"importance": True}, r.importance),
        ("forest", {}, lambda forest: r.getTree(forest, labelVar=True)),
        ("gbm", {}, lambda model: model.summary(plotit=False).head()),
        ("gbm", {}, lambda model: model.relative_influence()),
        ("glmnet", {}, r.coef),
        ("cv_glmnet", {}, lambda model: model.beta),
        ("svm", {"kernel": "linear"}, r.coef),
    ],
)
def test_names_in_tables_are_escaped(d, name, options, table):
    model = fit(name, "y ~ net_x + z", d.assign(net_x=d["x"]), **options)
    assert r"net\_x" in table(model).to_latex()


def test_a_machine_trained_on_a_series_predicts_from_one():
    x = pd.Series(np.arange(2, 101) / 20, name="x")
    assert_allclose(r.svm(x, np.log(x)).predict(x)[:3], [-1.24821, -1.20029, -1.1475], atol=0.01)


@pytest.mark.parametrize("function", [r.svm, r.randomForest, partial(r.glmnet, lambda_=0.01)])
def test_columns_may_have_two_levels_of_names(d, function):
    def predicted(x):
        r.set_seed(1)
        return function(x, d["y"]).predict(x.iloc[:, ::-1])

    plain = d[["x", "z"]]
    nested = plain.set_axis(pd.MultiIndex.from_tuples([("a", "x"), ("b", "z")]), axis=1)
    assert_allclose(predicted(nested), predicted(plain))


@pytest.mark.parametrize("values", [pd.date_range("2024-03-01", periods=3), 2**60 + np.arange(3)])
def test_strata_and_test_classes_may_be_dates_or_long_integers(d, values):
    d = d.assign(k=values[d["w"] - 1])
    sizes = dict(zip(values[::-1], [5, 10, 20], strict=True))
    options = {"strata": "k", "sampsize": sizes, "keep_inbag": True, "xtest": d, "ytest": d["k"]}
    forest = fit("forest", "factor(k) ~ x + y", d, **options)
    assert forest.inbag[1].groupby(d["w"]).sum().tolist() == [20, 10, 5]
    assert forest.test.err_rate.iloc[-1, 0] == (forest.test.predicted != d["k"]).mean()
