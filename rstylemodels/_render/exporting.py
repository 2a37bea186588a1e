"""The methods that put a result into a document, and the frame and Series that have them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import pandas as pd

from rstylemodels._base.errors import either
from rstylemodels._render import html, latex, markdown
from rstylemodels._render.blocks import Note
from rstylemodels._render.cells import CellOptions, frame_grid
from rstylemodels._render.document import Annotation, Part, read_notes

Destination: TypeAlias = str | os.PathLike[str] | TextIO | None
Notes: TypeAlias = str | Sequence[str] | None
_CELL_OPTIONS = [option.name for option in fields(CellOptions)]


class Exportable:
    """Each method returns its text, or writes it to `buf`, which is a path or an open file.

    A frame or a Series also takes pandas's `columns`, `header`, `index`, `index_names`, `na_rep`,
    `formatters`, `float_format` and `decimal`.
    """

    def _document(self, options: CellOptions | None) -> Sequence[Part]:
        """What to show. `options` is None unless the caller gave some."""
        raise NotImplementedError

    def _annotation(self) -> Annotation:
        """The result's own. An argument replaces its caption or label, and adds to its notes."""
        return Annotation()

    def _annotated(self, method: str, options: dict[str, Any], notes: Notes) -> list[Part]:
        document = self._document(self._cell_options(method, options))
        return [*document, *map(Note, self._annotation().notes + read_notes(notes))]

    def to_html(
        self,
        buf: Destination = None,
        *,
        caption: str | None = None,
        label: str | None = None,
        notes: Notes = None,
        table_id: str | None = None,
        classes: str | Sequence[str] | None = None,
        encoding: str = "utf-8",
        **options: Any,
    ) -> Any:
        """An HTML fragment, with all its text escaped."""
        own = self._annotation()
        document = self._annotated("to_html", options, notes)
        name = either(label=label, table_id=table_id) or own.label
        text = html.to_html(document, own.caption if caption is None else caption, name, classes)
        return _delivered(text, buf, encoding)

    def to_markdown(
        self,
        buf: Destination = None,
        *,
        caption: str | None = None,
        label: str | None = None,
        notes: Notes = None,
        encoding: str = "utf-8",
        **options: Any,
    ) -> Any:
        """Markdown with pipe tables, for GitHub, Quarto and Pandoc, with all its text escaped."""
        own = self._annotation()
        document = self._annotated("to_markdown", options, notes)
        caption = own.caption if caption is None else caption
        text = markdown.to_markdown(document, caption, label or own.label)
        return _delivered(text, buf, encoding)

    def to_latex(
        self,
        buf: Destination = None,
        *,
        caption: str | tuple[str, str] | None = None,
        label: str | None = None,
        notes: Notes = None,
        position: str | None = None,
        encoding: str = "utf-8",
        **options: Any,
    ) -> Any:
        """A LaTeX fragment, with all its text escaped. It needs the booktabs package."""
        own = self._annotation()
        document = self._annotated("to_latex", options, notes)
        caption = own.caption if caption is None else caption
        text = latex.to_latex(document, caption, label or own.label, position)
        return _delivered(text, buf, encoding)

    def _cell_options(self, method: str, given: dict[str, Any]) -> CellOptions | None:
        if given.get("escape"):  # it asks for what is always done
            del given["escape"]
        if not given:
            return None
        if not isinstance(self, pd.DataFrame | pd.Series):
            name = next(iter(given))
            raise TypeError(f"{method}() does not take {name}= for a {type(self).__name__}.")
        if refused := [name for name in given if name not in _CELL_OPTIONS]:
            raise TypeError(
                f"{method}() does not take {refused[0]}= here. For its cells it takes "
                f"{', '.join(_CELL_OPTIONS)}. For pandas's own method, which has other "
                f"defaults, use pd.DataFrame(table).{method}()."
            )
        return CellOptions(**given)


def _delivered(text: str, buf: Destination, encoding: str) -> str | None:
    if buf is None:
        return text
    if isinstance(buf, str | os.PathLike):
        Path(buf).expanduser().write_bytes(text.encode(encoding))
    elif hasattr(buf, "write"):
        buf.write(text)
    else:
        raise TypeError(f"buf must be a path or an open file, not a {type(buf).__name__}.")
    return None


class ResultTable(Exportable, pd.DataFrame):  # type: ignore[misc]
    """A DataFrame whose HTML, Markdown and LaTeX are escaped, as are those of its parts."""

    def __repr__(self) -> str:
        return repr(pd.DataFrame(self))  # an empty one would name its class

    @property
    def _constructor(self) -> type[ResultTable]:
        return ResultTable

    @property
    def _constructor_sliced(self) -> type[ResultVector]:
        return ResultVector

    def _document(self, options: CellOptions | None) -> Sequence[Part]:
        return [frame_grid(self, options or CellOptions())]


class ResultVector(Exportable, pd.Series):  # type: ignore[misc]
    """A Series whose HTML, Markdown and LaTeX are escaped, as are those of its parts."""

    def __repr__(self) -> str:
        return repr(pd.Series(self))

    @property
    def _constructor(self) -> type[ResultVector]:
        return ResultVector

    @property
    def _constructor_expanddim(self) -> type[ResultTable]:
        return ResultTable

    def _document(self, options: CellOptions | None) -> Sequence[Part]:
        return [frame_grid(self, options or CellOptions())]
