import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import rstylemodels as r


@pytest.mark.parametrize("seed", range(12))
def test_class_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    names = ["a", "b", "c", "d", "e"][: 2 if seed % 2 else 5]
    truth = pd.Categorical(rng.choice(names[:3], 12), names)  # some classes are empty
    guess = rng.choice(names[: 1 + seed % 4], 12)
    options = {"average": "macro"} if len(names) > 2 else {"pos_label": "b"}
    for ours, theirs in (
        (r.precision, metrics.precision_score),
        (r.recall, metrics.recall_score),
        (r.f1, metrics.f1_score),
    ):
        assert_allclose(
            ours(truth, guess), theirs(np.asarray(truth), guess, zero_division=0, **options)
        )
    assert_allclose(r.accuracy(truth, guess), metrics.accuracy_score(np.asarray(truth), guess))


@pytest.mark.parametrize("classes", [2, 4])
def test_probability_scores_agree_with_scikit_learn(classes):
    rng = np.random.default_rng(classes)
    truth, votes = rng.integers(classes, size=200), rng.integers(1, 4, (200, classes))  # many ties
    chances = votes / votes.sum(axis=1, keepdims=True)
    given = chances[:, 1] if classes == 2 else chances
    shuffled = pd.DataFrame(chances).iloc[::-1, ::-1]  # matched by label, both ways
    loss, null = (
        metrics.log_loss(truth, p) for p in (chances, np.tile(np.bincount(truth) / 200, (200, 1)))
    )
    for predicted in (given, chances, shuffled):
        assert_allclose(
            r.auc(pd.Series(truth), predicted),
            metrics.roc_auc_score(truth, given, multi_class="ovr"),
        )
        assert_allclose(r.dev_norm(pd.Series(truth), predicted), 2 * loss)
        assert_allclose(r.pseudo_r_squared(pd.Series(truth), predicted), 1 - loss / null)


def test_number_scores_agree_with_scikit_learn(d):
    truth, guess = d["count"], d["x"]
    assert_allclose(r.rmse(truth, guess[::-1]), metrics.root_mean_squared_error(truth, guess))
    assert_allclose(r.mae(truth, guess.to_frame()), metrics.mean_absolute_error(truth, guess))
    assert_allclose(r.r_squared(truth.tolist(), pl.Series(guess)), metrics.r2_score(truth, guess))
    assert_allclose(
        r.dev_norm(truth, guess, family="poisson"), metrics.mean_poisson_deviance(truth, guess)
    )
    assert_allclose(
        r.pseudo_r_squared(truth, guess, family="poisson"),
        metrics.d2_tweedie_score(truth, guess, power=1),
    )


def test_classes_may_be_spelt_in_any_way():
    truth, chance = np.array([0, 0, 1, 1, 1]), np.array([0.1, 0.6, 0.4, 0.7, 0.9])
    words = np.array(["no", "yes"])[truth]
    for actual in (truth, truth > 0, words, pd.Categorical(words), truth + 1):
        for guess in (chance, chance > 0.5):
            assert_allclose(r.f1(actual, guess), 2 / 3)
    assert (
        r.recall(words, 1 - chance, positive="no")
        == r.recall(truth, chance > 0.5, positive=0)
        == 0.5
    )
    assert r.precision(["yes", "yes"], ["no", "yes"]) == 1
    assert r.accuracy(["a"], ["b"]) == 0


