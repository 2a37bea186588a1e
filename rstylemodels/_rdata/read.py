"""Read the files that R's ``save`` and ``saveRDS`` write."""

from __future__ import annotations

import codecs
import os
from pathlib import Path
from typing import Any

from rstylemodels._base.call import r_function
from rstylemodels._base.errors import listing, warn
from rstylemodels._rdata.convert import Converter, is_code, kind_of


@r_function
def load(file: str | os.PathLike[str], *, encoding: str | None = None) -> dict[str, Any]:
    """The objects in an ``.RData`` or ``.rda`` file, as a dict by name.

    Frames keep their row names, factor levels, logicals, dates and missing values. `encoding`
    is for old files whose text is not UTF-8.

    >>> load("clinic.RData")["visits"].dtypes.map(str).to_dict()
    {'weight': 'float64', 'dose': 'category', 'smoker': 'boolean', 'day': 'datetime64[s]'}
    """
    root, converter = _parsed(file, encoding)
    if kind_of(root) not in ("LIST", "NILVALUE"):
        raise ValueError(f"{file} holds one object without a name. Read it with readRDS().")
    objects = converter.pairs(root)
    if skipped := [name for name, item in objects.items() if is_code(item)]:
        warn(f"load() left out {listing(skipped)}: R's functions and formulas are not data.")
    return {
        name: converter.named(item, name) for name, item in objects.items() if name not in skipped
    }


@r_function
def readRDS(file: str | os.PathLike[str], *, encoding: str | None = None) -> Any:
    """The object in an ``.rds`` file, converted as `load` does.

    >>> readRDS("visits.rds")["dose"].cat.categories.tolist()
    ['low', 'medium', 'high']
    """
    root, converter = _parsed(file, encoding)
    if kind_of(root) == "LIST":
        names = listing(converter.pairs(root))
        raise ValueError(f"{file} is a workspace, which holds {names}. Read it with load().")
    if is_code(root):
        raise ValueError(f"{file} holds an R function, formula or environment, and not data.")
    return converter.named(root, str(file))


def _parsed(file: str | os.PathLike[str], encoding: str | None) -> tuple[Any, Converter]:
    from rstylemodels._rdata.parser import parse  # rdata is slow to import

    opened = Path(file).expanduser().open("rb")
    try:
        with opened:
            parsed = parse(opened)
    except MemoryError:
        raise
    except Exception as error:  # the parser fails in as many ways as a file can be wrong
        if str(error).startswith("Type RObjectType."):
            kind = str(error).split()[1].partition(".")[2].lower()
            raise ValueError(
                f"{file} holds an R object of type {kind!r}, which can't be read. In R, save the "
                "data on its own with saveRDS()."
            ) from None
        raise ValueError(
            f"{file} is not a complete file from R's save() or saveRDS(), plain or compressed by "
            "gzip, bzip2 or xz. For a text table, use pandas.read_csv()."
        ) from error
    native = encoding or parsed.extra.encoding or "utf-8"
    try:
        native = codecs.lookup(native).name
    except LookupError:
        raise ValueError(
            f"the encoding {native!r} is unknown. Give another as encoding=."
        ) from None
    # R in the C locale calls its text ASCII, whatever bytes it was given.
    return parsed.object, Converter("utf-8" if native == "ascii" else native)
