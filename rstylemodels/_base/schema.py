"""A schema is the plain data that describes something in a saved file. See docs/saving.md."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import rstylemodels

# Its values are numbers, text, arrays, pandas objects, and lists, tuples and dicts of those.
Schema: TypeAlias = dict[str, Any]
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
S = TypeVar("S", bound="Saveable")

_KINDS: dict[str, type[Saveable]] = {}
NAMED_FUNCTIONS: dict[str, Callable[..., Any]] = {}


class UnknownNameError(Exception):
    """A file names a kind or a function that this version doesn't have."""


class Saveable(ABC):
    """One of several kinds of a thing, such as a model or a family, that a file tells apart.

    ``class LM(Model, kind="lm")`` gives it its name in files, which must never change. If its first
    word is a public name, opening a file loads the module that defines it.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind is not None:
            cls.kind = kind
            _KINDS[kind] = cls

    @abstractmethod
    def to_schema(self) -> Schema: ...

    @classmethod
    @abstractmethod
    def from_schema(cls, schema: Schema) -> Self:
        """It must go through the constructor, and give an absent key its default."""


def saved(item: Saveable) -> Schema:
    """The item's schema, with its kind."""
    if "kind" not in vars(type(item)):  # it would come back as its parent class
        raise TypeError(f"save_model() can't store a {type(item).__name__}, which has no kind.")
    return {"kind": item.kind} | item.to_schema()


def restored(schema: Schema, base: type[S]) -> S:
    """The item that `saved` described, which must be a `base`."""
    found = registered(_KINDS, schema["kind"])
    if not issubclass(found, base):
        raise ValueError(f"a {schema['kind']} stands where it can't")
    return found.from_schema({key: value for key, value in schema.items() if key != "kind"})


def registered(registry: Mapping[str, T], name: str) -> T:
    """What a module registered under `name`. A public name loads its module on first use."""
    if name not in registry and (function := name.partition(" ")[0]) in dir(rstylemodels):
        getattr(rstylemodels, function)
    if name not in registry:
        raise UnknownNameError(name)
    return registry[name]


def saved_by_name(function: F) -> F:
    """Let a file name this public function. It must have no side effect."""
    NAMED_FUNCTIONS[function.__name__] = function
    return function


@dataclass(frozen=True)
class UserFunction:
    """In a schema, a function from `env`, which `load_model` is given again."""

    name: str


@dataclass(frozen=True)
class Omitted:
    """In a call, an argument that the file left out."""

    reason: str = (
        "a vector in the call was left out by keep_data=False. Give that argument again, or None."
    )


def is_saved_by_name(item: object) -> bool:
    return NAMED_FUNCTIONS.get(getattr(item, "__name__", "")) is item


def env_schema(env: Mapping[str, Any]) -> Schema:
    return {
        name: UserFunction(name) if callable(item) and not is_saved_by_name(item) else item
        for name, item in env.items()
    }


def fields_of(record: Any) -> Schema:
    """For a dataclass of plain data. Its field names then belong to the format."""
    return {field.name: getattr(record, field.name) for field in fields(record)}