def test_missing_pairs_are_counted():
    with pytest.warns(r.ModelWarning, match="2 rows with a missing value"):
        assert r.mae([1, None, 3], [2, 2, np.nan]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: r.rmse([1, 2], [1]), "lengths differ"),
        (lambda: r.rmse(pd.Series([1, 2]), pd.Series([1, 2], [5, 6])), "index differs"),
        (lambda: r.rmse(["a"], [1]), "must hold numbers"),
        (lambda: r.rmse([], []), "no row"),
        (lambda: r.accuracy(["yes", "no"], ["Yes", "no"]), "'Yes'.*mean 'yes'"),
        (lambda: r.accuracy([0, 1], [-1.5, 2.5]), "type='response'"),
        (lambda: r.f1(["a", "b"], ["a", "b"], positive="B"), "mean 'b'"),
        (lambda: r.f1(["a", "b"], [True, False], positive="a"), "could mean the second class"),
        (lambda: r.dev_norm([0, 1, 2], [0.5] * 3), "family='poisson'"),
        (lambda: r.auc([1, 1], [0.2, 0.3]), "both classes"),
        (lambda: r.roc([0, 1, 2], [1, 2, 3]), "levels="),
        (lambda: r.roc([0, 1], ["a", "b"]), "not classes"),
        (lambda: r.roc([0, 1], [1, 2], direction="auto"), "flatter"),
        (lambda: r.confusionMatrix([0.2, 0.7], [0, 1]), "p > 0.5"),
        (lambda: r.prop_table(r.table([1], [2]), 0), "margin must be at least 1"),
        (lambda: r.createDataPartition(pd.Series([1, 2], [0, 0])), "labels of y repeat"),
        (lambda: r.sample_split(pd.DataFrame(np.eye(3))), "one column"),
        (lambda: r.initial_split({"x": [1, 2]}, strata="X"), "mean 'x'"),
    ],
)
def test_bad_vectors_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_backwards_predictor_scores_below_a_half(d):
    assert_allclose(r.auc(d["won"], -d["y"]), 1 - r.auc(d["won"], d["y"]))
    assert r.roc(d["won"], -d["y"]).auc < 0.4
    curve = pickle.loads(pickle.dumps(r.roc("won ~ y", d)))
    assert f"y in {(~d['won']).sum()} controls (won FALSE) < {d['won'].sum()} cases" in str(curve)


@pytest.mark.parametrize("response", ["won", "I(1 * won)", "factor(won)"])
def test_a_classifier_is_scored_on_its_own_left_side(d, response):
    model = r.glm(f"{response} ~ x + z", "binomial", d[:100])
    truth, chance = d["won"][100:], model.predict(d[100:], type="response")
    row = r.model_performance(model, d[100:]).iloc[0]
    assert_allclose(row["f1"], metrics.f1_score(truth, chance > 0.5))
    assert_allclose(row["auc"], metrics.roc_auc_score(truth, chance))
    assert_allclose(row["dev_norm"], 2 * metrics.log_loss(truth, chance))
    assert row["positive"] in ("TRUE", "1")
    other = r.model_performance(model, d[100:][["x", "z"]], truth, 0 if "I" in response else False)
    assert_allclose(other["recall"], metrics.recall_score(truth, chance > 0.5, pos_label=False))


def test_rows_that_cannot_be_scored_are_counted(d):
    model, new = r.lm("log(x) ~ z + g", d), d.copy()
    new.loc["r0", "x"], new.loc["r1", "z"], new.loc["r2", "g"] = np.nan, np.nan, "dog"
    row = r.model_performance(model, new).iloc[0]
    assert (row["n"], row["unscored"]) == (147, 3)
    assert_allclose(row["rmse"], r.rmse(np.log(d["x"][3:]), model.predict(d[3:])))
    both = r.compare_models({"full": model, "small": r.rpart("log(x) ~ w", d)}, new)
    assert both["n"].tolist() == [147, 147]
    with pytest.raises(ValueError, match="new level 'dog'"):
        r.model_performance(model, d.assign(g="dog"))
    with pytest.raises(ValueError, match="no column 'x'.*truth="):
        r.model_performance(model, d[["z", "g"]])


def test_counts_get_their_deviance_with_any_offset(d):
    for offset, again in (("log(w)", None), (np.log(d["w"]), np.log(d["w"]))):
        model = r.glm("count ~ x + z", "poisson", d, offset=offset)
        row = r.model_performance(model, d, offset=again).iloc[0]
        assert_allclose([row["deviance"], row["dev_norm"] * 150], model.deviance)


def test_a_class_without_training_rows(d):
    declared = d.astype({"g": "category"})
    train = declared[d["g"] != "cow"]
    models = {"tree": r.rpart("g ~ y", train), "glm": r.glm("g ~ y", "binomial", train)}
    assert r.compare_models(models, train)["positive"].tolist() == ["bee", "bee"]
    cows = r.compare_models(models, declared[d["g"] == "cow"])
    assert cows["accuracy"].tolist() == [0, 0] and cows["auc"].isna().all()
    with pytest.raises(ValueError, match="'Bee'.*mean 'bee'"):
        r.model_performance(models["glm"], d.replace({"g": {"bee": "Bee"}}))


