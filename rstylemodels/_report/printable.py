"""Results that print as R's text, and show as HTML in a notebook."""

from __future__ import annotations

from dataclasses import dataclass

from rstylemodels._base.settings import settings
from rstylemodels._report.blocks import Block
from rstylemodels._report.html import to_html
from rstylemodels._report.text import to_text


class Printable:
    def blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return to_text(self.blocks())

    def _repr_html_(self) -> str:
        return to_html(self.blocks())


@dataclass(frozen=True, eq=False, repr=False)
class Report(Printable):
    """A summary whose figures are all on the model itself."""

    content: list[Block]

    def blocks(self) -> list[Block]:
        return self.content


def summary_digits(fewer: int = 3) -> int:
    """R's summaries show a few digits less than the ``digits`` option."""
    return max(3, settings.digits - fewer)
