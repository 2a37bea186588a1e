"""Tasks for validation. scikit-learn gets arrays, and every core."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Code, Task, ours
from trees import friedman

PREPARE = """
from sklearn import metrics, inspection, model_selection as selection
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
X, y = d.drop(columns='y').to_numpy(float), d['y'].to_numpy()
"""
SCORING = "scoring=['neg_root_mean_squared_error', 'neg_mean_absolute_error', 'r2']"
LINEAR = "m = lm('y ~ .', d)", "m = LinearRegression().fit(X, y)"
FOREST = (
    "m = randomForest('y ~ .', d, ntree=100)",
    "m = RandomForestRegressor(100, max_features=1 / 3, min_samples_split=6, n_jobs=-1).fit(X, y)",
)


def scored(rows):
    rng = np.random.default_rng(5)
    chance = rng.uniform(size=rows)
    return pd.DataFrame({"chance": chance, "y": 1 * (rng.uniform(size=rows) < chance)})


def task(name, data, setups, mine, theirs):
    return Task(
        name, data, ours(mine, setups[0]), {"scikit-learn": Code(PREPARE + setups[1], theirs)}
    )


def cross_validation(name, rows, setups, jobs):
    theirs = f"selection.cross_validate(m, X, y, cv=10, {SCORING}, n_jobs={jobs})"
    return task(name, partial(friedman, rows), setups, "cross_validate(m)", theirs)


TITLE = "Validation"
TASKS = [
    cross_validation("`cross_validate` of `lm`, 200 × 20", 200, LINEAR, 1),
    cross_validation("`cross_validate` of `lm`, 200k × 20", 200_000, LINEAR, -1),
    cross_validation("`cross_validate` of a forest, 2k × 20", 2000, FOREST, 1),
    task(
        "`permutation_importance` of a forest, 2k × 20",
        partial(friedman, 2000),
        FOREST,
        "permutation_importance(m, d)",
        "inspection.permutation_importance(m, X, y)",
    ),
    task(
        "`partial_dependence` of a forest, 2k × 20",
        partial(friedman, 2000),
        FOREST,
        "partial_dependence(m, d, d.columns[0])",
        "inspection.partial_dependence(m, X, [0], grid_resolution=50, method='brute')",
    ),
    task(
        "`learning_curve` of `lm`, 20k × 20",
        partial(friedman, 20_000),
        LINEAR,
        "learning_curve(m, sizes=[0.2, 0.6, 1], k=5)",
        "selection.learning_curve(m, X, y, train_sizes=[0.2, 0.6, 1], cv=5)",
    ),
    task(
        "`validation_curve` of a forest, 500 × 20",
        partial(friedman, 500),
        FOREST,
        "validation_curve(m, mtry=[2, 8], k=3)",
        "selection.validation_curve(m, X, y, param_name='max_features', param_range=[2, 8], cv=3)",
    ),
    task(
        "`model_performance` of `lm`, 200k × 20",
        partial(friedman, 200_000),
        LINEAR,
        "model_performance(m, d)",
        "p = m.predict(X); metrics.root_mean_squared_error(y, p); "
        "metrics.mean_absolute_error(y, p); metrics.r2_score(y, p)",
    ),
    task(
        "`lm` through `as_estimator`, 200k × 20",
        partial(friedman, 200_000),
        (PREPARE, ""),
        "as_estimator(lm).fit(X, y).predict(X)",
        "LinearRegression().fit(X, y).predict(X)",
    ),
    task(
        "`f1`, 1M rows",
        partial(scored, 1_000_000),
        ("guess = d['chance'] > 0.5", "guess = X[:, 0] > 0.5"),
        "f1(d['y'], guess)",
        "metrics.f1_score(y, guess)",
    ),
    task(
        "`rmse`, 1M rows",
        partial(scored, 1_000_000),
        ("", ""),
        "rmse(d['y'], d['chance'])",
        "metrics.root_mean_squared_error(y, X[:, 0])",
    ),
    task(
        "`auc`, 1M rows",
        partial(scored, 1_000_000),
        ("", ""),
        "auc(d['y'], d['chance'])",
        "metrics.roc_auc_score(y, X[:, 0])",
    ),
]
