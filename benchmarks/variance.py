"""Tasks for the analysis of variance."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Task, as_r, ours, r


def experiment(rows):
    """Each subject has one arm, and a row for each task at each visit."""
    random = np.random.default_rng(0)
    subject = np.arange(rows) // 6
    labels = {"id": subject, "arm": subject % 3, "task": np.arange(rows) // 3 % 2}
    labels["visit"] = np.arange(rows) % 3
    d = pd.DataFrame({name: pd.Categorical(codes.astype(str)) for name, codes in labels.items()})
    d["x"] = random.normal(size=rows)
    d["y"] = random.normal(size=rows)[subject] + 0.1 * d["x"] + random.normal(size=rows)
    return d


def task(name, rows, use, fit=""):
    peer = r("car", as_r(use), as_r(fit))
    return Task(f"{name}, {rows:,} rows", partial(experiment, rows), ours(use, fit), {"R": peer})


STRATA = "summary(aov('y ~ arm * task * visit + Error(id/(task * visit))', d))"
TITLE = "Analysis of variance"
TASKS = [
    task("`aov` and its summary", 1_000_000, "summary(aov('y ~ arm * task * visit', d))"),
    task("`aov` with four error strata", 1_800, STRATA),
    task("`TukeyHSD`", 1_000_000, "TukeyHSD(m)", "m = aov('y ~ arm * visit', d)"),
    task("`Anova` of `lm`", 1_000_000, "Anova(m)", "m = lm('y ~ arm * visit + x', d)"),
    task(
        "`Anova` of `glm`", 200_000, "Anova(m)", "m = glm('y > 0 ~ arm * visit + x', binomial, d)"
    ),
]
