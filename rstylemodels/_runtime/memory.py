"""Refuse at once a matrix that the machine can't hold."""

import sys
from pathlib import Path

import psutil

_ALWAYS_FITS = 1 << 28
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")  # a number of bytes, or "max"


def require_memory(cell_count: float, what: str) -> None:
    """Raise if `cell_count` doubles, which `what` needs, exceed the memory that we may use."""
    needed = 8 * cell_count
    if needed > _ALWAYS_FITS and needed > (total := _usable_bytes()):
        amount = f"{needed / 1e9:,.1f}" if needed < 1e18 else "over a billion"
        raise ValueError(
            f"{what} needs {amount} GB of memory, and only {total / 1e9:,.1f} GB can be used here."
        )


def _usable_bytes() -> int:
    """The machine's memory, or less in a container or under ``ulimit -v``."""
    limits = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
        if _CONTAINER_LIMIT.exists():
            limits.append(int(_CONTAINER_LIMIT.read_text().replace("max", "0")))
    return int(min(limit for limit in limits if limit > 0))
