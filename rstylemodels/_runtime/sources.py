"""A digest of the source files that a module's compiled code is made from."""

from __future__ import annotations

import functools
import hashlib
import re
import sys
from pathlib import Path

_IMPORT = re.compile(r"^from (rstylemodels[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_COMPILER = "rstylemodels._runtime.jit"


@functools.cache
def source_digest(module: str) -> str:
    """It covers the module's imports, and in turn the imports of those that hold compiled code.

    The others count too, since numba freezes their constants and the layout of their records.
    """
    reached, pending = {module}, [module]
    while pending:
        for name in _imports(pending.pop()) - reached:
            reached.add(name)
            if _COMPILER in _imports(name):
                pending.append(name)
    sources = "\0".join(map(_source, sorted(reached | {_COMPILER})))
    return hashlib.sha256(sources.encode()).hexdigest()[:16]


@functools.cache
def _imports(module: str) -> frozenset[str]:
    """The package's modules that `module` imports at its top."""
    candidates = []
    for origin, names in _IMPORT.findall(_source(module)):
        candidates += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
    return frozenset(name for name in candidates if name in sys.modules)


@functools.cache
def _source(module: str) -> str:
    """Empty for a module without a file of source, as in a frozen program."""
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return path.read_text("utf-8") if path.suffix == ".py" and path.is_file() else ""
