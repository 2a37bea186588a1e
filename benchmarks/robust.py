"""Tasks for robust covariances, and for the tests and diagnostics of a regression."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Code, Task, as_r, ours, r

FORMULA = "y ~ x0 + x1 + x2 + x3 + x4"


def panel(rows):
    """A hundred rows for each firm, in random order."""
    random = np.random.default_rng(0)
    d = pd.DataFrame(random.normal(size=(rows, 5)), columns=[f"x{j}" for j in range(5)])
    firm = random.integers(rows // 100, size=rows)
    errors = random.normal(size=rows // 100)[firm] + random.normal(size=rows)
    return d.assign(y=d.sum(axis=1) + errors, firm=firm)


def tool(name, use):
    """Time something done with a fitted model `m`, which must first forget its cached influence."""
    fit = f"m = lm('{FORMULA}', d)"
    return Task(
        f"{name}, 1,000,000 rows",
        partial(panel, 1_000_000),
        ours(f"vars(m).pop('influence', 0); {use}", fit),
        {"R": r("lmtest", as_r(use), f"library(sandwich); {as_r(fit)}")},
    )


CLUSTERED = f"vcovCL(lm('{FORMULA}', d), cluster='~ firm')"
TITLE = "Robust errors and regression tests"
TASKS = [
    Task(
        "`lm` and `vcovCL`, 500,000 rows, 5,000 clusters",
        partial(panel, 500_000),
        ours(CLUSTERED),
        {
            "statsmodels": Code(
                "from statsmodels.formula.api import ols",
                f"ols('{FORMULA}', d).fit(cov_type='cluster', cov_kwds={{'groups': d.firm}})",
            ),
            "sandwich": r("sandwich", as_r(CLUSTERED)),
        },
    ),
    tool("`vcovHC`", "vcovHC(m)"),
    tool("`NeweyWest`", "NeweyWest(m)"),
    tool("`bptest`", "bptest(m)"),
    tool("`dwtest`", "dwtest(m)"),
    tool("`influence_measures`", "influence_measures(m)"),
]
