"""Reduce results to plain records, and say how one differs from R's."""

from __future__ import annotations

import difflib
import re
from typing import Any

import numpy as np
import pandas as pd

Record = dict[str, Any]
NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")


def value_record(value: Any) -> Record:
    """A scalar, vector or table as columns of values, with its labels."""
    table = isinstance(value, pd.DataFrame)
    labelled = table or isinstance(value, pd.Series)
    frame = pd.DataFrame(value if labelled else np.atleast_1d(np.asarray(value, dtype=object)))
    return {
        "columns": [
            [None if pd.isna(v) else v for v in frame.iloc[:, j]] for j in range(frame.shape[1])
        ],
        "rownames": [str(label) for label in frame.index] if labelled else None,
        "colnames": [str(label) for label in frame.columns] if table else None,
    }


def difference(got: Record, want: Record) -> str | None:
    if "text" in want:
        return _text_difference(got["text"], want["text"], want["tol"])
    shapes = [(len(r["columns"][0]) if r["columns"] else 0, len(r["columns"])) for r in (got, want)]
    if shapes[0] != shapes[1]:
        return f"shape {shapes[0]}, R has {shapes[1]}"
    for axis in ("rownames", "colnames"):
        if want[axis] and got[axis] != want[axis]:
            return f"{axis} {str(got[axis])[:300]}, R has {str(want[axis])[:300]}"
    for j, (mine, theirs) in enumerate(zip(got["columns"], want["columns"], strict=False)):
        wrong = _mismatches(mine, theirs, want["tol"], want["atol"])
        if len(wrong) > want["allow"] * len(theirs):
            i = wrong[0]
            return f"{len(wrong)} of {len(theirs)} differ; [{i}, {j}] is {mine[i]!r}, R has {theirs[i]!r}"
    return None


def spread_difference(got: list[Record], want: list[Record]) -> str | None:
    """For random methods: the means over seeds must agree within five standard errors."""
    mine, theirs = (np.array([r["columns"] for r in runs], dtype=float) for runs in (got, want))
    if mine.shape[1:] != theirs.shape[1:]:
        return f"shape {mine.shape[:0:-1]}, R has {theirs.shape[:0:-1]}"
    for axis in ("rownames", "colnames"):
        if want[0][axis] and got[0][axis] != want[0][axis]:
            return f"{axis} {got[0][axis]}, R has {want[0][axis]}"
    error = theirs.std(axis=0, ddof=1) * np.sqrt(1 / len(mine) + 1 / len(theirs))
    centre = theirs.mean(axis=0)
    allowed = 5 * error + want[0]["tol"] * np.abs(centre) + want[0]["atol"]
    wrong = np.argwhere(~(np.abs(mine.mean(axis=0) - centre) <= allowed))
    if len(wrong):
        at = tuple(wrong[0])
        return f"[{at[1]}, {at[0]}] averages {mine.mean(axis=0)[at]:.5g}, R {centre[at]:.5g} ± {allowed[at]:.2g}"
    return None


def _mismatches(mine: list[Any], theirs: list[Any], tol: float, atol: float) -> list[int]:
    if any(isinstance(v, str) and v not in ("Inf", "-Inf") for v in theirs):
        return [i for i, (a, b) in enumerate(zip(mine, theirs, strict=False)) if _label(a) != b]
    a, b = (np.array([np.nan if v is None else float(v) for v in vs]) for vs in (mine, theirs))
    finite = np.abs(b[np.isfinite(b)])
    typical = finite.mean() if finite.size else 0.0
    # One huge entry must not excuse the rest.
    floor = atol + tol * np.fmin(typical, 100 * np.fmax(np.abs(b), 1))
    with np.errstate(invalid="ignore"):
        is_close = np.isfinite(b) & (np.abs(a - b) <= floor + tol * np.abs(b))
    return np.flatnonzero(~(is_close | (a == b) | (np.isnan(a) & np.isnan(b)))).tolist()


def _label(value: Any) -> str | None:
    """A class as R writes it: our classes are the response's own values, and R's are text."""
    if value is None:
        return None
    if isinstance(value, (bool, np.bool_)):
        return str(value).upper()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _without_call(text: str) -> str:
    """R deparses the caller's source, which Python can't; the call and the data's name aren't compared."""
    text = re.sub(r"(?m)^( *[Dd]ata:) .*$", r"\1 ...", text)
    start = re.search(r"(Call|tree|Fit):\s*[\w.:]+\(", text)
    if not start:
        return text
    depth, end = 1, start.end()
    while depth and end < len(text):
        depth += {"(": 1, ")": -1}.get(text[end], 0)
        end += 1
    return text[: start.start()] + "Call: ..." + text[end:]


def _text_difference(got: str, want: str, tol: float) -> str | None:
    mine, theirs = (
        [line.rstrip() for line in _without_call(t).strip("\n").splitlines()] for t in (got, want)
    )
    if mine == theirs or (
        tol
        and len(mine) == len(theirs)
        and all(_close(a, b, tol) for a, b in zip(mine, theirs, strict=False))
    ):
        return None
    return "text differs\n" + "\n".join(
        difflib.unified_diff(theirs, mine, "R", "rstylemodels", lineterm="", n=1)
    )


def _close(mine: str, theirs: str, tol: float) -> bool:
    """The same words, and numbers within `tol` plus a unit of R's last printed digit."""
    a, b = NUMBER.split(mine), NUMBER.split(theirs)
    if len(a) != len(b) or any(
        x.split() != y.split() for x, y in zip(a[::2], b[::2], strict=False)
    ):
        return False
    for x, y in zip(a[1::2], b[1::2], strict=False):
        digits, _, exponent = y.partition("e")
        decimals = digits.partition(".")[2]
        unit = 10.0 ** (int(exponent or 0) - len(decimals)) if decimals or exponent else 0.0
        if abs(float(x) - float(y)) > tol * abs(float(y)) + 1.01 * unit:
            return False
    return True
