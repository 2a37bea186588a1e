"""A plot that is a notebook cell's last line shows its figure, and no text about its Axes."""

from __future__ import annotations

from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes


def _display(*axes: Axes) -> None:
    """The notebook shows the open figures when the cell ends, so only a closed one is shown here."""
    for figure in dict.fromkeys(panel.figure.figure for panel in axes):
        if not _is_open(figure):
            from IPython.display import display

            display(figure)


def _is_open(figure: Any) -> bool:
    """A new figure may have taken the number of a closed one."""
    manager = figure.canvas.manager
    if manager is None or not plt.fignum_exists(manager.num):
        return False
    current = plt.gcf()
    is_open = plt.figure(manager.num) is figure
    plt.figure(current)
    return is_open


def show_as_figure(panel: Axes) -> None:
    panel._ipython_display_ = partial(_display, panel)  # type: ignore[attr-defined]


class Panels(np.ndarray[Any, np.dtype[np.object_]]):
    """An array of Axes."""

    def _ipython_display_(self) -> None:
        _display(*self.flat)

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False, /) -> Any:
        """What is computed from the Axes is a plain array."""
        return np.asarray(array)[()]
