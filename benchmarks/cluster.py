"""Time a logistic bam on Parquet files, with two workers of 1.5 GB each. See docs/dask.md."""

import argparse
import re
import tempfile
import time
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from scipy.special import expit

from rstylemodels import bam, binomial

PARTITION_ROWS = 1_250_000
FORMULA = "won ~ s(a) + s(b) + s(c) + s(e)"


def partition(number):
    rng = np.random.default_rng(number)
    a, b, c, e = rng.uniform(size=(4, PARTITION_ROWS))
    log_odds = np.sin(2 * np.pi * a) + np.exp(2 * b) / 3 - 4 * (c - 0.5) ** 2 - 1
    return pd.DataFrame(
        {"a": a, "b": b, "c": c, "e": e, "won": rng.random(len(a)) < expit(log_odds)}
    )


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", nargs="*", type=float, default=[12.5, 25, 50])
    counts = [round(m * 1e6 / PARTITION_ROWS) for m in parser.parse_args().millions]
    # By default Dask has its workers hand every freed array back to the system, which is slow.
    dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "memory_limit": "1.5GB",
        "dashboard_address": None,
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(**options) as cluster,
        Client(cluster) as client,
    ):
        dd.from_map(partition, range(max(counts))).to_parquet(folder, compression=None)
        files = sorted(map(str, Path(folder).iterdir()))
        bam(FORMULA, binomial, dd.read_parquet(files[:2]).sample(frac=0.01))  # loads the modules
        print(
            "| Rows | Seconds | Seconds per million | Peak MB: worker, client |\n|---|---|---|---|"
        )
        for count in counts:
            start = time.perf_counter()
            model = bam(FORMULA, binomial, dd.read_parquet(files[:count]))
            seconds, peak = time.perf_counter() - start, max(client.run(peak_megabytes).values())
            figures = f"{seconds:.0f} | {seconds / model.nobs() * 1e6:.2f} | {peak:.0f}, {peak_megabytes():.0f}"
            print(f"| {model.nobs():,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
