"""Evaluate an expression over the data. It sees columns, `env` and a fixed list of functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.errors import NewLevelError, did_you_mean
from rstylemodels._base.tables import dimensions, one_per_row
from rstylemodels._formula import operators
from rstylemodels._formula.columns import Columns, from_python
from rstylemodels._formula.functions import FUNCTIONS, Site
from rstylemodels._formula.syntax import Apply, Chain, Constant, Group, Name, Node, Unary
from rstylemodels._formula.values import Factor, Logical, Matrix, Value, to_pandas

_CONSTANTS = {"pi": math.pi, "T": True, "F": False}
_ELSEWHERE = {
    **dict.fromkeys(("s", "te", "ti"), "A smooth is a term of its own, in gam()."),
    "lo": "Use s() in gam().",
}


class Evaluator:
    """Whatever a function learns from the rows goes into `state`, and is reused from there."""

    def __init__(self, columns: Columns, env: Mapping[str, Any], state: dict[str, Any]) -> None:
        self.columns, self.env, self.state = columns, env, state
        self.used_env: dict[str, Any] = {}

    def per_row(self, node: Node) -> Value:
        if isinstance(node, Name) and node.name in self.columns:
            return self.columns[node.name]
        value = self.value(node)
        if len(value) != len(self.columns.data):
            raise ValueError(
                f"{node.text} has length {len(value)}, but {self.columns.title} has "
                f"{len(self.columns.data)} rows."
            )
        return value

    def value(self, node: Node) -> Value:
        with np.errstate(all="ignore"):
            value = self._evaluate(node)
        if value is None:
            raise ValueError(f"{node.text} has no value.")
        return value

    def _evaluate(self, node: Node) -> Any:
        if isinstance(node, Name):
            return self._lookup(node.name)
        if isinstance(node, Constant):
            return _constant(node.value)
        if isinstance(node, Group):
            return self._evaluate(node.inner)
        if isinstance(node, Apply):
            return self._apply(node)
        operands = list(map(self._evaluate, node.children))
        with blaming(node):
            if any(operand is None for operand in operands):
                raise ValueError("NULL is not a value.")
            if isinstance(node, Unary):
                return operators.unary(node.operator, operands[0])
            assert isinstance(node, Chain)
            return self._fold(node, operands)

    def _fold(self, node: Chain, operands: list[Value]) -> Value:
        value = operands[0]
        for i, (operator, operand) in enumerate(zip(node.operators, operands[1:], strict=True)):
            if operator == "%in%":  # the set is training's, even if it came from a column
                operand = self.state.setdefault(f"{node.text} {i}", operand)
            value = operators.binary(operator, value, operand)
        return value

    def _lookup(self, name: str) -> Value:
        if name in self.columns:
            return self.columns[name]
        if name in self.env:
            return self._from_env(name)
        if name in _CONSTANTS:
            return from_python(_CONSTANTS[name], name)
        if name in ("True", "False"):
            raise ValueError(f"a formula spells {name} as R does: {name.upper()}.")
        raise self.columns.absent(name, self.env)

    def _from_env(self, name: str) -> Value:
        """A vector with a value for each row counts as a column, so newdata must have it too."""
        item, index = self.env[name], self.columns.data.index
        if self.columns.schema is None and dimensions(item) == 1 and len(item) == len(index) > 1:
            self.columns.read[name] = from_python(one_per_row(item, index, name), name)
            return self.columns[name]
        self.used_env[name] = item
        return from_python(item, name)

    def _apply(self, node: Apply) -> Value:
        if callable(supplied := self.env.get(node.function)):
            self.used_env[node.function] = supplied
            return self._call_python(supplied, node, list(map(self._evaluate, node.arguments)))
        if node.name not in FUNCTIONS:
            bare_name = node.name.rpartition(".")[2] if node.name.startswith("np.") else node.name
            hint = _ELSEWHERE.get(node.name) or did_you_mean(bare_name, FUNCTIONS).strip()
            raise ValueError(
                f"a formula has no function {node.function}(). "
                + (hint or f"Pass your own as env={{{node.function!r}: function}}.")
            )
        function = FUNCTIONS[node.name]
        with blaming(node):
            unnamed, named = function.match(node)
        values = list(map(self._evaluate, unnamed))
        options = {}
        for name, argument in named.items():
            bare = name == function.bare_name and isinstance(argument, Name)
            if bare and argument.label not in self.env:
                argument = Constant(argument.label)
            options[name] = self._evaluate(argument)
        with blaming(node):
            return function(Site(node, self.state), values, options)

    def _call_python(self, function: Callable[..., Any], node: Apply, values: list[Any]) -> Value:
        given = list(zip(node.keywords, map(self._to_python, node.arguments, values), strict=True))
        result = function(*(v for k, v in given if not k), **{k: v for k, v in given if k})
        return from_python(result, node.text)

    def _to_python(self, node: Node, value: Value | None) -> Any:
        """Columns go to a user's function as Series, and constants as plain Python values."""
        if value is None or isinstance(value, Matrix):
            return None if value is None else value.values.copy()
        if any(name in self.columns for name in node.names()) and len(value) == len(
            self.columns.data
        ):
            return pd.Series(to_pandas(value), self.columns.data.index, copy=True)
        items = value.labels() if isinstance(value, Factor) else to_pandas(value).tolist()
        items = [int(i) if isinstance(i, float) and i.is_integer() else i for i in items]
        return items[0] if len(items) == 1 else np.array(items)


def _constant(item: float | bool | str | None) -> Value | None:
    if isinstance(item, str):
        return Factor(np.zeros(1, dtype=np.int32), (item,), is_text=True)
    if item is None:
        return None
    return Logical(np.array([float(item)])) if isinstance(item, bool) else np.array([item])


@contextmanager
def blaming(node: Node) -> Iterator[None]:
    """Say which part of the formula an error comes from."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, NewLevelError):  # it names its factor already
            raise
        raise ValueError(f"in {node.text}: {error}") from None
