"""Tasks for checking and choosing linear models, and for random draws."""

from functools import partial

import numpy as np
from harness import Task, ours, r
from regression import ALL, linear

TEN = "y ~ " + " + ".join([*(f"x{j}" for j in range(9)), "g"])


def counts(rows):
    d = linear(rows)
    return d.assign(
        y=np.random.default_rng(3).negative_binomial(2, 2 / (2 + np.exp(d["x1"]))) * 1.0
    )


def tool(name, data, fit, use, r_use=None):
    """Time something done with a fitted model `m`. In `fit` and `use`, quotes mark formulas."""
    in_r = (r_use or use).replace("'", "").replace("_", ".")
    peer = r("MASS", in_r, "library(boot); m = " + fit.replace("'", ""))
    return Task(name, data, ours(use, f"import matplotlib.pyplot as plt\nm = {fit}"), {"R": peer})


def tools(rows, formula):
    plain, binary = partial(linear, rows), partial(linear, rows, binary=True)
    lm, glm = f"lm('{formula}', d)", f"glm('{formula}', binomial, d)"
    uses = {
        # The influence is cached, so each run forgets it first.
        "`cooks_distance`": (
            plain, lm, "vars(m).pop('influence', 0); cooks_distance(m)", "cooks.distance(m)"
        ),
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
        "`plot` of `lm` to PNG": (
            plain, lm, "plot(m)[0].figure.savefig('plot.png'); plt.close()",
            'png("plot.png", 840, 680); par(mfrow = c(2, 2)); plot(m); dev.off()',
        ),
    }  # fmt: skip
    return [tool(f"tools: {name}, {rows:,} rows", *use) for name, use in uses.items()]


DRAWS = ["rbinom(1e6, 20, 0.3)", "rbinom(1e6, 500, 0.4)", "rpois(1e6, 4)", "rpois(1e6, 40)"]
DRAWS += ["rexp(1e6)", "rgamma(1e6, 0.5)", "rgamma(1e6, 3)", "rnorm(1e6)", "sample(1e6)"]
LOO = "leave-one-out `cv_glm`, 200 rows"
TASKS = [
    *tools(200, TEN),
    *tools(20_000, ALL),
    tool(f"tools: {LOO}", partial(linear, 200), f"glm('{TEN}', data=d)", "cv_glm(d, m)"),
    tool(f"tools: logistic {LOO}", partial(linear, 200, True), f"glm('{TEN}', binomial, d)", "cv_glm(d, m)"),
    *(tool(f"draws: `{draw}`", lambda: linear(10), "0", draw) for draw in DRAWS),
]  # fmt: skip
