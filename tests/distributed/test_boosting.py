import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import rstylemodels as rs

xgboost = pytest.importorskip("xgboost")


@pytest.fixture(scope="module")
def frame():
    """With few distinct values, so that the library's bins don't depend on the partitions."""
    rng, count = np.random.default_rng(3), 900
    data = pd.DataFrame(
        {"a": rng.integers(-20, 20, count) / 10, "g": rng.choice(list("pqr"), count)}
    )
    data.loc[860:, "g"] = "only last"
    y = data.a + 2 * (data.g == "only last") + rng.normal(size=count)
    data = data.assign(y=y, w=rng.integers(1, 4, count), events=rng.poisson(2, count))
    data["kind"] = np.select([data.index < 30, y < 0], ["first", "low"], "high")
    data.loc[::50, "a"] = np.nan
    data.loc[100:119, ["y", "kind"]] = None  # the whole of one partition
    return data


def split(data, edges=(0, 100, 100, 120, 500, 850, 900)):
    return dd.from_map(lambda a, b: data.iloc[a:b], edges[:-1], edges[1:], meta=data.iloc[:0])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ scale(a) + g", {"weights": "w", "subset": "events > 0"}),
        ("kind ~ a + g", {}),
        ("events ~ a + offset(log(w))", {"objective": "count:poisson", "tree_method": "approx"}),
    ],
)
def test_the_model_is_the_one_trained_in_memory(frame, formula, options):
    options = {"nrounds": 4, "max_depth": 2, "monitor_training": True, **options}
    there, here = (rs.xgboost(formula, data, **options) for data in (split(frame), frame))
    assert type(there) is type(here) and (there.nobs(), there.levels) == (here.nobs(), here.levels)
    np.testing.assert_allclose(there.predict(frame, "raw"), here.predict(frame, "raw"), atol=1e-5)
    assert_frame_equal(there.evaluation_log, here.evaluation_log, rtol=1e-5)
    assert_frame_equal(
        rs.model_performance(there, split(frame)), rs.model_performance(there, frame), rtol=1e-5
    )


def test_early_stopping_and_what_the_model_keeps(frame, capsys):
    rs.set_seed(1)
    model = rs.xgboost(
        "y ~ a + g",
        split(frame),
        nrounds=200,
        eta=1,
        eval_set=0.3,
        early_stopping_rounds=2,
        verbose=True,
    )
    assert model.best_iteration == model.evaluation_log["eval_rmse"].idxmin() == model.niter - 2
    assert capsys.readouterr().out.count("eval-rmse") == model.niter
    assert 0.6 < model.nobs() / len(frame) < 0.8
    copy = pickle.loads(pickle.dumps(model))
    assert copy.predict(frame).equals(model.predict(frame)) and copy.training is None
    assert model.update(nrounds=2).niter == 2
    with pytest.raises(ValueError, match="fitted to a Dask frame"):
        model.predict()
    with pytest.raises(ValueError, match="fitted to a Dask frame"):
        rs.cross_validate(model)


def test_refusals_name_the_cause(frame):
    data = split(frame)
    with pytest.raises(ValueError, match="xgboost: .*label must be"):  # in one partition only
        rs.xgboost("I(events - (g == 'only last') * 9) ~ a", data, objective="count:poisson")
    with pytest.raises(ValueError, match="gblinear"):
        rs.xgboost("y ~ a", data, booster="gblinear")
    with pytest.raises(TypeError, match="eval_set must be a share"):
        rs.xgboost("y ~ a", data, eval_set=frame.index[:9])
    with pytest.raises(TypeError, match="weights must be a column's name"):
        rs.xgboost("y ~ a", data, weights=frame.w)
    for x in (data[["a"]], da.ones((900, 2))):
        with pytest.raises(TypeError, match="use a formula"):
            rs.xgboost(x, frame.events)


@pytest.mark.parametrize(
    ("response", "objective"),
    [("y > 0", "binary:logistic"), ("kind", "multi:softprob"), ("kind", "multi:softmax")],
)
def test_areas_are_over_all_rows_when_the_classes_lie_apart(frame, response, objective):
    rows = frame.dropna().eval(f"label = {response}").sort_values("label", ignore_index=True)
    edges = (0, rows["label"].eq(rows["label"][0]).sum(), len(rows))
    options = {"nrounds": 3, "max_depth": 2, "weights": "w", "monitor_training": True}
    options["eval_metric"] = ["aucpr", "auc", "mlogloss" if response == "kind" else "logloss"]
    there, here = (
        rs.xgboost("label ~ a + g", data, objective=objective, **options)
        for data in (split(rows, edges), rows)
    )
    assert_frame_equal(there.evaluation_log, here.evaluation_log, rtol=1e-5)
    np.testing.assert_allclose(
        there.predict(rows, "response"), here.predict(rows, "response"), atol=1e-5
    )
    options |= {"eval_metric": "aucpr", "nrounds": 40, "eval_set": 0.3, "early_stopping_rounds": 2}
    rs.set_seed(1)
    stopped = rs.xgboost("label ~ a + g", split(rows, edges), objective=objective, **options)
    assert stopped.best_iteration == stopped.evaluation_log["eval_aucpr"].idxmax()
    assert stopped.niter == stopped.best_iteration + 2


def test_awkward_units_and_zero_weights_are_as_in_memory(frame):
    rows = frame.assign(a=2e9 + frame.a * 10, y=1 + frame.y * 1e-8, w=(frame.w - 1) * 1e-7)
    options = {"nrounds": 4, "max_depth": 2, "weights": "w", "monitor_training": True}
    options["monotone_constraints"] = {"a": 1}
    there, here = (rs.xgboost("y ~ a + g", data, **options) for data in (split(rows), rows))
    assert there.nobs() == here.nobs() == (rows.w[rows.y.notna()] > 0).sum()
    assert rs.r_squared(rows.y[200:], there.predict(rows[200:])) > 0.4
    np.testing.assert_allclose(there.predict(rows), here.predict(rows), rtol=0, atol=1e-12)
    assert_frame_equal(there.evaluation_log, here.evaluation_log, rtol=1e-5, atol=0)


def test_an_area_from_binned_scores_is_close_for_a_rare_class():
    from rstylemodels._models.xgboost.partition_areas import pooled_areas

    rng = np.random.default_rng(0)
    labels = rng.random(100_000) < 0.01
    scores = rng.normal(size=len(labels)) + 2 * labels
    matrix = xgboost.DMatrix(scores[:, None], labels, base_margin=scores)
    found = pooled_areas(["auc", "aucpr"], scores, matrix)
    text = xgboost.train({"eval_metric": ["auc", "aucpr"]}, matrix, 0).eval(matrix)
    expected = [float(cell.partition(":")[2]) for cell in text.split()[1:]]
    np.testing.assert_allclose([area for _, area in found], expected, atol=1e-4)
