"""Read the arguments of ``s()``, ``te()`` and ``ti()``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from rstylemodels._base.errors import FormulaError
from rstylemodels._formula.evaluate import Evaluator, blaming
from rstylemodels._formula.functions.registry import integer, match_arguments, string, switch
from rstylemodels._formula.syntax import Apply, Node
from rstylemodels._formula.values import Factor, to_text, to_vector

SMOOTH_FUNCTIONS = ("s", "te", "ti", "t2")
_SHARED = ("k", "fx", "bs", "m", "by", "id", "sp")
_PARAMETERS = {
    "s": (*_SHARED, "xt"),
    "te": (*_SHARED, "d", "np"),
    "ti": (*_SHARED, "d", "np", "mc"),
}


@dataclass(frozen=True, eq=False)
class MarginSpec:
    """One basis: the whole of an ``s()``, or one margin of a tensor product."""

    covariates: tuple[Node, ...]
    basis: str
    size: int | None = None  # k; None leaves it to the basis
    order: tuple[int | None, ...] = ()  # m
    unpenalised: bool = False
    centred: bool = False
    most_knots: int = 2000
    seed: int = 1  # for the choice of that many knots


@dataclass(frozen=True, eq=False)
class SmoothSpec:
    function: str
    margins: tuple[MarginSpec, ...]
    by: Node | None
    link: str | None  # its id
    smoothing_parameters: tuple[float, ...]  # a negative one is estimated
    by_values: bool = True  # np: margins have their values at evenly spaced points as coefficients
    level_basis: str = "tp"  # for bs = "fs"

    @property
    def covariates(self) -> list[Node]:
        return [node for margin in self.margins for node in margin.covariates]

    @property
    def variables(self) -> list[Node]:
        return self.covariates if self.by is None else [*self.covariates, self.by]

    @property
    def stem(self) -> str:
        return f"{self.function}({','.join(node.text for node in self.covariates)})"

    @property
    def label(self) -> str:
        return self.stem if self.by is None else f"{self.stem}:{self.by.text}"


class _Arguments:
    def __init__(self, named: dict[str, Node], evaluator: Evaluator) -> None:
        self.nodes = {name: node for name, node in named.items() if node.text not in ("NULL", "NA")}
        self.evaluator = evaluator

    def value(self, name: str, default: Any) -> Any:
        return self.evaluator.value(self.nodes[name]) if name in self.nodes else default

    def each(self, name: str, count: int, default: Any) -> list[Any]:
        """A value for each margin, from one for all or one for each."""
        if name not in self.nodes:
            return [default] * count
        if (node := self.nodes[name]).is_call("list"):
            values = [self.evaluator.value(child) for child in node.children]
        else:
            whole = self.evaluator.value(node)
            values = [whole[i : i + 1] for i in range(len(whole))]
        if len(values) not in (1, count):
            expected = f"one value, or one for each of the {count} margins" * (count > 1)
            raise ValueError(f"{name} must have {expected or 'one value'}, not {len(values)}.")
        return values * (count // len(values))


def read_spec(call: Apply, evaluator: Evaluator) -> SmoothSpec:
    if call.name not in _PARAMETERS:
        raise ValueError(f"{call.name}() is not supported. Use te() or ti().")
    _refuse_other_spelling(call, evaluator)
    with blaming(call):
        named, covariates = match_arguments(call, _PARAMETERS[call.name], variadic=True)
        if not covariates:
            raise ValueError(f"{call.name}() needs a variable.")
        if len({node.text for node in covariates}) < len(covariates):
            raise ValueError("a variable is repeated.")
        given = _Arguments(named, evaluator)
        extras = _extras(given)
        is_plain, level_basis = call.name == "s", extras.pop("bs", "tp")
        parameters = to_vector(given.value("sp", np.empty(0)))
        if not np.isfinite(parameters).all():
            raise ValueError("sp must be finite. A negative one is estimated.")
        return SmoothSpec(
            call.name,
            (_plain(covariates, given, extras),) if is_plain else _margins(call, covariates, given),
            given.nodes.get("by"),
            string(to_text(given.value("id", None)), "id") if "id" in given.nodes else None,
            tuple(parameters.tolist()),
            switch(given.value("np", True), "np"),
            level_basis,
        )


def _plain(covariates: Sequence[Node], given: _Arguments, extras: dict[str, Any]) -> MarginSpec:
    return MarginSpec(
        tuple(covariates),
        string(given.value("bs", "tp"), "bs"),
        _size(given.each("k", 1, None)[0], None),
        _order(given.value("m", None)),
        switch(given.value("fx", False), "fx"),
        **extras,
    )


def _margins(call: Apply, covariates: Sequence[Node], given: _Arguments) -> tuple[MarginSpec, ...]:
    counts = to_vector(given.value("d", np.ones(len(covariates)))).tolist()
    dimensions = [integer(count, "d", 1) for count in counts]
    if sum(dimensions) != len(covariates):
        raise ValueError(
            f"d adds up to {sum(dimensions)}, but there are {len(covariates)} variables."
        )
    defaults = {"bs": "cr", "k": None, "m": None, "fx": False, "mc": call.name == "ti"}
    options = (given.each(name, len(dimensions), default) for name, default in defaults.items())
    margins = []
    for stop, d, bs, k, m, fx, mc in zip(accumulate(dimensions), dimensions, *options, strict=True):
        basis = string(bs, "bs")
        if d > 1:  # as in mgcv, these give way to their kin of several variables
            basis = {"cr": "tp", "ps": "tp", "cp": "tp", "cs": "ts"}.get(basis, basis)
        own, flags = tuple(covariates[stop - d : stop]), (switch(fx, "fx"), switch(mc, "mc"))
        margins.append(MarginSpec(own, basis, _size(k, 5**d), _order(m), *flags))
    return tuple(margins)


def _size(value: Any, default: int | None) -> int | None:
    if value is None or (not isinstance(value, Factor) and not to_vector(value)[0] > -1):
        return default
    return integer(value, "k", 1)


def _order(value: Any) -> tuple[int | None, ...]:
    orders = [] if value is None else to_vector(value).tolist()
    if len(orders) > 2:
        raise ValueError("m takes one number, or two.")
    return tuple(None if np.isnan(m) else integer(m, "m", 0) for m in orders)


def _extras(given: _Arguments) -> dict[str, Any]:
    """From `xt`: a basis for the levels of "fs", and how a thin plate picks its knots."""
    if (node := given.nodes.get("xt")) is None:
        return {}
    basis = string(given.value("bs", "tp"), "bs")
    takes = ["bs"] * (basis == "fs") + ["max.knots", "seed"] * (basis in ("tp", "ts", "fs"))
    items = {"bs": node}
    if isinstance(node, Apply) and node.is_call("list"):
        items = dict(zip(node.keywords, node.arguments, strict=True))
    if not items.keys() <= set(takes):
        hint = f"It takes a list of {', '.join(takes)}." if takes else "Remove it."
        raise ValueError(f"the argument 'xt' can't be {node.text} for bs = {basis!r}. {hint}")
    values = {name: given.evaluator.value(item) for name, item in items.items()}
    return {
        name.replace("max.", "most_"): string(v, name) if name == "bs" else integer(v, name, 1)
        for name, v in values.items()
    }


def _refuse_other_spelling(call: Apply, evaluator: Evaluator) -> None:
    """R's other package named gam writes ``s(x, 4)`` or ``s(x, df = 4)``."""
    for keyword, node in list(zip(call.keywords, call.arguments, strict=True))[1:]:
        names = node.names()
        is_constant = all(name in evaluator.env and name not in evaluator.columns for name in names)
        if keyword == "df" or (not keyword and is_constant and len(evaluator.value(node)) == 1):
            size = str(int(node.text) + 1) if node.text.isdigit() else f"{node.text} + 1"
            x = call.arguments[0].text
            raise FormulaError(
                f"{call.text} is the spelling of R's gam package, and this is mgcv's. Write s({x}) "
                f"to estimate the smoothness, or s({x}, k = {size}, fx = TRUE) for "
                f"{node.text} degrees of freedom."
            )
