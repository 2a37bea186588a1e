"""What broom has no answer for. Its own answers are in parity/cases/tidy.cases."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import rstylemodels as r


def test_data_keeps_the_rows_that_the_fit_left_out(d):
    d = d.set_axis([0] * len(d))
    d.iloc[3, 0] = np.nan
    used = (d["x"].notna() & (d["z"] < 1)).to_numpy()
    expected = r.augment(r.lm("y ~ x", d[used], weights="w - 1"), d[used])
    for action in ("na.omit", "na.exclude"):
        model = r.lm("y ~ x", d, subset="z < 1", weights="w - 1", na_action=action)
        found = r.augment(model, d)
        assert_frame_equal(found[used], expected)
        assert found.loc[~used, ".fitted"].isna().all()
        assert_allclose(r.augment(model)[".hat"], expected[".hat"])
    assert expected[".hat"].isna().tolist() == (expected["w"] == 1).tolist()


def test_other_rows_given_as_data_get_their_own_predictions(d):
    model, shuffled = r.lm("y ~ x + g", d), d.iloc[::-1]
    found = r.augment(model, shuffled)
    assert_allclose(found[".resid"], model.resid()[::-1])
    assert ".hat" not in found
    assert ".hat" in r.augment(model, pl.from_pandas(d))
    assert list(r.augment(model, newdata=d[["x", "g"]])) == ["x", "g", ".fitted"]
    assert_frame_equal(r.augment(model, newdata=found), found)


def test_a_classifier_gets_classes_and_probabilities(d):
    model = r.randomForest("g ~ x + y", d, ntree=30)
    found = r.augment(model, d)
    assert_allclose(found[[".prob_ant", ".prob_bee", ".prob_cow"]], model.votes)
    assert r.glance(model)["oob_error"].item() == pytest.approx((found[".fitted"] != d["g"]).mean())


@pytest.mark.parametrize("function", [r.rpart, r.bagging, r.randomForest, r.gbm, r.xgboost])
def test_importance_ranks_every_predictor(d, function):
    r.set_seed(1)
    table = r.tidy(function("y ~ still + noise + z", d.assign(still=1.0, noise=d["w"], y=d["z"])))
    assert table["term"].iloc[0] == "z"
    assert table.set_index("term")["importance"]["still"] == 0


def test_the_importance_of_bagged_trees_is_their_gain(d):
    control = {"maxsurrogate": 0}
    tree = r.rpart("y ~ x + z + g", d[1:], control=control).variable_importance
    bagged = r.tidy(r.bagging("y ~ x + z + g", d, nbagg=20, ns=len(d) - 1, control=control))
    assert bagged.set_index("term")["importance"].to_dict() == pytest.approx(
        tree.to_dict(), rel=0.1
    )


def test_the_coefficients_of_a_machine_give_its_decisions(d):
    model, x = r.svm("won ~ x + z", d, type="C-class", scale=False, gamma=0.5), d[["x", "z"]]
    weights = r.tidy(model).set_index("term")["estimate"]
    distances = ((x.loc[weights.index[1:]] - x.iloc[0]) ** 2).sum(axis=1)
    decision = weights.iloc[0] + weights.iloc[1:] @ np.exp(-0.5 * distances)
    assert decision == pytest.approx(model.decision_values.iloc[0, 0])
    linear = r.tidy(r.svm("g ~ x + y", d, kernel="linear"))
    assert (list(linear), len(linear)) == (["class", "term", "estimate"], 9)


def test_a_linear_booster_has_coefficients(d):
    model = r.xgboost("y ~ x + z", d, booster="gblinear", nrounds=200, nthread=1)
    assert_allclose(r.tidy(model)["estimate"], r.lm("y ~ x + z", d).coef()[1:], atol=1e-3)


def test_a_gam_without_smooths_or_with_intervals_gives_its_parametric_terms(d):
    assert r.tidy(r.gam("y ~ x", d))["term"].tolist() == ["(Intercept)", "x"]
    model = r.gam("y ~ s(x) + z", d)
    assert r.tidy(model, conf_int=True)["term"].tolist() == ["(Intercept)", "z"]
    assert r.tidy(r.anova(model))["term"].tolist() == ["z", "s(x)"]
    with pytest.raises(ValueError, match="only to the parametric terms"):
        r.tidy(model, parametric=False, conf_int=True)


def test_one_coefficient(d):
    table = r.tidy(r.glm("won ~ 1", r.binomial, d), conf_int=True).iloc[0]
    assert table["conf_low"] < table["estimate"] < table["conf_high"]


def test_plans_tunings_and_curves(d):
    plan = r.designTreatmentsN(d, ["x", "g"], "y", verbose=False)
    assert r.tidy(plan)["term"].tolist() == list(r.prepare(plan, d[["x", "g"]][:5]))
    assert r.glance(plan)["n_inputs"].item() == 2
    tuned = r.tune(r.rpart, "y ~ x + z", data=d, ranges={"maxdepth": [1, 3]})
    assert r.glance(tuned)["error"].item() == r.tidy(tuned)["error"].min()
    curve = r.tidy(r.roc(d["won"], d["y"]))
    area = np.trapezoid(curve["sensitivity"], curve["specificity"])
    assert area == pytest.approx(r.auc(d["won"], d["y"]))


def test_mistakes_are_named(d):
    with pytest.raises(
        TypeError, match=r"tidy\(\) does not support the argument 'confint'.*'conf_int'"
    ):
        r.tidy(r.lm("y ~ x", d), confint=True)
    with pytest.raises(TypeError, match=r"tidy\(\) does not support the argument 'conf_int'"):
        r.tidy(r.rpart("y ~ x", d), conf_int=True)
    with pytest.raises(TypeError, match="does not apply to a DataFrame"):
        r.glance(d)
    with pytest.raises(ValueError, match="one penalty"):
        r.augment(r.glmnet("y ~ x + z", d))


@pytest.mark.parametrize("response", ["mpg", "factor(am)"])
def test_a_forest_augments_around_rows_of_zero_weight(response):
    cars = r.data("mtcars").assign(w=[0, 1] * 16)
    r.set_seed(1)
    forest = r.randomForest(f"{response} ~ wt", cars, ntree=50, weights="w")
    fitted = r.augment(forest, cars)[".fitted"]
    assert fitted[1::2].tolist() == r.predict(forest)[cars.index[1::2]].tolist()
    assert fitted[::2].isna().all()


def test_records_and_a_single_row_keep_their_columns():
    cars = r.data("mtcars")[["mpg", "wt"]]
    model = r.lm("mpg ~ wt", cars)
    expected = r.augment(model, newdata=cars[:1]).to_dict("list")
    for rows in (cars[:1].to_dict("records"), cars.iloc[0]):
        assert r.augment(model, newdata=rows).to_dict("list") == expected


def test_training_rows_are_recognised_in_another_time_zone():
    times = pd.date_range("2024-01-01", periods=12, freq="h", tz="Asia/Tokyo")
    rows = pd.DataFrame({"t": times, "y": np.sin(np.arange(12.0))})
    model = r.lm("y ~ t", rows)
    assert ".hat" in r.augment(model, rows.assign(t=times.tz_convert("UTC")))
    assert ".hat" not in r.augment(model, rows.assign(t=times.shift(1)))
