"""Fit generated additive models here and in live R, and count where the criteria agree.

RSCRIPT=/path/to/Rscript python tests/parity/generated_gams.py [--count 200] [--seed 1]
"""

import argparse
import json
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import rstylemodels as r

TERMS = [
    "s({a})", "s({a}, k = 20)", "s({a}, m = 3)", "s({a}, m = 1)", "s({a}, bs = 'ts')",
    "s({a}, bs = 'cr')", "s({a}, bs = 'cc')", "s({a}, bs = 'ps')", "s({a}, bs = 'cp', k = 8)",
    "s({a}, bs = 'ps', m = c(2, 1), k = 15)", "s({a}, {b}, k = 20)", "s({a}, {b}, bs = 'ts', k = 12)",
    "te({a}, {b}, k = 4)", "te({a}, {b}, bs = c('tp', 'ps'), k = c(4, 5))",
    "s({a}) + s({b}) + ti({a}, {b}, k = 4)", "s({a}) + s({a}, {b}, k = 15)",
    "te({a}, {b}, x0, k = 3)", "g + s({a}, by = g, k = 6)", "g + s({a}, by = g, k = 6, id = '{a}')",
    "s({a}, by = {b}, k = 6)", "s({a}, id = '{a}') + s({b}, id = '{a}')", "{a} + s(h, bs = 're')",
    "s({a}, g, bs = 're')", "s({a}, k = 5, fx = TRUE)",
]  # fmt: skip
FAMILIES = {
    "gaussian()": lambda rng, f: f + rng.normal(size=len(f)),
    "poisson()": lambda rng, f: rng.poisson(np.exp(f / 2 + 1)),
    "quasipoisson()": lambda rng, f: rng.negative_binomial(4, 4 / (4 + np.exp(f / 2 + 1))),
    "binomial()": lambda rng, f: rng.binomial(1, expit(f)),
    "binomial('probit')": lambda rng, f: rng.binomial(1, expit(f)),
    "Gamma('log')": lambda rng, f: rng.gamma(3, np.exp(f / 2) / 3),
    "negbin(3)": lambda rng, f: rng.negative_binomial(3, 3 / (3 + np.exp(f / 2 + 1))),
    "nb()": lambda rng, f: rng.negative_binomial(3, 3 / (3 + np.exp(f / 2 + 1))),
    "Tweedie(1.4)": lambda rng, f: rng.gamma(1.5 * rng.poisson(np.exp(f / 3 + 0.5)), np.exp(f / 6)),
    "tw()": lambda rng, f: rng.gamma(1.5 * rng.poisson(np.exp(f / 3 + 0.5)), np.exp(f / 6)),
    "betar()": lambda rng, f: rng.beta(12 * expit(f / 2), 12 * expit(-f / 2)),
    "scat()": lambda rng, f: f + rng.standard_t(5, len(f)),
}
R_SCRIPT = """
suppressMessages(library(mgcv)); setwd(commandArgs(TRUE))
answers <- lapply(jsonlite::read_json("problems.json"), function(p) tryCatch({
  d <- read.csv(p$file, stringsAsFactors = TRUE)
  m <- suppressWarnings(gam(as.formula(p$formula), eval(parse(text = p$family)), d,
    method = p$method, select = p$select, gamma = p$gamma))
  list(score = unname(m$gcv.ubre), edf = sum(m$edf), aic = AIC(m), tests = summary(m)$s.table)
}, error = function(e) list(error = conditionMessage(e))))
jsonlite::write_json(answers, "answers.json", digits = NA, auto_unbox = TRUE)
"""


def generate(rng, path):
    count, family = int(rng.choice([200, 400, 1000])), str(rng.choice(list(FAMILIES)))
    d = pd.DataFrame({f"x{j}": rng.uniform(size=count) for j in range(7)})
    g, h = rng.integers(3, size=count), rng.integers(rng.choice([8, 40]), size=count)
    shapes = [np.sin(6 * d.x1), d.x2 * d.x1, np.exp(2 * d.x3) / 3, d.x4 * g / 2, np.abs(d.x5 - 0.5)]
    truth = rng.uniform(size=5).round() @ shapes + rng.normal(0, 0.4, 40)[h] * rng.integers(2)
    truth = (truth - truth.mean()) * rng.choice([0.3, 1, 2])
    d = d.assign(g=[f"g{k}" for k in g], h=[f"h{k}" for k in h], y=FAMILIES[family](rng, truth))
    d.to_csv(path, index=False)
    chosen = rng.choice(TERMS, rng.integers(1, 4), replace=False)
    terms = [term.format(a=f"x{2 * j + 1}", b=f"x{2 * j + 2}") for j, term in enumerate(chosen)]
    is_extended = family in ("nb()", "tw()", "betar()", "scat()")
    return {
        "file": path.name,
        "formula": "y ~ " + " + ".join(terms),
        "family": family,
        "method": str(rng.choice(["REML", "REML", "ML", "REML" if is_extended else "GCV.Cp"])),
        "select": bool(rng.uniform() < 0.15),
        "gamma": float(rng.choice([1, 1, 1, 1.4])),
    }


def fit(problem, folder):
    options = {name: problem[name] for name in ("method", "select", "gamma")}
    family = eval(
        problem["family"], {name: getattr(r, name) for name in [problem["family"].split("(")[0]]}
    )
    d = pd.read_csv(folder / problem["file"])
    with warnings.catch_warnings(action="ignore"):
        return r.gam(problem["formula"], family, d, **options)


def record(count, seed, folder):
    rng = np.random.default_rng(seed)
    problems = [generate(rng, folder / f"{i}.csv") for i in range(count)]
    (folder / "problems.json").write_text(json.dumps(problems))
    (folder / "fit.R").write_text(R_SCRIPT)
    subprocess.run([os.environ.get("RSCRIPT", "Rscript"), folder / "fit.R", folder], check=True)


def compare(folder):
    problems, answers = (
        json.loads((folder / f"{n}.json").read_text()) for n in ("problems", "answers")
    )
    converged, no_worse, compared = 0, 0, 0
    for problem, answer in zip(problems, answers, strict=True):
        model = fit(problem, folder)
        excess = (model.gcv_ubre - answer.get("score", np.nan)) / abs(answer.get("score", 1))
        converged, compared = converged + model.converged, compared + ("score" in answer)
        no_worse += excess <= 1e-5
        if not (abs(excess) <= 1e-5 and model.converged):
            print(
                *problem.values(), f"excess {excess:.2g}", model.converged, answer.get("error", "")
            )
    print(
        f"{converged} of {len(problems)} converged; {no_worse} of {compared} are no worse than mgcv's"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        record(arguments.count, arguments.seed, Path(scratch))
        compare(Path(scratch))
