"""Tasks for the classical tests."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Task, as_r, ours, r


def measurements(rows):
    rng = np.random.default_rng(17)
    d = pd.DataFrame({"x": rng.normal(size=rows), "y": rng.normal(size=rows)})
    for name, count in {"a": 2, "b": 2, "g": 8}.items():
        d[name] = pd.Categorical.from_codes(
            rng.integers(count, size=rows), list("stuvwxyz")[:count]
        )
    return d


def task(code, rows=1_000_000, package="stats"):
    """A column is written as R writes it, ``d$x``."""
    in_python = code.replace("$", ".")
    peers = {"R": r(package, as_r(code))}
    name = f"`{in_python}`, {rows:,} rows"
    return Task(name, partial(measurements, rows), ours(in_python), peers, 1, rows == 1_000_000)


CALLS = [
    "t_test(d$x, d$y)",
    "t_test(d$x)",
    "t_test('y ~ a', data=d)",
    "var_test(d$x, d$y)",
    "wilcox_test('y ~ a', data=d)",
    "cor_test(d$x, d$y)",
    'cor_test(d$x, d$y, method="spearman")',
    "ks_test(d$x, d$y)",
    'ks_test(d$x, "pnorm")',
    "kruskal_test('y ~ g', data=d)",
    "oneway_test('y ~ g', data=d)",
    "bartlett_test('y ~ g', data=d)",
    "pairwise_t_test(d$y, d$g)",
    "chisq_test(d$a, d$g)",
    "fisher_test(d$a, d$b)",
    "mcnemar_test(d$a, d$b)",
    "xtabs('~ a + g', data=d)",
    "p_adjust(pnorm(d$x))",
    "acf(d$x, plot=False)",
]
TITLE = "Classical tests"
TASKS = [
    *map(task, CALLS),
    task("leveneTest('y ~ g', data=d)", package="car"),
    task("wilcox_test(d$x, d$y, conf_int=True)", 20_000),
    task('cor_test(d$x, d$y, method="kendall")', 5_000),
]
