"""Which terms may leave or join a model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from rstylemodels._base.errors import did_you_mean, listing
from rstylemodels._core.model import Model
from rstylemodels._formula.parser import parse_formula
from rstylemodels._formula.revision import revised
from rstylemodels._formula.syntax import Formula
from rstylemodels._formula.terms import Term, Terms, expand


def scope_terms(terms: Terms, scope: Any) -> Terms:
    """The terms of a formula, where a dot is what `terms` has; or of a model; or of some labels."""
    return expand(revised(terms.formula, scope_formula(scope)))


def scope_formula(scope: Any) -> Formula:
    if isinstance(scope, Model):
        given = scope.blueprint.terms.formula
    elif is_formula(scope):
        given = parse_formula(scope)
    else:
        labels = [scope] if isinstance(scope, str) else scope
        if not (isinstance(labels, Iterable) and all(isinstance(item, str) for item in labels)):
            raise TypeError("scope must be a formula such as '~ . + x', a model, or term labels.")
        given = parse_formula(f"~ {' + '.join(labels) or 1}")
    return Formula(None, given.predictors)


def is_formula(scope: Any) -> bool:
    return isinstance(scope, Model) or (isinstance(scope, str) and "~" in scope)


def absent(wanted: Iterable[Term], present: Iterable[Term]) -> list[Term]:
    """Those of `wanted` that aren't `present`, in whatever order their variables are."""
    known = set(map(frozenset, present))
    return [term for term in wanted if frozenset(term) not in known]


def require_within(inner: Terms, outer: Terms, inner_title: str, outer_title: str) -> None:
    if stray := [":".join(term) for term in absent(inner.terms, outer.terms)]:
        hint = did_you_mean(stray[0], outer.labels)
        raise ValueError(f"{inner_title} has {listing(stray)}, which {outer_title} lacks.{hint}")


def droppable(terms: Terms, lower: Iterable[Term] = ()) -> list[Term]:
    """A term stays for as long as a product contains it."""
    products = [frozenset(term) for term in terms.terms if len(term) > 1]
    free = absent(terms.terms, lower)
    return [term for term in free if not any(set(term) < product for product in products)]


def addable(terms: Terms, upper: Terms) -> list[Term]:
    """A product waits until the terms that it contains are in."""
    waiting = absent(upper.terms, terms.terms)
    parts = list(map(frozenset, waiting))
    return [t for t in waiting if len(t) == 1 or not any(set(t) > part for part in parts)]
