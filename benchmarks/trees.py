"""Tasks for rpart, bagging and forests."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Code, Task, ours, r


def spam():
    from rstylemodels import data

    return data("spam").rename(columns={"type": "y"})


def friedman(rows, columns=20, classes=0, levels=0):
    """Friedman's first function among noise, perhaps cut into classes, or with two big factors."""
    rng = np.random.default_rng(3)
    x = rng.uniform(size=(columns, rows))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    d = pd.DataFrame(x.T).add_prefix("x")
    for name in ("f", "g") if levels else ():
        d[name] = pd.Categorical(rng.integers(levels, size=rows))
        y = y + rng.normal(0, 2, levels)[d[name].cat.codes]
    y = y + rng.normal(size=rows)
    return d.assign(y=pd.Categorical(pd.qcut(y, classes, labels=False)) if classes else y)


def rpart_task(name, data):
    return Task(name, data, ours("rpart('y ~ .', d)"), {"rpart": r("rpart", "rpart(y ~ ., d)")}, 5)


def scikit_forest(trees, regression, then="", oob=True):
    kind = "Regressor" if regression else "Classifier"
    options = "max_features=1/3, min_samples_split=6" if regression else "max_features='sqrt'"
    setup = f"from sklearn.ensemble import RandomForest{kind} as F\n"
    setup += "X = d.drop(columns='y').astype(float).to_numpy()\n"
    fit = f"m = F({trees}, {options}, oob_score={oob}, n_jobs=-1).fit(X, d['y'])"
    return Code(setup + fit, then) if then else Code(setup, fit)


def forest_task(name, data, trees, target=2, regression=False, permute=False, ranger_options=""):
    mtry = ", mtry = (ncol(d) - 1) %/% 3" if regression else ""
    importance = ", importance = 'permutation'" if permute else ""
    call = f"ranger(x = X, y = d$y, num.trees = {trees}{mtry}{importance}{ranger_options})"
    peers = {"ranger": r("ranger", call, "X = d[names(d) != 'y']")}
    if not permute:  # scikit-learn has no out-of-bag permutation importance
        peers["scikit-learn"] = scikit_forest(trees, regression)
    fit = ours(f"randomForest('y ~ .', d, ntree={trees}, importance={permute})", WARM)
    return Task(name, data, fit, peers, target)


WARM = "randomForest('y ~ .', d.iloc[::len(d) // 100, -3:], ntree=2, importance=True)"
ORDERED = ", respect.unordered.factors = 'order'"
TASKS = [
    rpart_task("`rpart` with 10-fold CV, spam", spam),
    rpart_task("`rpart` with 10-fold CV, 100k × 20", partial(friedman, 10**5)),
    Task("`bagging`, spam", spam, ours("bagging('y ~ .', d)"), {"ipred": r("ipred", "bagging(y ~ ., d)")}),
    forest_task("forest, spam, 500 trees", spam, 500, 2.5),
    forest_task("forest, regression, 50k × 20, 30 trees", partial(friedman, 50_000), 30, 3, True),
    forest_task("forest, 1,500 × 3,000, 200 trees", partial(friedman, 1500, 3000, 2), 200, 3),
    forest_task("forest, 150 × 5, 500 trees", partial(friedman, 150, 5, 3), 500),
    forest_task("forest with permutation importance, spam", spam, 500, permute=True),
    forest_task("forest, 26 classes, 20k × 20, 50 trees", partial(friedman, 20_000, 20, 26), 50),
    forest_task(
        "forest, factors of 500 levels, 20k rows, 50 trees",
        partial(friedman, 20_000, 8, 0, 500), 50, regression=True, ranger_options=ORDERED,
    ),
    Task(
        "`predict` of a forest, 50k rows, 100 trees",
        partial(friedman, 50_000, 20, 2),
        ours("predict(m, d)", "m = randomForest('y ~ .', d, ntree=100)"),
        {
            "ranger": r("ranger", "predict(m, d)", "m = ranger(y ~ ., d, num.trees = 100)"),
            "scikit-learn": scikit_forest(100, False, "m.predict(X)", oob=False),
        },
    ),
    Task(
        "`predict` of a forest, one row, 500 trees",
        partial(friedman, 500, 8, 2),
        ours("predict(m, one)", "m = randomForest('y ~ .', d); one = d[:1]"),
        {"randomForest": r("randomForest", "predict(m, one)", "m = randomForest(y ~ ., d); one = d[1, ]")},
    ),
]  # fmt: skip
