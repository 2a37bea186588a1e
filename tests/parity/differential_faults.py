"""Plant wrong answers among ours, to measure how many the reasons would excuse."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
from compare import Record, _without_call
from differential_trial import Trial

SIZE = 0.05
PRINTED = re.compile(r"(?<![\w.])\d+\.\d+(?=e[-+]\d|[^\w.]|$)")


def with_faults(trial: Trial, rng: np.random.Generator) -> dict[str, Trial]:
    """For each of our answers, the trial with one number of that answer wrong.

    Only this input meets the fault: a reason that refits to other data gets right answers.
    """
    faulty = {
        check: _wrong_text(answer, rng) if "text" in answer else _wrong_value(answer, rng)
        for check, answer in trial.mine.items()
    }
    return {
        check: replace(trial, mine=trial.mine | {check: answer})
        for check, answer in faulty.items()
        if answer
    }


def _wrong_value(answer: Record, rng: np.random.Generator) -> Record | None:
    """One entry moves by 5% of itself, or of its column's mean size if that is more."""
    columns = [list(column) for column in answer.get("columns", [])]
    cells = [(j, i) for j, c in enumerate(columns) for i, v in enumerate(c) if _is_finite(v)]
    if not cells:
        return None
    j, i = cells[rng.integers(len(cells))]
    typical = np.mean([abs(value) for value in columns[j] if _is_finite(value)])
    columns[j][i] += rng.choice([-SIZE, SIZE]) * (max(abs(columns[j][i]), typical) or 1)
    return answer | {"columns": columns}


def _is_finite(value: object) -> bool:
    return isinstance(value, (int, float, np.number)) and bool(np.isfinite(value))


def _wrong_text(answer: Record, rng: np.random.Generator) -> Record | None:
    """One printed fraction grows by 5%, or by three in its last digit if that is more."""
    text = _without_call(answer["text"])
    numbers = list(PRINTED.finditer(text))
    if not numbers:
        return None
    number = numbers[rng.integers(len(numbers))]
    value, decimals = float(number[0]), len(number[0].partition(".")[2])
    wrong = value + max(SIZE * value, 3 * 10.0**-decimals)
    return answer | {"text": f"{text[: number.start()]}{wrong:.{decimals}f}{text[number.end() :]}"}
