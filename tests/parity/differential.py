"""Fit generated cases here and in live R, and account for every disagreement. See README.md."""

from __future__ import annotations

import argparse
import contextlib
import sys
import warnings
from collections import Counter, defaultdict

import pandas as pd
from differential_cases import CHECKS, generate
from differential_reasons import explain
from differential_sides import FIT, R, Trial, own_answers

OUTCOMES = ["agree", "both refuse", "explained", "unexplained"]


def run(r: R, seed: int, numbers: range) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The counts, for each model, of the outcomes and of the reasons. Prints what is unexplained."""
    outcomes, reasons = defaultdict(Counter), defaultdict(Counter)
    for number in numbers:
        case = generate(seed, number)
        trial = Trial(case, own_answers(case), r.answers(case), r)
        names, remaining = explain(trial)
        is_refused = "error" in trial.theirs[FIT]
        outcomes[case.model][OUTCOMES[3 if remaining else 2 if names else is_refused]] += 1
        reasons[case.model].update(names)
        for check, problem in remaining.items():
            print(f"Case {number}: {case.call}\n{check}: {problem}\n", flush=True)
    return _table(outcomes).reindex(OUTCOMES, fill_value=0), _table(reasons).sort_index()


def _table(counts: dict[str, Counter]) -> pd.DataFrame:
    table = pd.DataFrame(counts, columns=list(CHECKS), dtype=float).fillna(0).astype(int)
    return table.assign(all=table.sum(axis=1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--show", type=int, help="only print this case, as cases/ holds them")
    args = parser.parse_args()
    if args.show is not None:
        print(generate(args.seed, args.show))
        return 0
    with contextlib.closing(R()) as r, warnings.catch_warnings(action="ignore"):
        outcomes, reasons = run(r, args.seed, range(args.first, args.first + args.count))
    print(outcomes.to_string(), reasons.to_string(), sep="\n\n")
    return int(outcomes.loc["unexplained", "all"] > 0)


if __name__ == "__main__":
    sys.exit(main())
