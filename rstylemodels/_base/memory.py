"""Refuse at once a matrix that the machine can't hold."""

import psutil

_ALWAYS_FITS = 1 << 28


def require_memory(cell_count: float, what: str) -> None:
    """Raise if `cell_count` doubles, which `what` needs, exceed the machine's memory."""
    needed = 8 * cell_count
    if needed > _ALWAYS_FITS and needed > (total := psutil.virtual_memory().total):
        raise ValueError(
            f"{what} needs {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{total / 1e9:,.1f} GB."
        )
