"""Tasks on data shaped like a survey: skewed numbers, ties, text columns, and missing values."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Task, as_r, ours, r


def survey(rows, questions=6):
    rng = np.random.default_rng(8)
    d = pd.DataFrame(rng.integers(1, 8, size=(rows, questions)) * 1.0).add_prefix("q")
    d["income"], d["age"] = (
        rng.lognormal(10, 1, rows).round(-2) + 100,
        rng.integers(18, 90, rows) * 1.0,
    )
    for name, count in {"region": 12, "job": 40}.items():
        chances = rng.dirichlet(np.full(count, 3))
        d[name] = pd.Categorical(rng.choice(count, rows, p=chances)).rename_categories(
            f"{name}{{}}".format
        )
    signal = (
        np.log(d["income"]) - 10 + (d["q0"] > 4) + np.sin(d["age"] / 12) + d["region"].cat.codes % 3
    )
    d["y"] = signal + rng.normal(size=rows)
    d["buys"] = pd.Categorical.from_codes(
        1 * (signal + rng.logistic(size=rows) > 1.5), ["no", "yes"]
    )
    return d.assign(income=d["income"].mask(rng.random(rows) < 0.02))


def task(name, data, package, timed, setup="0", r_timed=None, r_setup=None):
    peer = r(
        package, r_timed or as_r(timed), "library(splines); one = d[1, ]; " + as_r(r_setup or setup)
    )
    return Task(name, data, ours(timed, f"one = d[:1]; {setup}"), {"R": peer})


TALL, WIDE, FEW = partial(survey, 100_000), partial(survey, 3000, 600), partial(survey, 3000)
RICH = "y ~ ns(age, 4) * region + poly(q0, 2) + log(income) + job"
LM, TREE = f"m = lm('{RICH}', d)", "m = rpart('buys ~ . - y', d)"
TEXT = "d = d.astype({'region': str, 'job': str})"
R_TEXT = "d$region = as.character(d$region); d$job = as.character(d$job)"
GUESS = "guess = d['buys'].where(d['y'] < 2, 'yes')"
R_GUESS = 'guess = d$buys; guess[d$y >= 2] = "yes"'
CURVE = {
    "setup": "curve = roc(d['buys'], d['y'])",
    "r_setup": "curve = roc(d$buys, d$y, quiet=TRUE)",
}
GBM = """m = gbm('y ~ . - buys', "gaussian", d, n_trees=100)"""
GAM = "m = gam('y ~ s(age) + s(log(income)) + region', data=d)"
TITLE = "Survey-like data"
TASKS = [
    task("`model_matrix` with splines and factors, 100k rows", TALL, "stats", f"model_matrix('{RICH}', d)"),
    task("`model_frame`, 100k rows", TALL, "stats", "model_frame('y ~ .', d)"),
    task("`lm` with text columns, 100k rows", TALL, "stats", "lm('y ~ . - buys', d)", TEXT, r_setup=R_TEXT),
    task("`lm` with splines and factors, 100k rows", TALL, "stats", LM),
    task("`lm` and summary, 3k × 600", WIDE, "stats", "summary(lm('y ~ . - buys', d))"),
    task("logistic `glm` with factors, 100k rows", TALL, "stats", "glm('buys ~ . - y', binomial, d)"),
    task("`anova` of `glm`, 3k rows", FEW, "stats", "anova(m)", "m = glm('buys ~ . - y', binomial, d)"),
    task("`update` of `lm`, 3k rows", FEW, "stats", "update(m, '. ~ . + q1')", LM),
    task("`predict` of `lm` with errors, 100k rows", TALL, "stats", "predict(m, d, se_fit=True)", LM),
    task("`predict` of `gam` with errors, 100k rows", TALL, "mgcv", "predict(m, d, se_fit=True)", GAM),
    task("`rpart` with factors and holes, 100k rows", TALL, "rpart", TREE),
    task("`predict` of `rpart`, 100k rows", TALL, "rpart", "predict(m, d)", TREE),
    task("`predict` of `rpart`, one row", FEW, "rpart", "predict(m, one)", TREE),
    task("`predict` of `gbm`, 100k rows", TALL, "gbm", "predict(m, d, n_trees=100)", GBM),
    task("`table`, 100k rows", TALL, "base", 'table(d["region"], d["job"])', r_timed="table(d$region, d$job)"),
    task("`roc`, 100k rows", TALL, "pROC", 'roc(d["buys"], d["y"])', r_timed="roc(d$buys, d$y, quiet=TRUE)"),
    task("`ci_auc`, 100k rows", TALL, "pROC", "ci_auc(curve)", r_timed="ci.auc(curve)", **CURVE),
    task("`coords`, 100k rows", TALL, "pROC", 'coords(curve, "best")', **CURVE),
    task(
        "`confusionMatrix`, 100k rows", TALL, "caret", 'confusionMatrix(guess, d["buys"])', GUESS,
        "confusionMatrix(guess, d$buys)", R_GUESS,
    ),
]  # fmt: skip
