"""What takes the place of the things that a file leaves out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

from rstylemodels._core.call import owned

NEEDS_ROWS = (
    "this needs the training rows, but the model was saved with keep_data=False. Give it new data, "
    "or save the model again with its rows."
)


class LeftOutError(ValueError):
    """The model no longer holds what is needed."""


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Any use of it raises an error that says why it is not there."""

    reason: str = NEEDS_ROWS

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise LeftOutError(self.reason)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "link":  # asked only to tell what kind of thing this is
            raise AttributeError(name)
        self._refuse()

    __array__ = __array_function__ = __array_ufunc__ = __call__ = _refuse
    __len__ = __iter__ = __getitem__ = __contains__ = __float__ = __index__ = __neg__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __matmul__ = __rmatmul__ = __pow__ = __eq__ = __ne__ = __lt__ = __gt__ = __ge__ = _refuse
    __hash__ = object.__hash__


@dataclass(frozen=True, eq=False)
class Answer:
    """Stands in for a method, and gives what that gave without arguments."""

    value: Any

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if args or kwargs:
            raise LeftOutError(NEEDS_ROWS)
        return owned(self.value)
