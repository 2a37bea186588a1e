"""Change a formula as R's ``update`` does, and write terms back as a formula."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rstylemodels._base.errors import FormulaError
from rstylemodels._formula.parser import parse_formula
from rstylemodels._formula.syntax import Apply, Chain, Constant, Formula, Group, Name, Node, Unary
from rstylemodels._formula.terms import Claim, Term, Terms, chained, expand_plainly

_ONE = Constant(1.0)


def revised(old: Formula, new: str | Formula) -> Formula:
    """`new`, with each dot standing for that side of `old`, and its terms written out."""
    given = new if isinstance(new, Formula) else parse_formula(new)
    response = old.response
    if given.response is not None:
        response = given.response if response is None else _substituted(given.response, response)
    terms = expand_plainly(Formula(response, _substituted(given.predictors, old.predictors)))
    return _written(terms, terms.terms, terms.variables)


def revised_list(terms: Terms, new: str | Sequence[str]) -> list[Formula]:
    """Each formula of a list, revised by the one in its place. Those past the last stay as they are."""
    old = [each.formula for each in terms.each]
    given = new if terms.others and isinstance(new, list | tuple) else [new]
    if len(given) > len(old):
        raise FormulaError(f"the model has {len(old)} formulas to change, not {len(given)}.")
    return [*map(revised, old, given), *old[len(given) :]]  # type: ignore[arg-type]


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
    parts = [chained([_operand(variables[text]) for text in term], ":") for term in chosen]
    parts += [chained(list(map(_operand, (c.node, *c.crossed_with))), ":") for c in claims]
    right = chained([*parts, *terms.offsets] or [_ONE], "+")
    return Formula(
        terms.formula.response, right if terms.intercept else Chain((right, _ONE), ("-",))
    )


def _operand(node: Node) -> Node:
    return Group(node) if isinstance(node, Chain | Unary) else node


def _substituted(node: Node, dot: Node) -> Node:
    if isinstance(node, Name):
        return dot if node.name == "." else node

    def operand(child: Node) -> Node:
        result = _substituted(child, dot)
        return _operand(result) if result is dot else result

    if isinstance(node, Group):
        return Group(_substituted(node.inner, dot))
    if isinstance(node, Unary):
        return Unary(node.operator, operand(node.operand))
    if isinstance(node, Chain):
        return Chain(tuple(map(operand, node.operands)), node.operators)
    if isinstance(node, Apply):
        return replace(node, arguments=tuple(_substituted(a, dot) for a in node.arguments))
    return node
