"""What the solver needs to know of a model matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from rstylemodels._base.arrays import BoolArray, FloatArray
from rstylemodels._formula.blueprint import Rows
from rstylemodels._smooths.smooth import Smooth

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Columns(Protocol):
    """A model matrix's columns. Those that belong to no smooth are unpenalised."""

    @property
    def width(self) -> int: ...

    @property
    def spans(self) -> dict[str, slice]: ...

    @property
    def placed(self) -> list[tuple[Smooth, slice]]: ...

    @property
    def is_sparse(self) -> BoolArray: ...

    @property
    def dense(self) -> Columns: ...

    def fill(self, source: Rows, rows: slice, out: FloatArray) -> None: ...

    def sparse_part(self, source: Rows, rows: slice) -> csr_array | None: ...

    def predictor(self, source: Rows, coefficients: FloatArray) -> FloatArray: ...