def test_models_are_compared_on_one_scale_and_one_positive_class(d):
    with pytest.raises(ValueError, match="different responses"):
        r.compare_models({"a": r.lm("x ~ z", d), "b": r.lm("log(x) ~ z", d)}, d)
    formulas = {"a": "won ~ y", "b": "factor(won, levels = c(TRUE, FALSE)) ~ y"}
    table = r.compare_models({n: r.glm(f, "binomial", d) for n, f in formulas.items()}, d)
    assert_allclose(table.loc["a", "recall"], table.loc["b", "recall"])


def test_an_svm_without_probabilities_still_ranks(d):
    model = r.svm("won ~ x + y", d)
    row, decisions = r.model_performance(model, d).iloc[0], model.predict(d, type="decision")
    sign = 1 if decisions.columns[0] == "TRUE/FALSE" else -1
    assert_allclose(row["auc"], metrics.roc_auc_score(d["won"], sign * decisions))
    assert row["auc"] > 0.6 and np.isnan(row["dev_norm"])


def test_a_partition_gives_labels(d):
    rows = r.createDataPartition(d["g"], p=0.8, list=False)
    assert_allclose(
        d.loc[rows, "g"].value_counts().sort_index(),
        np.ceil(0.8 * d["g"].value_counts().sort_index()),
    )
    split = r.initial_split(d.set_axis([0] * 150), strata="y")
    assert sorted([*r.training(split)["y"], *r.testing(split)["y"]]) == sorted(d["y"])


