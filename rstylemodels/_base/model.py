"""What every fitted model shares."""

from __future__ import annotations

import importlib
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from rstylemodels._base.call import Call

M = TypeVar("M")


def plotting(module: str) -> Any:
    """The one import that reaches up the layers: matplotlib loads only when it is needed."""
    return importlib.import_module(f"rstylemodels._plot.{module}")


class Plottable:
    def plot(self, *args: Any, **kwargs: Any) -> Any:
        """Draw it, as ``plot(x, ...)`` does."""
        return plotting("dispatch").plot_model(self, *args, **kwargs)


@dataclass(frozen=True, eq=False, repr=False)
class Model(Plottable):
    model_frame: Any  # the rows of the fit and its blueprint; the formula layer owns the type
    call: Call = field(default_factory=Call, kw_only=True)

    def predict(self, newdata: Any = None) -> Any:
        raise NotImplementedError

    def best_guess(self, newdata: Any) -> Any:
        """One class or number for each row, on the response's scale, whatever `predict` defaults to."""
        return self.predict(newdata)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without caches, and without the unused columns, which may be private."""
        state = {f.name: getattr(self, f.name) for f in fields(self)}
        if (data := self.call.data) is not None:
            used = data.columns.astype(str).isin(list(self.model_frame.blueprint.schema))
            state["call"] = replace(self.call, data=data.loc[:, used])
        return state


def expect(model: Any, kind: type[M], function: str, maker: str) -> M:
    if not isinstance(model, kind):
        raise TypeError(f"{function}() needs a model from {maker}(), not a {type(model).__name__}.")
    return model
