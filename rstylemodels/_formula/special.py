"""Parts of a formula that a model reads for itself, such as a smooth or a random effect.

A model subclasses one of these, and passes the class to `read_terms`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rstylemodels._formula.syntax import Apply, Chain, Node
from rstylemodels._formula.values import Value

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Special(ABC):
    node: Node  # without any brackets around it
    names: ClassVar[tuple[str, ...]]  # the functions, or the operators, that it claims
    noun: ClassVar[str] = "a special term"  # for errors

    @classmethod
    def claims(cls, node: Node) -> bool:
        if isinstance(node, Chain):
            return node.operators[0] in cls.names
        return isinstance(node, Apply) and node.name in cls.names

    @abstractmethod
    def variables(self) -> Sequence[Node]:
        """The expressions that it needs in the model frame."""


@dataclass(frozen=True, eq=False)
class SpecialTerm(Special):
    """It leaves the parametric terms. Any `Rows` hold its variables, by their text."""

    crossed_with: tuple[Node, ...] = ()  # the rest of its interaction, which `Rows` hold too
    allows_interactions: ClassVar[bool] = False


class SpecialResponse(Special, Generic[R]):
    """It claims the left side. Prediction doesn't need its variables."""

    @abstractmethod
    def read(self, values: Sequence[Value]) -> R:
        """The response, from the value of each of its variables."""
