"""Results that print as R's text, and go into notebooks and documents."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rstylemodels._base.settings import settings
from rstylemodels._report.blocks import Block
from rstylemodels._report.html import to_html
from rstylemodels._report.latex import to_latex
from rstylemodels._report.markdown import to_markdown
from rstylemodels._report.text import to_text


class Printable:
    def blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return to_text(self.blocks())

    def _repr_html_(self) -> str:
        return to_html(self.blocks())

    def _repr_markdown_(self) -> str:
        """What Quarto turns into PDF and Word."""
        return to_markdown(self.blocks())

    def to_html(self, *args: Any, **kwargs: Any) -> Any:
        """An HTML fragment."""
        return self._exported(to_html, args, kwargs)

    def to_markdown(self, *args: Any, **kwargs: Any) -> Any:
        """Markdown with pipe tables, for GitHub, Quarto and Pandoc."""
        return self._exported(to_markdown, args, kwargs)

    def to_latex(self, *args: Any, **kwargs: Any) -> Any:
        """A LaTeX fragment, which needs the booktabs package."""
        return self._exported(to_latex, args, kwargs)

    def _exported(self, render: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A result that is also a frame hands any arguments to pandas's method of that name."""
        if not (args or kwargs):
            return render(self.blocks())
        if not hasattr(super(), render.__name__):
            raise TypeError(f"{render.__name__}() takes no arguments, and returns the text.")
        return getattr(super(), render.__name__)(*args, **kwargs)


@dataclass(frozen=True, eq=False, repr=False)
class Report(Printable):
    """A summary whose figures are all on the model itself."""

    content: list[Block]

    def blocks(self) -> list[Block]:
        return self.content


def summary_digits(fewer: int = 3) -> int:
    """R's summaries show a few digits less than the ``digits`` option."""
    return max(3, settings.digits - fewer)
