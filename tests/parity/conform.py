#!/usr/bin/env python3
"""Hold rstylemodels against answers recorded from R. See README.md."""

from __future__ import annotations

import argparse
import ast
import contextlib
import functools
import gzip
import importlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compare import Record, difference, spread_difference, value_record
from translate import r_name, to_r
from vocabulary import HELPERS, load_frame, nudged

HERE = Path(__file__).resolve().parent
RSCRIPT = os.environ.get("RSCRIPT", "Rscript")
R_SEEDS, OWN_SEEDS = 30, 6


@dataclass(frozen=True)
class Case:
    name: str
    source: str
    random: bool

    @property
    def names(self) -> set[str]:
        return {node.id for node in ast.walk(ast.parse(self.source)) if isinstance(node, ast.Name)}


def read_cases(path: Path) -> list[Case]:
    parts = re.split(r"^## (\S+)( \(random\))?\n", path.read_text("utf-8"), flags=re.M)[1:]
    return [
        Case(n, source, bool(r))
        for n, r, source in zip(parts[::3], parts[1::3], parts[2::3], strict=False)
    ]


def expected_path(path: Path) -> Path:
    return path.parent.parent / "expected" / f"{path.stem}.json.gz"


@functools.cache
def read_expected(path: Path) -> dict[str, list[list[Record]]]:
    return json.loads(gzip.decompress(expected_path(path).read_bytes()))


def record(path: Path) -> None:
    """Run one file of cases in R; store its answers and the data sets that it used."""
    suite, cases = path.parent.parent, read_cases(path)
    sources = json.loads((suite / "datasets.json").read_text("utf-8"))
    lines = [f'source("{HERE}/prelude.R")', ".all <- list()"]
    if (own := path.with_suffix(".R")).exists():  # the packages and wrappers of this area
        lines.append(f'source("{own}")')
    for name in sorted(set(sources) & {n for case in cases for n in case.names}):
        lines += [
            f"{r_name(name)} <- {sources[name]}",
            f'.export({r_name(name)}, "{suite}/data/{name}.json.gz")',
        ]
    for case in cases:
        seeds = R_SEEDS if case.random else 1
        lines.append(
            f'message("{case.name}"); .all[["{case.name}"]] <- .run(quote({{\n{to_r(case.source)}\n}}), {seeds})'
        )
    lines.append(f'.write(.all, "{expected_path(path)}")')
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "cases.R").write_text("\n".join(lines), "utf-8")
        done = subprocess.run(
            [RSCRIPT, "cases.R"],
            cwd=scratch,
            capture_output=True,
            text=True,
            env={**os.environ, "LC_ALL": "C.UTF-8"},
        )
    if done.returncode:
        sys.exit(f"R failed on {path.name}:\n" + "\n".join(done.stderr.splitlines()[-6:]))
    print(f"{path.stem}: recorded {len(cases)} cases")


def _data(case: Case, suite: Path, nudge: int | None) -> dict[str, Any]:
    """The data sets that a case names, and `frame`, which makes its own. `nudge` moves both."""
    paths = {name: suite / "data" / f"{name}.json.gz" for name in case.names}
    frames = {name: load_frame(path) for name, path in paths.items() if path.exists()}
    if nudge is None:
        return frames
    moved = {name: nudged(frame, nudge) for name, frame in frames.items()}
    return moved | {"frame": lambda **columns: nudged(HELPERS["frame"](**columns), nudge)}


def observe(case: Case, suite: Path, seed: int, nudge: int | None = None) -> list[Record]:
    """Run a case against the package, and return what each check saw."""
    package = importlib.import_module("rstylemodels")
    seen: list[Record] = []
    output = io.StringIO()

    def prints(value: Any, **_: Any) -> None:
        seen.append({"text": output.getvalue() if value is None else str(value)})

    scope = {name: getattr(package, name) for name in case.names if hasattr(package, name)}
    scope |= HELPERS | {
        "check": lambda value, **_: seen.append(value_record(value)),
        "prints": prints,
    }
    scope |= _data(case, suite, nudge)
    with contextlib.redirect_stdout(output), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        package.set_seed(seed)
        for statement in ast.parse(case.source).body:
            output.seek(0)
            output.truncate()
            exec(compile(ast.Module([statement], []), case.name, "exec"), scope)
    return seen


def failures(case: Case, got: list[list[Record]], want: list[list[Record]]) -> list[str]:
    lines = [line for line in case.source.splitlines() if line.startswith(("check(", "prints("))]
    if not len(lines) == len(got[0]) == len(want[0]):
        return ["the recorded answers are for another version of this case"]
    found = [
        spread_difference(list(g), list(w)) if case.random else difference(g[0], w[0])
        for g, w in zip(zip(*got, strict=False), zip(*want, strict=False), strict=False)
    ]
    return [f"{line}: {problem}" for line, problem in zip(lines, found, strict=False) if problem]


def check_case(
    case: Case, suite: Path, want: list[list[Record]], nudge: int | None = None
) -> list[str]:
    seeds = range(1, 1 + (OWN_SEEDS if case.random else 1))
    return failures(case, [observe(case, suite, seed, nudge) for seed in seeds], want)


def run(path: Path, pattern: str, verbose: bool, nudge: int | None) -> tuple[int, int]:
    expected = read_expected(path)
    cases = [case for case in read_cases(path) if re.search(pattern, case.name)]
    failed = 0
    for case in cases:
        try:
            problems = check_case(case, path.parent.parent, expected[case.name], nudge)
        except Exception as error:
            problems = [traceback.format_exc() if verbose else repr(error)]
        failed += bool(problems)
        for problem in problems if verbose else problems[:1]:
            print(
                f"FAIL {path.stem}/{case.name}: {problem if verbose else problem.splitlines()[0][:200]}"
            )
    print(f"{path.stem}: {len(cases) - failed} of {len(cases)}")
    return len(cases) - failed, failed


def show(path: Path, pattern: str) -> None:
    expected = read_expected(path)
    for case in read_cases(path):
        if re.search(pattern, case.name):
            print(f"## {case.name}\n{to_r(case.source)}")
            for answer in expected[case.name][0]:
                print("->", answer["text"] if "text" in answer else str(answer)[:1500])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["run", "show", "record"])
    parser.add_argument("areas", nargs="*", help="names of files in cases/ (default: all)")
    parser.add_argument("-k", default="", help="only the cases whose name matches this pattern")
    parser.add_argument("-v", action="store_true", help="every difference, in full")
    parser.add_argument(
        "--nudge", type=int, metavar="SEED", help="run with the data moved by one last bit"
    )
    parser.add_argument(
        "--suite", type=Path, default=HERE, help="another folder laid out like this one"
    )
    args = parser.parse_intermixed_args()
    folder = args.suite.resolve() / "cases"
    paths = [folder / f"{area}.cases" for area in args.areas] or sorted(folder.glob("*.cases"))
    if args.action != "run":
        for path in paths:
            record(path) if args.action == "record" else show(path, args.k)
        return 0
    counts = [run(path, args.k, args.v, args.nudge) for path in paths]
    passed, failed = map(sum, zip(*counts, strict=True))
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main())
