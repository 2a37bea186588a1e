"""Tasks for gbm, xgboost and vtreat."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Code, Task, ours, r
from trees import friedman


def gbm_task(name, data, trees, target):
    options = f"data=d, distribution='gaussian', n_trees={trees}, interaction_depth=4"
    peer = r("gbm", f"gbm(y ~ ., {options.replace('_', '.')})")
    return Task(name, data, ours(f"gbm('y ~ .', {options})"), {"gbm": peer}, target)


def xgboost_task(name, call, inputs):
    setup = f"import xgboost as xgb\nX, y = {inputs}, d['y']"
    library = Code(setup, "xgb.train({}, xgb.DMatrix(X, y), 50)")
    return Task(
        name,
        partial(friedman, 500_000),
        ours(call, setup + "\nxgboost"),
        {"library": library},
        0.95,
    )


def messy(rows):
    """Ten numbers with holes, and ten text columns of 5 to 5,000 levels."""
    rng = np.random.default_rng(5)
    d = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    d = d.mask(d > 1.5).assign(y=rng.normal(size=rows))
    for j, levels in enumerate([5, 10, 100, 1000, 5000] * 2):
        d[f"g{j}"] = pd.Categorical(rng.integers(levels, size=rows)).rename_categories("v{}".format)
    return d


def vtreat_task(name, rows):
    setup = "d = d.astype({c: str for c in d if c[0] == 'g'}); plan = designTreatmentsN(d[:20_000], list(d), 'y')"
    return Task(name, partial(messy, rows), ours("prepare(plan, d)", setup))


FRAME = "d.drop(columns='y')"
TASKS = [
    gbm_task("`gbm`, 30k × 20, 200 trees of 4 splits", partial(friedman, 30_000), 200, 5),
    gbm_task("`gbm`, 500 × 12, 2,000 trees of 4 splits", partial(friedman, 500, 12), 2000, 2),
    xgboost_task(
        "`xgboost`, array of 500k × 20", "xgboost(X, y, nrounds=50)", FRAME + ".to_numpy()"
    ),
    xgboost_task("`xgboost`, formula on 500k × 20", "xgboost('y ~ .', d, nrounds=50)", FRAME),
    vtreat_task("vtreat `prepare`, 100k × 20", 100_000),
]