ANSWERS = ["yes", "yes", "yes", "no", "yes", "no", "no", "no"]
RANKS = [8.0, 7, 6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize(
    "container",
    [
        lambda v: pl.Series(v, dtype=pl.Categorical),
        lambda v: pl.DataFrame({"v": v}),
        lambda v: pa.array(v).dictionary_encode(),
        lambda v: pa.chunked_array([v[:3], v[3:]]),
        lambda v: pa.table({"v": v}),
        lambda v: np.ma.masked_array(v),
        tuple,
    ],
)
def test_classes_mean_the_same_in_any_container(container):
    truth, guess = container(ANSWERS), container(["yes"] * 4 + ["no"] * 3 + ["yes"])
    assert r.auc(truth, pl.Series(RANKS)) == 0.9375
    assert r.precision(truth, guess) == 0.6
    assert r.confusionMatrix(guess, truth).table.to_numpy().tolist() == [[2, 1], [2, 3]]
    assert r.table(truth, guess).to_numpy().tolist() == [[2, 2], [1, 3]]


def test_a_masked_value_is_not_scored():
    with pytest.warns(r.ModelWarning, match="1 row with a missing value"):
        assert r.rmse(np.ma.masked_equal([1, -999, 3], -999), pa.array([1, 2, 3])) == 0
    chances = np.ma.masked_less([[0.9, 0.1], [-1, -1], [0.2, 0.8]], 0)
    with pytest.warns(r.ModelWarning, match="1 row with a missing value"):
        assert r.accuracy(["a", "b", "b"], chances) == 1


def test_a_polars_frame_of_probabilities_is_matched_by_name():
    assert r.accuracy(["a", "b"], pl.DataFrame({"b": [0.1, 0.8], "a": [0.9, 0.2]})) == 1


SWITCHES = [
    [True, True, False],
    [1, 1, 0],
    [1.0, 1.0, 0.0],
    ["TRUE", "TRUE", "FALSE"],
    ["1", "1", "0"],
    pd.Categorical([True, True, False], [True, False]),
    pd.Categorical([1, 1, 0], [1, 0]),
]


@pytest.mark.parametrize("truth", SWITCHES)
def test_true_and_one_are_one_class_however_they_are_held(truth):
    assert [r.accuracy(truth, guess) for guess in SWITCHES] == [1] * len(SWITCHES)


def test_predictions_from_a_bare_array_are_matched_by_position():
    cars = r.data("mtcars")
    model = r.lm("mpg ~ wt", cars)
    for truth in (cars["mpg"], cars["mpg"].set_axis(range(31, -1, -1))):
        found = r.rmse(truth, r.predict(model, cars[["wt"]].to_numpy()))
        assert found == pytest.approx(r.rmse(cars["mpg"], r.fitted(model)))


@pytest.mark.parametrize("values", [[False, True], [0, 1], [1, 2], [0.5, 2.5], ["a", "b"]])
@pytest.mark.parametrize("method", ["rpart", "svm", "glm"])
def test_a_model_scores_alike_whatever_its_classes_are(values, method):
    cars = r.data("mtcars")
    cars["y"] = np.array(values)[cars["am"].astype(int)]
    options = {"family": r.binomial} if method == "glm" else {}
    model, plain = (
        getattr(r, method)(f"factor({y}) ~ mpg", data=cars, **options) for y in ("y", "am")
    )
    scores = (r.model_performance(m, cars).drop(columns="positive") for m in (model, plain))
    np.testing.assert_allclose(*scores)
    found = r.cross_validate(model, folds=np.arange(32) % 4)
    assert (found.predictions["truth"] == cars["y"]).all()
    assert (found.predictions["predicted"] == cars["y"]).mean() == found.pooled["accuracy"]


def test_the_positive_class_follows_the_formulas_levels():
    cars = r.data("mtcars").astype({"am": int}).astype({"am": "category"})
    model = r.rpart("relevel(am, '1') ~ wt", cars)
    assert r.model_performance(model, cars)["positive"][0] == "0"


def test_importance_of_columns_with_two_levels_of_names():
    cars = r.data("mtcars")

    def importance(x, variables=None):
        r.set_seed(1)
        return r.permutation_importance(r.svm(x, cars["mpg"]), x, variables, truth=cars["mpg"])

    plain = cars[["wt", "hp"]]
    nested = plain.set_axis(pd.MultiIndex.from_tuples([("a", "wt"), ("b", "hp")]), axis=1)
    np.testing.assert_allclose(importance(nested), importance(plain))
    np.testing.assert_allclose(importance(nested, ("b", "hp")), importance(plain, "hp"))


def test_tables_of_results_are_escaped_and_are_copies():
    cars = r.data("mtcars").rename(columns={"wt": "net_wt"})
    model = r.lm("mpg ~ net_wt", cars)
    found = r.cross_validate(model, k=3)
    tables = [r.permutation_importance(model, cars), r.partial_dependence(model, "net_wt")]
    tables += [found.scores, found.pooled, found.mean, r.model_performance(model, cars).round(1)]
    for table in tables:
        assert r"\_" in table.to_latex() and "_" not in table.to_latex().replace(r"\_", "")
    scores = found.scores
    scores.iloc[:, 0] = -1
    assert found.mean["rmse"] > 0


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (np.array([2**60, 2**60 + 1]), [str(2**60), str(2**60 + 1)]),
        (np.float32([0.1, 0.5]), ["0.1", "0.5"]),
        (pd.to_datetime(["2024-03-01", "2024-03-02"]), ["2024-03-01", "2024-03-02"]),
    ],
)
def test_long_integers_narrow_floats_and_dates_are_exact_classes(values, labels):
    assert list(r.table(values).index) == labels
    assert (r.accuracy(values, labels), r.accuracy(values, values[::-1])) == (1, 0)
    rows = pd.DataFrame({"x": range(40), "y": values.repeat(20)})
    model = r.rpart("factor(y) ~ x", rows)
    for truth in (None, "y", rows["y"]):
        assert r.model_performance(model, rows, truth)["accuracy"][0] == 1
    assert r.cross_validate(r.lm("x ~ 1", rows), group="y").scores["n"].tolist() == [20, 20]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (np.array([2**60, 2**60 + 1]), ["1152921504606846976", "1152921504606846977"]),
        (np.float32([0.1, 0.2]), ["0.1", "0.2"]),
        (pd.date_range("2024-03-01", periods=2), ["2024-03-01", "2024-03-02"]),
    ],
)
def test_xtabs_labels_values_as_they_print(values, labels):
    counts = r.xtabs("~ v", {"v": values[[0, 1, 1]]})
    assert dict(counts.items()) == {labels[0]: 1, labels[1]: 2}
