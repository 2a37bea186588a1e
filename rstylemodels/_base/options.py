"""Settings for the whole process."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from rstylemodels._base.call import r_function
from rstylemodels._base.errors import flag, whole_number
from rstylemodels._base.settings import settings


@r_function
def options(
    *, progress: bool | None = None, threads: int | None = None, digits: int | None = None
) -> dict[str, Any]:
    """Change settings and return the old ones, so that ``options(**old)`` restores them.

    `progress` shows a bar for work that runs past two seconds, on a terminal or in a notebook.
    `threads` caps the threads of a fit; 0 means every core. `digits` is R's option of that name.

    >>> old = options(threads=1, progress=False)
    >>> options(**old)
    {'progress': False, 'threads': 1, 'digits': 7}
    """
    old = asdict(settings)
    if progress is not None:
        settings.progress = flag("progress", progress)
    if threads is not None:
        settings.threads = whole_number("threads", threads)
    if digits is not None:
        settings.digits = whole_number("digits", digits, 1, 17)
    return old
