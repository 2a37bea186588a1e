"""Results that print as R's text, and go into notebooks and documents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from rstylemodels._base.settings import settings
from rstylemodels._render.blocks import Block
from rstylemodels._render.cells import CellOptions, frame_grid
from rstylemodels._render.console import console_text
from rstylemodels._render.document import Part
from rstylemodels._render.exporting import Exportable


class Printable(Exportable):
    def blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return console_text(self.blocks())

    def _repr_html_(self) -> str:
        return str(self.to_html())

    def _repr_markdown_(self) -> str:
        """What Quarto turns into PDF and Word."""
        return str(self.to_markdown())

    def _document(self, options: CellOptions | None) -> Sequence[Part]:
        """Options for the cells replace R's layout with the frame's own."""
        if options is not None and isinstance(self, pd.DataFrame | pd.Series):
            return [frame_grid(self, options)]
        return self.blocks()


@dataclass(frozen=True, eq=False, repr=False)
class Report(Printable):
    """A summary whose figures are all on the model itself."""

    content: list[Block]

    def blocks(self) -> list[Block]:
        return self.content


def summary_digits(fewer: int = 3) -> int:
    """R's summaries show a few digits less than the ``digits`` option."""
    return max(3, settings.digits - fewer)
