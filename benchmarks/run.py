"""Time rstylemodels beside its peers, and print a Markdown table. See docs/speed.md."""

import argparse
import importlib
import re
import tempfile
from pathlib import Path

from harness import measure, store

MODULES = sorted(
    {path.stem for path in Path(__file__).parent.glob("*.py")} - {"run", "harness", "cluster"}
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the tasks that match")
    parser.add_argument("--alone", action="store_true", help="skip the peers")
    options = parser.parse_args()
    print("| Work | Ours: seconds (MB) | Peers | Ratio | Target |\n|---|---|---|---|---|")
    for task in TASKS:
        if re.search(options.pattern, task.name):
            print(row(task, not options.alone), flush=True)


if __name__ == "__main__":
    main()
