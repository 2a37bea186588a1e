"""Tasks for checking and choosing linear models."""

from functools import partial

import numpy as np
from harness import Code, Task, as_r, ours, r
from regression import ALL, linear

TEN = "y ~ " + " + ".join([*(f"x{j}" for j in range(9)), "g"])


def counts(rows):
    d = linear(rows)
    return d.assign(
        y=np.random.default_rng(3).negative_binomial(2, 2 / (2 + np.exp(d["x1"]))) * 1.0
    )


def tool(name, data, fit, use, r_use=None):
    """Time something done with a fitted model `m`."""
    peer = r("MASS", as_r(r_use or use), "library(boot); m = " + as_r(fit))
    return Task(name, data, ours(use, f"m = {fit}"), {"R": peer})


def tools(rows, formula):
    plain, binary = partial(linear, rows), partial(linear, rows, binary=True)
    lm, glm = f"lm('{formula}', d)", f"glm('{formula}', binomial, d)"
    uses = {
        # The influence is cached, so each run forgets it first.
        "`cooks_distance`": (
            plain, lm, "vars(m).pop('influence', 0); cooks_distance(m)", "cooks.distance(m)"
        ),
        "`rstudent`": (plain, lm, "vars(m).pop('influence', 0); rstudent(m)", "rstudent(m)"),
        "`anova` of `lm`": (plain, lm, "anova(m)"),
        "`confint` of `lm`": (plain, lm, "confint(m)"),
        "printed `summary` of `glm`": (binary, glm, "str(summary(m))", "capture.output(summary(m))"),
        "`drop1` of `lm`": (plain, lm, "drop1(m)"),
        "`drop1` of `glm`": (binary, glm, "drop1(m)"),
        "`add1` of `lm`": (plain, "lm('y ~ x0', d)", f"add1(m, '{formula}')"),
        "`step` of `lm`": (plain, lm, "step(m, trace=0)"),
        "forward `step` of `lm`": (plain, "lm('y ~ 1', d)", f"step(m, '{formula}', trace=0)"),
        "`step` of `glm`": (binary, glm, "step(m, trace=0, steps=5)"),
        "profile `confint`": (binary, f"glm('{TEN}', binomial, d)", "confint(m)"),
        "10-fold logistic `cv_glm`": (binary, glm, "cv_glm(d, m, K=10)"),
        "`simulate`": (plain, lm, "simulate(m, 50)"),
        "`glm_nb`": (partial(counts, rows), "0", f"glm_nb('{formula}', d)"),
    }  # fmt: skip
    return [tool(f"{name}, {rows:,} rows", *use) for name, use in uses.items()]


VIF = Code(
    "from statsmodels.stats.outliers_influence import variance_inflation_factor as vif\n"
    "x = d.drop(columns=['y', 'g']).assign(one=1.0).to_numpy()",
    "[vif(x, j) for j in range(26)]",
)
LOO = "leave-one-out `cv_glm`, 200 rows"
TITLE = "Tools for lm and glm"
TASKS = [
    *tools(200, TEN),
    *tools(20_000, ALL),
    Task(
        "`vif`, 20,000 rows", partial(linear, 20_000), ours("vif(m)", f"m = lm('{ALL}', d)"),
        {"statsmodels": VIF},
    ),
    tool(LOO, partial(linear, 200), f"glm('{TEN}', data=d)", "cv_glm(d, m)"),
    tool(f"logistic {LOO}", partial(linear, 200, True), f"glm('{TEN}', binomial, d)", "cv_glm(d, m)"),
]  # fmt: skip
