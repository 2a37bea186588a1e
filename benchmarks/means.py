"""Tasks for marginal means."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Task, as_r, ours, r

FIT = "lm('y ~ g * h + x', d)"
USES = {
    "`emmeans`": ("emmeans(m, '~ g | h')", "summary(emmeans(m, ~ g | h))"),
    "315 Tukey comparisons with intervals": (
        "pairs(emmeans(m, '~ g | h'), infer=True)",
        "summary(pairs(emmeans(m, ~ g | h)), infer = TRUE)",
    ),
    "`emtrends`": ("emtrends(m, '~ g | h', var='x')", "summary(emtrends(m, ~ g | h, var = 'x'))"),
}


def experiment(rows):
    random = np.random.default_rng(5)
    g, h = random.integers(15, size=rows), random.integers(3, size=rows)
    x = random.normal(size=rows)
    factors = {"g": pd.Categorical([f"g{i}" for i in g]), "h": pd.Categorical([f"h{i}" for i in h])}
    return pd.DataFrame({"y": g / 50 + x + random.normal(size=rows), "x": x, **factors})


TITLE = "Marginal means"
TASKS = [
    Task(
        f"{name}, {rows:,} rows",
        partial(experiment, rows),
        ours(use, f"m = {FIT}"),
        {"R": r("emmeans", r_use, f"m = {as_r(FIT)}")},
    )
    for rows in (500, 200_000)
    for name, (use, r_use) in USES.items()
]
