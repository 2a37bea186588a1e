import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rstylemodels as r


def test_a_two_level_factor_is_a_bernoulli_response(d):
    d["answer"] = np.where(d["won"], "yes", "no")
    by_factor, by_number = (
        r.gbm(f"{y} ~ x + z", d, bag_fraction=1) for y in ("answer", "as.numeric(won)")
    )
    assert by_factor.distribution == "bernoulli"
    assert_array_equal(by_factor.predict(d), by_number.predict(d))
    assert_array_equal(
        by_factor.predict(d, type="class") == "yes", by_number.predict(d, type="response") > 0.5
    )


def test_multinomial_error_is_the_log_loss_of_its_predictions():
    iris = r.data("iris")
    model = r.gbm("Species ~ .", iris, n_trees=30)
    chances = model.predict(iris, [10, 30], "response")[10].to_numpy()
    assert model.train_error[10] == pytest.approx(
        -np.log(chances[np.arange(150), iris["Species"].cat.codes]).mean()
    )
    assert (model.predict(iris, type="class") == iris["Species"]).mean() > 0.94
    assert len(r.plot(model, "Petal.Width", type="response").lines) == 3


def test_a_rows_prediction_is_the_same_in_any_batch():
    rng = np.random.default_rng(1)
    count = 4500
    codes = {"few": rng.integers(-1, 6, count), "many": rng.integers(-1, 600, count)}
    data = pd.DataFrame(
        {name: pd.Categorical.from_codes(c, range(c.max() + 1)) for name, c in codes.items()}
    )
    data["x"] = np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count))
    data["y"] = codes["few"] % 3 + codes["many"] % 2 + data["x"].fillna(2)
    model = r.gbm("y ~ .", data, n_trees=20, interaction_depth=6)
    together = model.predict(data)
    assert (model.relative_influence() > 0).all()
    assert model.train_error[20] == pytest.approx(((together - data["y"]) ** 2).mean())
    for rows in (slice(0, 1), slice(2040, 2055), slice(3000, None)):
        assert_array_equal(model.predict(data[rows]), together[rows])


def test_an_offset_applies_at_prediction(d):
    model = r.gbm("count ~ z + offset(log(x))", "poisson", d)
    assert_allclose(
        model.predict(d.assign(x=2 * d["x"]), type="response"),
        2 * model.predict(d, type="response"),
    )


def test_cross_validation_repeats_on_any_number_of_cores(d, capsys):
    errors = []
    for cores in (1, 2):
        r.set_seed(4)
        model = r.gbm(
            "y ~ x + z + g", d, cv_folds=3, n_cores=cores, n_trees=300, shrinkage=0.3, verbose=True
        )
        errors.append(model.cv_error)
    assert_array_equal(*errors)
    assert r.gbm_perf(model) == model.cv_error.idxmin() < 300
    assert_array_equal(model.predict(d), model.predict(d, r.gbm_perf(model, False)))
    assert f"The best cross-validation iteration was {model.cv_error.idxmin()}." in str(model)
    assert capsys.readouterr().out.startswith("Iter   TrainDeviance")


def test_influence_finds_what_matters(d):
    model = r.gbm("y ~ w + x + z", d, var_monotone={"z": 1})
    for method in ("relative.influence", r.permutation_test_gbm):
        table = r.summary(model, method=method, cBars=2)
        assert table["var"].iloc[-1] == "w"
        assert table["rel.inf"].sum() == pytest.approx(100)
    assert r.plot(model, "z", return_grid=True)["y"].diff().min() > -1e-12
    assert r.plot(model, ["x", "z"]).get_ylabel() == "z"


def test_zero_weights_count_for_nothing(d):
    both = (
        r.gbm("y ~ x + z", rows, weights="w - 1", bag_fraction=1) for rows in (d, d[d["w"] > 1])
    )
    assert_allclose(*(model.predict(d) for model in both))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: r.gbm("y ~ x", d, cv_folds=1), "at least 2"),
        (lambda d: r.gbm("y ~ x", d).predict(d, n_trees=[]), "from 1 to 100"),
        (lambda d: r.gbm("y ~ x", d).predict(d, n_trees=101), "at most 100"),
        (lambda d: r.gbm("y ~ x", d[:30]), "n_minobsinnode"),
        (lambda d: r.gbm("g ~ x", "bernoulli", d), "two levels"),
        (lambda d: r.gbm("I(won + 1) ~ x", "bernoulli", d), "factor"),
        (lambda d: r.gbm_perf(r.gbm("y ~ x", d), method="cv"), "cv_folds above 1"),
    ],
)
def test_a_mistake_is_explained(d, call, message):
    with pytest.raises(ValueError, match=message):
        call(d)
