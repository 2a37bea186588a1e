"""What must not change any model's answers. A new type of model needs a line in MODELS."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import rstylemodels as r

LINES = ("x", "z", "g")
SMOOTH = ("s(x, k=6)", "z", "g")
PROBABILITY = {"type": "prob"}
RESPONSE = {"type": "response"}


@dataclass(frozen=True)
class Recipe:
    function: Callable
    response: str
    options: dict = field(default_factory=dict)
    predict: dict = field(default_factory=dict)
    terms: tuple = LINES
    tol: float = 1e-8  # of the answers' size; iterative fits stop at their own precision
    has_weights: bool = True  # if not, `subset` leaves the rows out
    draws_by_position: bool = False  # so another order is as good as another seed
    in_weight_units: tuple = ()  # the options that must grow with the weights


# Nodes stay large, because splits tie in small ones and the first variable then wins.
TREE = {"minsplit": 40, "cp": 0.005, "xval": 0}
BAGGED = {"nbagg": 30, "control": {"minsplit": 40, "xval": 0}}
# gbm draws its subsamples by position, so each tree gets every row.
BOOSTED = {"n_trees": 15, "interaction_depth": 2, "bag_fraction": 1}
XGBOOST = {"nrounds": 8, "max_depth": 2, "reg_lambda": 1.0, "min_child_weight": 5.0}
PATH = {"nlambda": 6, "lambda_min_ratio": 0.05, "thresh": 1e-14}

smooth = functools.partial(Recipe, predict=RESPONSE, terms=SMOOTH, tol=1e-5)
# The binomial's scale is known, so its weights count observations and would move the smoothness.
binomial_smooth = functools.partial(
    smooth, response="kind", options={"family": "binomial", "sp": 0.1}, in_weight_units=("sp",)
)
bagging = functools.partial(Recipe, r.bagging, has_weights=False, draws_by_position=True)
forest = functools.partial(Recipe, r.randomForest, draws_by_position=True)
svm = functools.partial(Recipe, r.svm, options={"tolerance": 1e-7}, tol=1e-4, has_weights=False)
# xgboost computes in 32 bits, and adds its penalty to sums of weights.
xgboost = functools.partial(
    Recipe, r.xgboost, options=XGBOOST, tol=1e-5, in_weight_units=("reg_lambda", "min_child_weight")
)

MODELS = {
    "lm": Recipe(r.lm, "y"),
    "glm_gamma": Recipe(
        r.glm, "size", {"family": r.Gamma("log"), "epsilon": 1e-12}, RESPONSE, tol=1e-6
    ),
    "glm_poisson": Recipe(r.glm, "count", {"family": "poisson"}, RESPONSE, tol=1e-5),
    "glm_classes": Recipe(r.glm, "kind", {"family": "binomial"}, RESPONSE, tol=1e-5),
    "glm_nb": Recipe(r.glm_nb, "count", predict=RESPONSE, tol=1e-5),
    "gam": smooth(r.gam, "y"),
    "gam_reml": smooth(r.gam, "size", {"family": r.Gamma("log"), "method": "REML"}),
    "gam_classes": binomial_smooth(r.gam),
    "bam": smooth(r.bam, "y"),
    "bam_discrete": smooth(r.bam, "y", {"discrete": True}),
    "bam_classes": binomial_smooth(r.bam),
    "glmnet": Recipe(r.glmnet, "y", PATH, tol=1e-6),
    "glmnet_classes": Recipe(r.glmnet, "kind", PATH | {"family": "binomial"}, RESPONSE, tol=1e-6),
    "rpart": Recipe(r.rpart, "y", TREE),
    "rpart_classes": Recipe(r.rpart, "grade", TREE, PROBABILITY),
    "bagging": bagging("y", BAGGED),
    "bagging_classes": bagging("grade", BAGGED, PROBABILITY),
    "randomForest": forest("y", {"ntree": 60}),
    "randomForest_classes": forest("grade", {"ntree": 60}, PROBABILITY),
    "gbm": Recipe(r.gbm, "y", BOOSTED | {"distribution": "gaussian"}, {"n_trees": 15}),
    "gbm_classes": Recipe(r.gbm, "kind", BOOSTED | {"distribution": "bernoulli"}, {"n_trees": 15}),
    "svm": svm("y"),
    "svm_classes": svm("grade"),
    "xgboost": xgboost("y"),
    "xgboost_classes": xgboost("kind"),
}
every_model = pytest.mark.parametrize("name", MODELS)


def rows(count, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(1, 5, count), rng.normal(size=count)
    g = rng.choice(["ant", "Bee", "cow"], count)
    signal = np.sin(2 * x) + z + (g == "Bee")
    columns = {
        "x": x,
        "z": z,
        "g": g,
        "w": rng.integers(1, 9, count),
        "y": signal + rng.normal(0, 0.3, count),
        "size": rng.gamma(8, np.exp(signal / 3)),
        "count": rng.negative_binomial(3, 3 / (3 + np.exp(1 + signal / 2))),
        "kind": np.where(signal + rng.logistic(size=count) > 0.3, "yes", "no"),
        "grade": np.array(["low", "mid", "top"])[np.digitize(rng.normal(signal), [-0.4, 0.8])],
    }
    return pd.DataFrame(columns, index=[f"row{i}" for i in range(count)])


TRAIN, NEW = rows(160, seed=1), rows(30, seed=2)


def fit(name, data=TRAIN, terms=None, seed=1, **changes):
    recipe = MODELS[name]
    formula = f"{recipe.response} ~ {' + '.join(terms or recipe.terms)}"
    weights = {"weights": "w"} if recipe.has_weights else {}
    r.set_seed(seed)
    return recipe.function(formula=formula, data=data, **recipe.options | weights | changes)


usual = functools.cache(fit)


def predictions(name, model, new=NEW):
    """A column for each class or penalty. Predicted classes become columns of 0 and 1."""
    found = r.predict(model, new, **MODELS[name].predict)
    if isinstance(found, pd.Series) and found.dtype == "category":
        return pd.get_dummies(found, dtype=float)
    return pd.DataFrame(found)


def assert_close(name, found, expected):
    size = np.nanmax(np.abs(expected))
    assert_allclose(found, expected, rtol=0, atol=MODELS[name].tol * size)


def assert_same_predictions(name, model, new=NEW, unit=1):
    expected = predictions(name, usual(name))
    assert expected.std().max() > 0.05  # a constant fit would be invariant too
    assert_close(name, predictions(name, model, new) / unit, expected)


def assert_same_fit(name, model):
    assert_same_predictions(name, model)
    found, expected = (r.glance(m).select_dtypes("number") for m in (model, usual(name)))
    steps = ["npasses", "iter"]  # these describe the search, not the fit
    assert_frame_equal(
        found.drop(columns=steps, errors="ignore"),
        expected.drop(columns=steps, errors="ignore"),
        rtol=100 * MODELS[name].tol,
    )
    if hasattr(model, "vcov"):
        assert_close(name, *(r.predict(m, NEW, se_fit=True).se_fit for m in (model, usual(name))))


def assert_same_but_for_draws(name, model):
    if not MODELS[name].draws_by_position:
        return assert_same_fit(name, model)
    expected = predictions(name, usual(name))
    found, reseeded = (predictions(name, m) - expected for m in (model, usual(name, seed=2)))
    assert np.linalg.norm(found) < 2 * np.linalg.norm(reseeded)


IDLE = rows(12, seed=3).rename(index="idle {}".format).assign(w=0)
IDLE_ROWS = {
    "ordinary": IDLE,
    "wild predictors": IDLE.assign(x=IDLE.x * 1e9, z=IDLE.z * -1e12),
    "wild responses": IDLE.assign(y=IDLE.y * 1e18, size=1e15, count=10**9),
    "a level of their own": IDLE.assign(g="aardvark"),
}


@every_model
@pytest.mark.parametrize("values", IDLE_ROWS)
def test_rows_of_zero_weight_count_for_nothing(name, values):
    idle = IDLE_ROWS[values]
    data = pd.concat([idle[:4], TRAIN[:70], idle[4:8], TRAIN[70:], idle[8:]])
    model = fit(name, data) if MODELS[name].has_weights else fit(name, data, subset="w > 0")
    assert_same_fit(name, model)


@every_model
def test_order_of_rows(name):
    assert_same_but_for_draws(name, fit(name, TRAIN.sample(frac=1, random_state=4)))


@every_model
def test_order_of_columns(name):
    assert_same_fit(name, fit(name, TRAIN.iloc[:, ::-1]))


@every_model
def test_order_of_terms(name):
    assert_same_but_for_draws(name, fit(name, terms=MODELS[name].terms[::-1]))


@every_model
@pytest.mark.parametrize("unit", [1e-7, 1e7])
def test_units_and_origins_of_predictors(name, unit):
    def converted(data):
        return data.assign(x=(data.x + 10) * unit, z=data.z / unit)

    assert_same_predictions(name, fit(name, converted(TRAIN)), converted(NEW))


@pytest.mark.parametrize("name", [n for n, m in MODELS.items() if m.response in ("y", "size")])
@pytest.mark.parametrize("unit", [1e-7, 1e7])
def test_units_of_the_response(name, unit):
    """Counts and classes have no units."""
    data = TRAIN.assign(y=TRAIN.y * unit, size=TRAIN["size"] * unit)
    assert_same_predictions(name, fit(name, data), unit=unit)


@pytest.mark.parametrize("name", [n for n, m in MODELS.items() if m.has_weights])
@pytest.mark.parametrize("unit", [1e-7, 1e7])
@pytest.mark.filterwarnings("ignore:.*not a whole number")
def test_units_of_the_weights(name, unit):
    recipe = MODELS[name]
    scaled = {option: recipe.options[option] * unit for option in recipe.in_weight_units}
    assert_same_predictions(name, fit(name, TRAIN.assign(w=TRAIN.w * unit), **scaled))


def as_categories(data):
    levels = {"g": ["ant", "Bee", "cow"], "kind": ["no", "yes"], "grade": ["low", "mid", "top"]}
    return data.astype({column: pd.CategoricalDtype(own) for column, own in levels.items()})


def as_polars(data):
    import polars

    return polars.DataFrame(data.to_dict("list"))


def as_polars_categories(data):
    import polars

    return as_polars(data).cast(dict.fromkeys(["g", "kind", "grade"], polars.Categorical))


def as_arrow(data):
    import pyarrow

    return pyarrow.table(data.to_dict("list"))


CONTAINERS = {
    "lists": lambda data: data.to_dict("list"),
    "arrays": lambda data: {column: data[column].to_numpy() for column in data},
    "objects": lambda data: data.astype(object),
    "nullable": lambda data: data.convert_dtypes(),
    "categories": as_categories,
    "repeated labels": lambda data: data.set_axis(np.arange(len(data)) % 7),
    "polars": as_polars,
    "polars categories": as_polars_categories,
    "arrow": as_arrow,
    "arrow dtypes": lambda data: as_arrow(data).to_pandas(types_mapper=pd.ArrowDtype),
}


@every_model
@pytest.mark.parametrize("container", CONTAINERS)
def test_container(name, container):
    convert = CONTAINERS[container]
    assert_same_predictions(name, fit(name, convert(TRAIN)))
    assert_same_predictions(name, usual(name), convert(NEW))


BATCHES = {
    "one row": NEW[3:4],
    "one level": NEW[NEW.g == "cow"],
    "reversed": NEW.iloc[::-1, ::-1],
    "repeated": NEW.iloc[[5, 5, 2, 5]],
    "only the predictors": NEW[list(LINES)],
    "other levels": NEW.astype({"g": pd.CategoricalDtype(["cow", "yak", "ant", "Bee"])}),
    "beside wild rows": pd.concat([IDLE_ROWS["wild predictors"], NEW]),
    "beside missing values": pd.concat([IDLE[:3].assign(x=np.nan), NEW, IDLE[3:].assign(g=None)]),
}


@every_model
def test_batch_at_prediction(name):
    expected = predictions(name, usual(name))
    for batch in BATCHES.values():
        found = predictions(name, usual(name), batch)
        assert found.index.equals(batch.index)
        found = found[found.index.isin(NEW.index)]
        assert_frame_equal(found, expected.loc[found.index], rtol=1e-10, atol=1e-12)
    assert predictions(name, usual(name), NEW[:0]).shape == (0, expected.shape[1])
