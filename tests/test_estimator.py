import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rstylemodels as r

CLASSIFIERS = {
    "glm": (r.glm, {"family": r.binomial}),
    "gam": (r.gam, {"family": "binomial"}),
    "cv_glmnet": (r.cv_glmnet, {"family": "binomial"}),
    "rpart": (r.rpart, {"method": "class"}),
    "bagging": (r.bagging, {"mode": "classification", "nbagg": 5}),
    "randomForest": (r.randomForest, {"mode": "classification", "ntree": 20}),
    "gbm": (r.gbm, {"distribution": "bernoulli", "n_trees": 20}),
    "xgboost": (r.xgboost, {"objective": "binary:logistic", "nrounds": 5}),
    "svm": (r.svm, {"type": "C-classification"}),
}


def test_a_pipeline_agrees_with_scikit_learns_own_regression(d):
    x, y = d[["x", "z"]], d["y"]
    ours, theirs = (
        make_pipeline(StandardScaler(), last) for last in (r.as_estimator(r.lm), LinearRegression())
    )
    assert_allclose(cross_val_score(ours, x, y), cross_val_score(theirs, x, y))
    weighted = r.as_estimator(r.lm, "y ~ x0 + x1").fit(x.to_numpy(), y, sample_weight=d["w"])
    assert_allclose(weighted.model_.coef()[1:], LinearRegression().fit(x, y, d["w"]).coef_)


def test_a_search_over_formulas_and_options(d):
    grid = {"formula": ["y ~ x + z + g", "y ~ s(x) + z + g"], "method": ["GCV.Cp", "REML"]}
    search = GridSearchCV(r.as_estimator(r.gam, "y ~ x"), grid, cv=3).fit(
        d[["x", "z", "g"]], d["y"]
    )
    assert search.best_params_["formula"] == "y ~ s(x) + z + g"
    expected = r.gam(data=d, **search.best_params_).predict(d)
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(d), expected)


@pytest.mark.parametrize(
    ("name", "labels"),
    list(zip(CLASSIFIERS, itertools.cycle([(0, 1), (False, True), ("Yes", "no"), (10, 9)]))),
)
def test_classes_come_back_as_they_were_given(d, name, labels):
    function, options = CLASSIFIERS[name]
    x, y = d[["x", "z"]], np.array(labels)[(d["y"] > 0.3) * 1]
    estimator = r.as_estimator(function, **options)
    assert is_classifier(estimator)
    assert (
        cross_val_score(estimator, x, y, scoring="roc_auc", cv=2, error_score="raise").min() > 0.7
    )
    guess = estimator.fit(x, y).predict(x)
    assert guess.dtype == y.dtype
    assert estimator.score(x, y) == np.mean(guess == y) > 0.7


def test_probabilities_agree_with_scikit_learns_own(d):
    x, y = d[["x", "z"]], d["won"]
    ours, theirs = (
        r.as_estimator(r.glm, family=r.binomial()),
        LogisticRegression(C=np.inf, tol=1e-10),
    )
    found = [cross_val_predict(e, x, y, method="predict_proba") for e in (ours, theirs)]
    assert_allclose(*found, atol=1e-6)
    both = VotingClassifier([("ours", ours), ("theirs", theirs)], voting="soft").fit(x, y)
    assert_array_equal(both.predict(x), theirs.fit(x, y).predict(x))
    assert not hasattr(r.as_estimator(r.lm).fit(x, d["y"]), "predict_proba")


def test_the_response_may_stay_in_the_frame(d):
    estimator = r.as_estimator(r.lm, "log(x) ~ y + z").fit(d)
    assert estimator.score(d) == pytest.approx(r.summary(estimator.model_).r_squared)
    iris = r.data("iris")
    assert r.as_estimator(r.rpart, "Species ~ .").fit(iris).score(iris) == 0.96


def test_a_sparse_matrix(d):
    x = d[["x", "z"]].to_numpy()
    estimator = r.as_estimator(r.svm, scale=False)
    dense = clone(estimator).fit(x, d["g"]).predict(x)
    assert_array_equal(
        estimator.fit(sparse.coo_array(x), d["g"]).predict(sparse.csr_array(x)), dense
    )


def test_mistakes_are_named(d):
    with pytest.raises(ValueError, match=r"log\(x\) would be scored against y itself"):
        r.as_estimator(r.lm, "log(x) ~ z").fit(d, d["x"])
    with pytest.raises(TypeError, match="'ntrees'.*mean 'ntree'"):
        r.as_estimator(r.randomForest).set_params(ntrees=5).fit(d[["x"]], d["y"])
    with pytest.raises(ValueError, match=r"fit\(\) first"):
        r.as_estimator(r.lm).predict(d)
    iris = r.data("iris")
    with pytest.warns(r.ModelWarning, match="mode='classification'"):
        cross_val_score(r.as_estimator(r.rpart), iris.iloc[:, :4], iris["Species"], cv=3)


def test_scikit_learn_is_not_required():
    script = """
import sys
sys.modules["sklearn"] = None
from rstylemodels import as_estimator, lm
assert round(as_estimator(lm).fit([[1], [2], [4]], [2, 4, 8]).predict([[3]])[0]) == 6
"""
    subprocess.run([sys.executable, "-c", script], check=True)
