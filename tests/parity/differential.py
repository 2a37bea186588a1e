"""Fit generated cases here and in live R, and account for every disagreement. See README.md."""

from __future__ import annotations

import argparse
import contextlib
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from conform import HERE
from differential_cases import CHECKS, generate
from differential_faults import with_faults
from differential_reasons import explain
from differential_sides import FIT, R, own_answers
from differential_trial import Trial

CACHE = HERE / ".r-answers"
OUTCOMES = ["agree", "both refuse", "explained", "unexplained"]


def run(r: R, seed: int, numbers: range, plants: bool) -> tuple[pd.DataFrame, ...]:
    """The counts, for each model, of outcomes, reasons and planted faults. Prints what is unexplained."""
    outcomes, reasons, faults = (defaultdict(Counter) for _ in range(3))
    for number in numbers:
        case = generate(seed, number)
        trial = Trial(case, own_answers(case), r.answers(case), r)
        names, remaining = explain(trial)
        is_refused = "error" in trial.theirs[FIT]
        outcomes[case.model][OUTCOMES[3 if remaining else 2 if names else is_refused]] += 1
        reasons[case.model].update(names)
        for check, problem in remaining.items():
            print(f"Case {number}: {case.call}\n{check}: {problem}\n", flush=True)
        if plants and names and not remaining:
            faulty = with_faults(trial, np.random.default_rng([seed, number]))
            verdicts = {check: explain(wrong) for check, wrong in faulty.items()}
            passed = {check: said for check, (said, left) in verdicts.items() if not left}
            faults[case.model].update(planted=len(faulty), passed=len(passed))
            for check, said in passed.items():
                print(f"Case {number} passes a fault in {check}: {'; '.join(said)}", flush=True)
    return (
        _table(outcomes).reindex(OUTCOMES, fill_value=0),
        _table(reasons).sort_index(),
        _table(faults).reindex(["planted", "passed"], fill_value=0),
    )


def _table(counts: dict[str, Counter]) -> pd.DataFrame:
    table = pd.DataFrame(counts, columns=list(CHECKS), dtype=float).fillna(0).astype(int)
    return table.assign(all=table.sum(axis=1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--show", type=int, help="only print this case, as cases/ holds them")
    parser.add_argument(
        "--plant", action="store_true", help="count the wrong answers that the reasons let pass"
    )
    parser.add_argument(
        "--cache", type=Path, default=CACHE, help="keeps R's answers; empty it when R changes"
    )
    args = parser.parse_args()
    if args.show is not None:
        print(generate(args.seed, args.show))
        return 0
    with contextlib.closing(R(args.cache)) as r, warnings.catch_warnings(action="ignore"):
        numbers = range(args.first, args.first + args.count)
        outcomes, reasons, faults = run(r, args.seed, numbers, args.plant)
    print(outcomes.to_string(), reasons.to_string(), sep="\n\n")
    if args.plant:
        print(f"\n{faults.to_string()}")
    return int(outcomes.loc["unexplained", "all"] > 0)


if __name__ == "__main__":
    sys.exit(main())
