"""R's functions that take a tree."""

from __future__ import annotations

from typing import Any

from rstylemodels._base.call import r_function
from rstylemodels._base.errors import whole_number
from rstylemodels._base.model import expect
from rstylemodels._report.printable import summary_digits
from rstylemodels._report.text import to_text
from rstylemodels._trees.single_tree import Rpart


@r_function
def prune(tree: Any, cp: float) -> Rpart:
    """The tree without the splits whose complexity is `cp` or less."""
    return expect(tree, Rpart, "prune", "rpart").prune(cp)


@r_function
def printcp(x: Any, digits: int | None = None) -> None:
    """Print the table of optimal prunings, with their cross-validated errors."""
    shown = summary_digits(fewer=2) if digits is None else whole_number("digits", digits, 1, 17)
    print(to_text(expect(x, Rpart, "printcp", "rpart").cp_blocks(shown)))
