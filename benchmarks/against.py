"""Time this checkout beside another version of the package, to find what a change has slowed."""

import argparse
import importlib
import re
import tempfile
from pathlib import Path

from harness import measure, store_for_python
from run import MODULES, cell


def row(task, other, least):
    with tempfile.TemporaryDirectory() as scratch:
        store_for_python(task.data(), folder := Path(scratch))
        ours = measure(task.ours, folder)
        if ours[0] < least:
            return f"| {task.name} | {cell(ours)} | | |"
        theirs = measure(task.ours, folder, other)
    return f"| {task.name} | {cell(ours)} | {cell(theirs)} | {ours[0] / theirs[0]:.2f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a folder that holds the other rstylemodels/")
    parser.add_argument("pattern", nargs="?", default="", help="only the tasks that match")
    parser.add_argument("--least", type=float, default=0.05, help="seconds worth comparing")
    options = parser.parse_args()
    print("| Work | This checkout | The other | Time over the other's |\n|---|---|---|---|")
    for module in map(importlib.import_module, MODULES):
        for task in module.TASKS:
            if re.search(options.pattern, task.name):
                print(row(task, options.other.resolve(), options.least), flush=True)


if __name__ == "__main__":
    main()
