"""Time rstylemodels beside its peers, and print a Markdown table. See docs/speed.md."""

import argparse
import importlib
import re
import tempfile
from functools import partial
from pathlib import Path

from harness import measure, store

MODULES = sorted(
    {path.stem for path in Path(__file__).parent.glob("*.py")}
    - {"run", "harness", "cluster", "chart"}
)
TASKS = [task for name in MODULES for task in importlib.import_module(name).TASKS]


def row(task, with_peers):
    with tempfile.TemporaryDirectory() as scratch:
        store(task.data(), folder := Path(scratch))
        seconds, memory = measure(task.ours, folder)
        peers = {n: measure(code, folder) for n, code in task.peers.items() if with_peers}
    ranked = sorted(peers.items(), key=lambda item: item[1])
    others = ", ".join(f"{name} {s:.3g} ({mb:.0f})" for name, (s, mb) in ranked)
    ratio = f"{ranked[0][1][0] / seconds:.3g}×" if ranked else ""
    target = f"{task.target:g}×" if task.peers else ""
    return f"| {task.name} | {seconds:.3g} ({memory:.0f}) | {others} | {ratio} | {target} |"


def growth_row(task):
    """Our time and memory again, at ten times the rows."""
    rows, *others = task.data.args
    with tempfile.TemporaryDirectory() as scratch:
        store(task.data.func(10 * rows, *others, **task.data.keywords), folder := Path(scratch))
        seconds, memory = measure(task.ours, folder)
    return f"| {task.name} | {seconds:.3g} ({memory:.0f}) |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the tasks that match")
    parser.add_argument("--alone", action="store_true", help="skip the peers")
    parser.add_argument("--tenfold", action="store_true", help="alone, on ten times the rows")
    options = parser.parse_args()
    tasks = [task for task in TASKS if re.search(options.pattern, task.name)]
    if options.tenfold:
        print("| Work, ten times the rows | Ours: seconds (MB) |\n|---|---|")
        rows = (growth_row(task) for task in tasks if isinstance(task.data, partial))
    else:
        print("| Work | Ours: seconds (MB) | Peers | Ratio | Target |\n|---|---|---|---|---|")
        rows = (row(task, not options.alone) for task in tasks)
    for line in rows:
        print(line, flush=True)


if __name__ == "__main__":
    main()
