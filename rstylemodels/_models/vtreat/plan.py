"""A treatment plan, and applying it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, did_you_mean, flag, number, warn
from rstylemodels._base.tables import Data, as_frame, as_series, dimensions
from rstylemodels._core.components import copied_field
from rstylemodels._core.model import expect
from rstylemodels._formula.clocks import Clock
from rstylemodels._formula.columns import Columns
from rstylemodels._formula.values import Factor, Value, is_missing, to_factor, to_vector
from rstylemodels._models.vtreat.overlap import RowSummary
from rstylemodels._models.vtreat.treatments import CODES, IMPACT_CODES, Treatment
from rstylemodels._r.arguments import r_function
from rstylemodels._render.blocks import Block
from rstylemodels._render.exporting import ResultTable
from rstylemodels._render.printable import Printable, Report, summary_digits
from rstylemodels._render.tables import frame_table
from rstylemodels._runtime.memory import require_memory

_OWN_ROWS = (
    "these include most of the rows that the impact codes were learned on, so a model trained on "
    "them would overfit. Train on the crossFrame of mkCrossFrameCExperiment or "
    "mkCrossFrameNExperiment."
)


@dataclass(frozen=True, eq=False, repr=False)
class TreatmentPlan(Printable):
    treatments: tuple[Treatment, ...]
    schema: Mapping[str, Value]
    outcomename: str | None
    scaling: FloatArray  # for each treatment: its mean, its slope, and the ends of its collar
    row_count: int
    fingerprint: int  # of the rows, in a plan that was saved without `learned_on`
    scoreFrame: pd.DataFrame = copied_field(wrap=ResultTable)
    learned_on: RowSummary | None = None
    clocks: Mapping[str, Clock] | None = None  # of the columns that are times

    def blocks(self) -> list[Block]:
        return [
            frame_table(
                self.scoreFrame[["origName", "varName", "code", "rsq", "sig"]], summary_digits()
            )
        ]

    def summary(self) -> Report:
        return Report(self.blocks())


def fingerprint(columns: Any, names: Sequence[str]) -> int:
    """The same for the same rows, in any order."""
    values = (columns[name] for name in names)
    table = pd.DataFrame(
        {k: v.codes if isinstance(v, Factor) else to_vector(v) for k, v in enumerate(values)}
    )
    return int(pd.util.hash_pandas_object(table.astype(float), index=False).sum())


def derived(treatments: Sequence[Treatment], columns: Any) -> Iterator[FloatArray]:
    """Each treatment's column. Those of one source come together, and share its slots."""
    source, values = None, np.empty(0)
    for treatment in treatments:
        if treatment.source != source:
            source, column = treatment.source, columns[treatment.source]
            values = (
                treatment.coding.slots(to_factor(column)) if treatment.coding else to_vector(column)
            )
        yield treatment.apply(values)


def as_names(given: Any) -> list[str]:
    if isinstance(given, str):
        return [given]
    return list(map(str, as_series(given, "a list of names") if dimensions(given) else given))


def read_codes(given: Any) -> tuple[str, ...]:
    return (
        CODES
        if given is None
        else tuple(choose("codeRestriction", code, CODES) for code in as_names(given))
    )


@r_function
def prepare(
    treatmentplan: Any,
    dframe: Data,
    *,
    pruneSig: float | None = None,
    scale: bool = False,
    doCollar: bool = False,
    varRestriction: Any = None,
    codeRestriction: Any = None,
    check_for_duplicate_frames: bool = True,
    parallelCluster: Any = None,
    use_parallel: bool = True,
) -> pd.DataFrame:
    """The rows of `dframe` as numbers with nothing missing, followed by the outcome if it is there.

    `pruneSig` keeps the variables at least that significant. `scale` puts each in the outcome's
    units, and `doCollar` holds each within its training range. Impact codes are refused for the rows
    that they were learned on, unless `check_for_duplicate_frames` is False. `parallelCluster` and
    `use_parallel` are accepted, and change nothing.

    >>> plan = designTreatmentsZ(pd.DataFrame({"x": [1, None, 3]}), ["x"], verbose=False)
    >>> prepare(plan, pd.DataFrame({"x": [None, 5]}))
         x  x_isBAD
    0  2.0      1.0
    1  5.0      0.0
    """
    plan = expect(treatmentplan, TreatmentPlan, "prepare", "designTreatmentsZ")
    frame = as_frame(dframe, "dframe")
    chosen = _chosen(plan, pruneSig, varRestriction, codeRestriction)
    columns = Columns(frame, plan.schema, plan.clocks)
    treatments = [plan.treatments[k] for k in chosen]
    has_impacts = any(treatment.code in IMPACT_CODES for treatment in treatments)
    if flag("check_for_duplicate_frames", check_for_duplicate_frames) and has_impacts:
        _require_new_rows(plan, frame, columns)
    require_memory(len(chosen) * len(frame), f"a frame of {len(chosen):,} treated columns")
    values = np.empty((len(chosen), len(frame)))
    for out, column in zip(values, derived(treatments, columns), strict=True):
        out[:] = column
    return finished(plan, chosen, values, frame, scale, doCollar)


def _require_new_rows(plan: TreatmentPlan, frame: pd.DataFrame, columns: Columns) -> None:
    present = [name for name in plan.schema if name in columns.keys]
    if (learned_on := plan.learned_on) is None:
        is_alike = len(frame) == plan.row_count and len(present) == len(plan.schema)
        if is_alike and fingerprint(columns, present) == plan.fingerprint:
            warn(_OWN_ROWS)
    elif learned_on.could_be(len(frame)):
        source, name = Columns(frame), str(plan.outcomename)
        outcome = source[name] if name in source and not is_missing(source[name]).all() else None
        if learned_on.is_mostly_in({name: columns[name] for name in present}, outcome):
            raise ValueError(
                f"{_OWN_ROWS} If they are new rows, or only for a look, give "
                "check_for_duplicate_frames=False."
            )


def finished(
    plan: TreatmentPlan,
    chosen: Any,
    values: FloatArray,
    frame: pd.DataFrame,
    scale: bool,
    collar: bool,
) -> pd.DataFrame:
    means, slopes, lows, highs = plan.scaling[chosen].T[:, :, None]
    if flag("doCollar", collar):
        np.clip(values, lows, highs, out=values)
    if flag("scale", scale):
        if plan.outcomename is None:
            raise ValueError("scale=True needs a plan that was designed with an outcome.")
        values -= means
        values *= slopes
    table = pd.DataFrame(
        values.T, frame.index, [plan.treatments[k].name for k in chosen], copy=False
    )
    if plan.outcomename in frame.columns:
        table[plan.outcomename] = frame[plan.outcomename].array.copy()
    return table


def _chosen(plan: TreatmentPlan, significance: float | None, names: Any, codes: Any) -> Any:
    scores = plan.scoreFrame
    kept = scores["code"].isin(read_codes(codes))
    if significance is not None:
        if plan.outcomename is None:
            raise ValueError("pruneSig needs a plan that was designed with an outcome.")
        kept &= scores["sig"] <= number("pruneSig", significance, 0, 1)
    if names is not None:
        for name in set(as_names(names)) - set(scores["varName"]):
            hint = did_you_mean(name, scores["varName"])
            raise ValueError(f"varRestriction names {name!r}, which the plan doesn't make.{hint}")
        kept &= scores["varName"].isin(as_names(names))
    if not kept.any():
        raise ValueError("no variable is left after pruneSig and the restrictions.")
    return np.flatnonzero(kept)
