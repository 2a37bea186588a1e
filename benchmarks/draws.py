"""Tasks for random draws, and for splitting rows at random."""

from functools import partial

import pandas as pd
from everyday import survey
from harness import Task, as_r, ours, r


def draw(code, weight_count=0):
    """`w` is that many weights."""
    name = f"`{code}`" + f", {weight_count:,} weights" * bool(weight_count)
    setup = f"set_seed(1); w = runif({weight_count})"
    peer = r("stats", as_r(code), as_r(setup))
    return Task(name, lambda: pd.DataFrame({"unused": [0]}), ours(code, setup), {"R": peer})


def split(name, package, code, r_code):
    peers = {package: r(package, r_code)}
    return Task(f"{name}, 100k rows", partial(survey, 100_000), ours(code), peers)


DRAWS = ["rbinom(1e6, 20, 0.3)", "rbinom(1e6, 500, 0.4)", "rpois(1e6, 4)", "rpois(1e6, 40)"]
DRAWS += ["rexp(1e6)", "rgamma(1e6, 0.5)", "rgamma(1e6, 3)", "runif(1e6)", "rnorm(1e6)"]
DRAWS += ["rnorm(100)", "sample(100)", "sample(1e6)", "sample(1e6, replace=True)"]
TITLE = "Draws and splits"
TASKS = [
    *map(draw, DRAWS),
    draw("sample(5, 1e6, True, w)", 5),
    draw("sample(1000, 1e6, True, w)", 1000),
    draw("sample(20000, 5000, prob=w)", 20_000),
    split(
        "`createDataPartition`",
        "caret",
        "createDataPartition(d['buys'])",
        "createDataPartition(d$buys)",
    ),
    split(
        "`initial_split` by strata, with both parts",
        "rsample",
        "s = initial_split(d, strata='y'); training(s), testing(s)",
        "{s <- initial_split(d, strata = y); training(s); testing(s)}",
    ),
    split("`sample_split`", "caTools", "sample_split(d['buys'])", "sample.split(d$buys)"),
]
