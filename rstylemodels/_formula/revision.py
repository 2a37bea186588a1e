"""Change a formula as R's ``update`` does, and write terms back as a formula."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rstylemodels._base.errors import FormulaError
from rstylemodels._formula.parser import parse_formula
from rstylemodels._formula.syntax import Chain, Constant, Formula, Node
from rstylemodels._formula.terms import (
    Claim,
    Term,
    Terms,
    bracketed,
    chained,
    expand_plainly,
    with_dot,
)

_ONE = Constant(1.0)


def revised(old: Formula, new: str | Formula) -> Formula:
    """`new`, with each dot standing for that side of `old`, and its terms written out."""
    given = new if isinstance(new, Formula) else parse_formula(new)
    response = old.response
    if given.response is not None:
        response = (
            given.response
            if response is None
            else with_dot(given.response, response, in_calls=True)
        )
    terms = expand_plainly(
        Formula(response, with_dot(given.predictors, old.predictors, in_calls=True))
    )
    return _written(terms, terms.terms, terms.variables)


def revised_list(terms: Terms, new: str | Sequence[str]) -> list[Formula]:
    """Each formula of a list, revised by the one in its place. Those past the last stay as they are."""
    old = [each.formula for each in terms.each]
    given: Sequence[Any] = new if terms.others and isinstance(new, list | tuple) else [new]
    if len(given) > len(old):
        raise FormulaError(f"the model has {len(old)} formulas to change, not {len(given)}.")
    return [*map(revised, old, given), *old[len(given) :]]


def with_terms(
    terms: Terms, chosen: Sequence[Term], more: Mapping[str, Node] | None = None
) -> Terms:
    """`terms` with the `chosen` terms in the place of its own. `more` holds any new variables."""
    variables = {**terms.variables, **(more or {})}
    place = {text: i for i, text in enumerate(variables)}
    ordered = [tuple(sorted(term, key=place.__getitem__)) for term in sorted(chosen, key=len)]
    plain = expand_plainly(_written(terms, ordered, variables))
    return replace(
        terms,
        formula=_written(terms, ordered, variables, terms.claims),
        variables=plain.variables,
        terms=plain.terms,
    )


def _written(
    terms: Terms,
    chosen: Sequence[Term],
    variables: Mapping[str, Node],
    claims: Sequence[Claim] = (),
) -> Formula:
    parts = [chained([bracketed(variables[text]) for text in term], ":") for term in chosen]
    parts += [chained(list(map(bracketed, (c.node, *c.crossed_with))), ":") for c in claims]
    right = chained([*parts, *terms.offsets] or [_ONE], "+")
    return Formula(
        terms.formula.response, right if terms.intercept else Chain((right, _ONE), ("-",))
    )
