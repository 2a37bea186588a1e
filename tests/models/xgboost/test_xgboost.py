import json

import numpy as np
import pytest
import xgboost as library
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import rstylemodels as r


def test_both_spellings_give_the_librarys_numbers(d):
    x, y = d[["x", "z"]].to_numpy(), d["y"].to_numpy()
    expected = library.train({"eta": 0.1, "lambda": 3}, library.DMatrix(x, y), 9).predict(
        library.DMatrix(x)
    )
    book = r.xgboost(
        data=x, label=y, params={"eta": 0.1, "lambda": 3, "objective": "reg:linear"}, nrounds=9
    )
    for model in (
        book,
        r.xgboost(x, y, nrounds=9, learning_rate=0.1, reg_lambda=3),
        r.xgboost("y ~ x + z", d, nrounds=9, params={"learning_rate": 0.9}, eta=0.1, lambda_=3),
        r.xgb_train({"eta": 0.1, "lambda": 3}, r.xgb_DMatrix(d[["x", "z"]], label=d["y"]), 9),
    ):
        assert_array_equal(model.predict(x), expected)
    assert list(book.evaluation_log) == ["iter", "train_rmse"]
    assert_allclose(book.predict(x, predcontrib=True).sum(axis=1), expected, atol=1e-5)


def test_a_formula_gives_labels_back_and_takes_holes(d):
    d = d.assign(x=d["x"].mask(d["w"] == 1)).rename(columns={"z": "z[<1]"})
    model = r.xgboost("g ~ y + x + `z[<1]` + flag", d, nrounds=30)
    assert (model.predict(d) == d["g"]).mean() > 0.9
    assert list(model.predict(d, "response")) == ["ant", "bee", "cow"]
    assert model.predict(d, "contrib")["bee"].shape == (150, 5)
    assert "z[<1]" in str(model.summary())


@pytest.mark.parametrize("trained_sparse", [True, False])
def test_sparse_and_dense_copies_predict_alike(trained_sparse):
    values, present = np.random.default_rng(0).uniform(-0.5, 0.5, size=(2, 300, 12))
    x = sparse.csr_array(values * (present > 0.1))
    x.data[::7] = 0  # stored zeros
    dense = x.toarray()
    model = r.xgboost(x if trained_sparse else dense, np.abs(dense[:, :3]).sum(axis=1), nrounds=10)
    assert_array_equal(model.predict(x), model.predict(dense))


def test_a_huge_sparse_matrix_is_never_made_dense():
    x = sparse.eye_array(200_000, 100_000, format="csr")
    assert len(r.xgboost(x, np.arange(200_000) % 2, nrounds=1).predict(x)) == 200_000


def test_early_stopping_predicts_from_the_best_round(d, capsys):
    train, test = (r.xgb_DMatrix(rows[["x", "z", "g"]], rows["won"]) for rows in (d[:100], d[100:]))
    model = r.xgb_train(
        {"objective": "binary:logistic"}, train, 200, {"test": test}, early_stopping_rounds=4
    )
    assert model.best_iteration == model.evaluation_log["test_logloss"].idxmin() == model.niter - 4
    assert_array_equal(model.predict(test), model.predict(d[100:], nrounds=model.best_iteration))
    assert capsys.readouterr().out.startswith("[1]\ttest-logloss:0.")
    assert r.xgboost("y ~ x", d, eval_set=0.3, early_stopping_rounds=2).best_iteration < 50


def test_cross_validation_is_stratified_and_predicts_out_of_fold(d):
    x, options = d[["x", "z"]], {"objective": "binary:logistic", "max_depth": 2}
    cv = r.xgb_cv(
        x,
        label=d["won"],
        params=options,
        nfold=5,
        nrounds=6,
        metrics="logloss",
        prediction=True,
        verbose=False,
    )
    assert list(cv.evaluation_log)[1:] == [
        f"{a}_logloss_{b}" for a in ("train", "test") for b in ("mean", "std")
    ]
    assert np.ptp([d["won"][fold].sum() for fold in cv.folds]) <= 1
    held = cv.folds[0]
    alone = r.xgboost(x.drop(held), d["won"].drop(held), nrounds=6, params=options)
    assert_allclose(cv.pred[held], alone.predict(x.loc[held]), atol=1e-6)
    again = r.xgb_cv(options, r.xgb_DMatrix(x, d["won"]), 6, folds=cv.folds, verbose=False)
    assert again.evaluation_log.equals(cv.evaluation_log)
    assert "xgb.cv 5-folds" in str(cv)
    assert len(r.plot(cv).collections) == 2


def test_tree_plots_show_the_splits(d):
    model = r.xgboost("y ~ x + z + g", d, nrounds=5, max_depth=2)
    table = r.xgb_importance(model)
    assert_allclose(table[["Gain", "Cover", "Frequency"]].sum(), 1)
    assert [t.get_text() for t in r.xgb_plot_importance(table, 2).get_yticklabels()] == list(
        table["Feature"][:2]
    )
    assert sum(text.get_text().startswith("Value") for text in r.xgb_plot_tree(model, 2).texts) == 4
    assert len(r.xgb_plot_multi_trees(model).texts) == 7


def test_mistakes_are_explained(d):
    with pytest.raises(TypeError, match="'max_dept'.*mean 'max_depth'"):
        r.xgboost("y ~ x", d, params={"max_dept": 2})
    with pytest.raises(ValueError, match="xgboost: Unknown objective"):
        r.xgboost("y ~ x", d, objective="reg:linar")
    with pytest.raises(ValueError, match=r"factor\(y\)"):
        r.xgboost(d[["x"]], d["won"] + 1, objective="binary:logistic")
    with pytest.raises(TypeError, match="weights and weight"):
        r.xgboost(d[["x"]], d["y"], weights=d["w"], weight=d["w"])
    with pytest.raises(ValueError, match="label is missing in 150 rows"):
        r.xgboost(d[["x"]], d["y"] * np.nan)


def test_small_data_trains_on_one_thread_to_the_same_model(monkeypatch):
    rng = np.random.default_rng(0)
    x, y, used, update = rng.normal(size=(500, 4)), rng.normal(size=500), [], library.Booster.update

    def threads(booster):
        return int(json.loads(booster.save_config())["learner"]["generic_param"]["nthread"])

    monkeypatch.setattr(
        library.Booster, "update", lambda b, *a: used.append(threads(b)) or update(b, *a)
    )
    small = r.xgboost(x, y, nrounds=1, nthread=2)
    monkeypatch.setattr("rstylemodels._models.xgboost.library._FEW_CELLS", 0)
    assert r.xgboost(x, y, nrounds=1, nthread=2).predict(x).equals(small.predict(x))
    assert used == [1, 2]


@pytest.mark.parametrize("options", [{}, {"subsample": 0.5}])
def test_folds_give_one_log_on_any_number_of_threads(options):
    x = np.random.default_rng(0).normal(size=(400, 10))
    logs = []
    for threads in (1, 3):
        r.set_seed(1)
        rows = r.xgb_DMatrix(x, x[:, 0] * x[:, 1])
        logs.append(r.xgb_cv(options, rows, 5, 4, verbose=False, nthread=threads).evaluation_log)
    assert logs[0].equals(logs[1])
