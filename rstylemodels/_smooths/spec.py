"""Read the arguments of ``s()``."""

from __future__ import annotations

from dataclasses import dataclass

from rstylemodels._base.errors import FormulaError
from rstylemodels._formula.evaluate import Evaluator, blaming
from rstylemodels._formula.functions.registry import (
    integer,
    match_arguments,
    scalar,
    string,
    switch,
)
from rstylemodels._formula.syntax import Apply, Node

SMOOTH_FUNCTIONS = ("s", "te", "ti", "t2")


@dataclass(frozen=True, eq=False)
class SmoothSpec:
    covariates: tuple[Node, ...]
    basis: str
    size: int | None  # k; None leaves it to the basis
    unpenalised: bool
    smoothing_parameter: float | None

    @property
    def label(self) -> str:
        return f"s({','.join(node.text for node in self.covariates)})"


def read_spec(call: Apply, evaluator: Evaluator) -> SmoothSpec:
    if call.name != "s":
        raise ValueError(f"{call.name}() is not supported. Use s() for each variable.")
    _refuse_other_spelling(call, evaluator)
    with blaming(call):
        named, covariates = match_arguments(call, ("k", "fx", "bs", "sp"), variadic=True)
        if not covariates:
            raise ValueError("s() needs a variable.")
        given = {name: evaluator.value(node) for name, node in named.items() if node.text != "NULL"}
        has_size = "k" in given and scalar(given["k"], "k") != -1
        parameter = scalar(given.get("sp", -1), "sp")
        return SmoothSpec(
            tuple(covariates),
            string(given.get("bs", "tp"), "bs"),
            integer(given["k"], "k", 1) if has_size else None,
            switch(given.get("fx", False), "fx"),
            parameter if parameter >= 0 else None,
        )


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
