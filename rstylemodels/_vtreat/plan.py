"""A treatment plan, and applying it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.call import r_function
from rstylemodels._base.errors import choose, did_you_mean, flag, number, warn
from rstylemodels._base.memory import require_memory
from rstylemodels._base.model import expect
from rstylemodels._base.tables import Data, as_frame
from rstylemodels._formula.columns import Columns
from rstylemodels._formula.values import Factor, Value, to_factor, to_vector
from rstylemodels._report.blocks import Block
from rstylemodels._report.printable import Printable, Report, summary_digits
from rstylemodels._report.tables import frame_table
from rstylemodels._vtreat.treatments import CODES, IMPACT_CODES, Treatment


@dataclass(frozen=True, eq=False, repr=False)
class TreatmentPlan(Printable):
    treatments: tuple[Treatment, ...]
    schema: Mapping[str, Value]
    outcomename: str | None
    scoreFrame: pd.DataFrame
    scaling: FloatArray  # for each treatment: its mean, its slope, and the ends of its collar
    row_count: int
    fingerprint: int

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
    return [given] if isinstance(given, str) else list(map(str, given))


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
) -> pd.DataFrame:
    """The rows of `dframe` as numbers with nothing missing, followed by the outcome if it is there.

    `pruneSig` keeps the variables at least that significant. `scale` puts each in the outcome's
    units, and `doCollar` holds each within its training range.

    >>> plan = designTreatmentsZ(pd.DataFrame({"x": [1, None, 3]}), ["x"], verbose=False)
    >>> prepare(plan, pd.DataFrame({"x": [None, 5]}))
         x  x_isBAD
    0  2.0      1.0
    1  5.0      0.0
    """
    plan = expect(treatmentplan, TreatmentPlan, "prepare", "designTreatmentsZ")
    frame = as_frame(dframe, "dframe")
    chosen = _chosen(plan, pruneSig, varRestriction, codeRestriction)
    columns = Columns(frame, plan.schema)
    treatments = [plan.treatments[k] for k in chosen]
    if (
        len(frame) == plan.row_count
        and any(treatment.code in IMPACT_CODES for treatment in treatments)
        and plan.schema.keys() <= columns.keys.keys()
        and fingerprint(columns, list(plan.schema)) == plan.fingerprint
    ):
        warn(
            "these are the rows that the impact codes were learned on, so a model trained on them will "
            "overfit. Train on the crossFrame of mkCrossFrameCExperiment or mkCrossFrameNExperiment."
        )
    require_memory(len(chosen) * len(frame), f"a frame of {len(chosen):,} treated columns")
    values = np.empty((len(chosen), len(frame)))
    for out, column in zip(values, derived(treatments, columns), strict=True):
        out[:] = column
    return finished(plan, chosen, values, frame, scale, doCollar)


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
        table[plan.outcomename] = frame[plan.outcomename].array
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
