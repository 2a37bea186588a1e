"""Check that work on many levels grows as the levels do. See docs/speed.md.

Each figure is a ratio of two times from this one run, so it holds on a busy machine too.
"""

import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd

import rstylemodels as rm

SMALL, LARGE = 5_000, 50_000
MOST_GROWTH = 30  # linear work grows about 10 times, and quadratic work 100 times


def identifiers(count):
    return [f"id{i}" for i in range(count)]


def refusal(count):
    data = {"customer": identifiers(count), "x": np.arange(float(count))}

    def fit():
        with suppress(ValueError):
            rm.rpart("customer ~ x", data)
            sys.exit("rpart took an identifier as its response.")

    return fit


def accuracy(count):
    labels = pd.Series(identifiers(count))
    return lambda: rm.accuracy(labels, labels)


def rules(count):
    data = {"g": identifiers(count), "y": np.random.default_rng(0).normal(size=count)}
    tree = rm.rpart("y ~ g", data, xval=0)
    return lambda: str(rm.rpart_rules(tree))


JOBS = {
    "`rpart` refuses an identifier as its response": refusal,
    "`accuracy`": accuracy,
    "`rpart_rules`": rules,
}


def seconds(job, count):
    """The best of three. Each is set up afresh, so that none finds an answer cached."""
    times = []
    for _ in range(3):
        work = job(count)
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main():
    print(f"| Work | Time for {LARGE:,} levels over that for {SMALL:,} | At most |\n|---|---|---|")
    too_slow = []
    for name, job in JOBS.items():
        small, large = seconds(job, SMALL), seconds(job, LARGE)
        print(f"| {name} | {large / small:.1f} | {MOST_GROWTH} |", flush=True)
        if large > MOST_GROWTH * small:
            too_slow.append(name)
    if too_slow:
        sys.exit(f"These grow faster than their levels: {', '.join(too_slow)}.")


if __name__ == "__main__":
    main()
