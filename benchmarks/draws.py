"""Tasks for random draws."""

import pandas as pd
from harness import Task, ours, r

DRAWS = ["rbinom(1e6, 20, 0.3)", "rbinom(1e6, 500, 0.4)", "rpois(1e6, 4)", "rpois(1e6, 40)"]
DRAWS += ["rexp(1e6)", "rgamma(1e6, 0.5)", "rgamma(1e6, 3)", "rnorm(1e6)", "sample(1e6)"]
TASKS = [
    Task(f"`{draw}`", lambda: pd.DataFrame({"unused": [0]}), ours(draw), {"R": r("stats", draw)})
    for draw in DRAWS
]
