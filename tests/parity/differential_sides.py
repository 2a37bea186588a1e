"""Run a generated case here and in R, and say which of its checks disagree."""

from __future__ import annotations

import contextlib
import io
import json
import os
import re
import subprocess
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from compare import Record, difference, value_record
from conform import HERE, RSCRIPT
from differential_cases import Case
from numpy.linalg import LinAlgError
from translate import to_r
from vocabulary import HELPERS

import rstylemodels

FIT = "the fit"
Answers = dict[str, Record]  # by the source of each check, after that of FIT


class R:
    """One R process, which answers case after case."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(
            [RSCRIPT, "differential.R"],
            cwd=HERE,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env={**os.environ, "LC_ALL": "C.UTF-8"},
        )

    def close(self) -> None:
        self.process.communicate()

    def reply(self, request: str) -> str:
        print(request, file=self.process.stdin, flush=True)
        if line := self.process.stdout.readline():
            return line
        if self.process.wait() >= 0:
            raise RuntimeError(f"R stopped. Does `{RSCRIPT} prelude.R` run?")
        self.start()
        return json.dumps([{"error": "its process was killed by a signal"}])

    def answers(self, case: Case, preamble: str = "") -> Answers:
        steps = [f"{preamble}\n{to_r(case.setup)}", *map(to_r, case.checks)]
        records = json.loads(self.reply(json.dumps(steps)))
        for column in (column for record in records for column in record.get("columns", [])):
            column[:] = [None if value in ("NA", "NaN") else value for value in column]
        return dict(zip([FIT, *case.checks], records, strict=False))


class _Scope(dict):
    def __missing__(self, name: str) -> Any:
        return getattr(rstylemodels, name)


def own_answers(case: Case) -> Answers:
    """The record of FIT holds the model and its warnings. Only a ValueError counts as a refusal."""
    output = io.StringIO()
    scope = _Scope(
        HELPERS,
        check=lambda value, **_: value_record(value),
        prints=lambda value, **_: {"text": output.getvalue() if value is None else str(value)},
    )

    def attempt(source: str, run: Any) -> Record:
        output.seek(0)
        output.truncate()
        try:
            with contextlib.redirect_stdout(output), warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                record = run(source, {}, scope) or {"model": scope["m"]}
        except Exception as error:
            is_refusal = isinstance(error, ValueError) and not isinstance(error, LinAlgError)
            return {"error": str(error)} if is_refusal else {"crash": repr(error)}
        return record | {"warnings": " ".join(str(warning.message) for warning in caught)}

    answers = {FIT: attempt(case.setup, exec)}
    return answers | {check: attempt(check, eval) for check in case.checks if "m" in scope}


def as_array(record: Record) -> np.ndarray:
    """A row for each column of the record."""
    return np.array([[np.nan if v is None else float(v) for v in c] for c in record["columns"]])


def disagreement(mine: Record, theirs: Record) -> str | None:
    if "crash" in mine:
        return f"crashes: {mine['crash']}"
    if "error" in mine and "error" in theirs:
        return None
    if "error" in mine or "error" in theirs:
        return (
            f"refused here: {mine['error']}" if "error" in mine else f"R stops: {theirs['error']}"
        )
    return None if "fitted" in theirs else difference(mine, theirs)


def disagreements(mine: Answers, theirs: Answers) -> dict[str, str]:
    found = {check: disagreement(mine[check], theirs[check]) for check in mine if check in theirs}
    return {check: problem for check, problem in found.items() if problem}


@dataclass(frozen=True, eq=False)
class Trial:
    """A case with both sides' answers."""

    case: Case
    mine: Answers
    theirs: Answers
    r: R

    @cached_property
    def problems(self) -> dict[str, str]:
        return disagreements(self.mine, self.theirs)

    @property
    def model(self):
        return self.mine[FIT]["model"]

    def ask(self, preamble: str = "", **changes) -> Answers:
        """R's answers to a changed case."""
        return self.r.answers(replace(self.case, **changes), preamble)

    def rerun(self, **changes) -> Trial:
        """Another case in its place, on both sides."""
        case = replace(self.case, **changes)
        return replace(self, case=case, mine=own_answers(case), theirs=self.r.answers(case))

    def given(self, **arguments: object) -> dict[str, str]:
        return self.case.arguments | {name: repr(value) for name, value in arguments.items()}

    def keeping(self, earlier: Trial, pattern: str) -> Trial:
        """With our `earlier` answers to the checks that match, which a rerun must not change."""
        kept = {check: a for check, a in earlier.mine.items() if re.search(pattern, check)}
        return replace(self, mine=self.mine | kept)

    def masking(self, checks: list[str], rows: Any) -> Trial:
        """Without those rows of the values that `checks` gave."""

        def blanked(record: Record) -> Record:
            columns = [
                [None if i in rows else v for i, v in enumerate(c)] for c in record["columns"]
            ]
            return record | {"columns": columns}

        def mask(answers: Answers) -> Answers:
            return answers | {
                c: blanked(answers[c]) for c in checks if "columns" in answers.get(c, {})
            }

        return replace(self, mine=mask(self.mine), theirs=mask(self.theirs))

    def loosening(self, pattern: str, tol: float) -> Trial:
        """With that tolerance for the checks that match."""
        looser = {c: a | {"tol": tol} for c, a in self.theirs.items() if re.search(pattern, c)}
        return replace(self, theirs=self.theirs | looser)

    def without(self, pattern: str) -> Trial:
        return self.excusing(lambda check: re.search(pattern, check))

    def excusing(self, is_excused: Callable[[str], object]) -> Trial:
        excused = [check for check in self.problems if is_excused(check)]
        return replace(self, theirs={c: a for c, a in self.theirs.items() if c not in excused})

    def cutting(self, pattern: str, kept: Any = "") -> Trial:
        """With the printed text that matches replaced, as by `re.sub`."""

        def cut(answers: Answers) -> Answers:
            return {
                check: a | {"text": re.sub(pattern, kept, a["text"], flags=re.M)}
                if "text" in a
                else a
                for check, a in answers.items()
            }

        return replace(self, mine=cut(self.mine), theirs=cut(self.theirs))
