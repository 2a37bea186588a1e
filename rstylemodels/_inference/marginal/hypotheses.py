"""Functions of the estimates to test in their place: contrasts, weighted sums and equations."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rstylemodels._base.errors import choose, number, require_known
from rstylemodels._base.tables import dimensions
from rstylemodels._formula.frame import new_evaluator
from rstylemodels._formula.parser import parse_expression
from rstylemodels._formula.values import label_of, to_vector
from rstylemodels._inference.marginal.comparisons import COMPARISONS, PAIRINGS, pairs_among
from rstylemodels._inference.marginal.estimates import Estimates, stacked
from rstylemodels._inference.marginal.groups import Groups

Hypothesis: TypeAlias = float | str | ArrayLike | pd.DataFrame | None


def under_hypothesis(estimates: Estimates, hypothesis: Hypothesis) -> tuple[Estimates, float]:
    """What to test, and its value under the null hypothesis."""
    if hypothesis is None:
        return estimates, 0.0
    if isinstance(hypothesis, str) and "~" in hypothesis:
        return _from_formula(estimates, hypothesis)
    if isinstance(hypothesis, str):
        return _from_equation(estimates, hypothesis), 0.0
    if dimensions(hypothesis):
        return _from_weights(estimates, hypothesis), 0.0
    return estimates, number("hypothesis", hypothesis)


def _from_formula(estimates: Estimates, formula: str) -> tuple[Estimates, float]:
    left, _, right = formula.partition("~")
    family, _, within = right.partition("|")
    kind = choose("the left side of hypothesis", left.strip() or "diff", ("difference", "ratio"))
    pairing = choose("the right side of hypothesis", family.strip(), PAIRINGS)
    by = parse_expression(within).names() if within.strip() else []
    require_known("hypothesis", by, list(estimates.keys.columns), "column of the result")
    names = _names(estimates.keys.drop(columns=by))
    sign = "/" if kind == "ratio" else "-"
    places = [
        members[list(pair)]
        for members in Groups.by(estimates.keys[by]).members()
        for pair in pairs_among(len(members), pairing)
    ]
    if not places:
        raise ValueError(f"the hypothesis {formula!r} needs two or more estimates to compare.")
    lows, highs = np.transpose(places)
    compared = COMPARISONS[kind].of(estimates.take(highs), estimates.take(lows))
    keys = compared.keys[by]
    keys.insert(0, "hypothesis", [f"({names[high]}) {sign} ({names[low]})" for low, high in places])
    return replace(compared, keys=keys), float(kind == "ratio")


def _names(keys: pd.DataFrame) -> list[str]:
    """From the columns that tell the estimates apart."""
    varying = keys.loc[:, keys.nunique(dropna=False) > 1]
    return [" ".join(map(label_of, row)) for row in varying.to_numpy(dtype=object)]


def _from_equation(estimates: Estimates, equation: str) -> Estimates:
    """Its left side less its right, where b1, b2 and so on are the estimates, as are their terms."""
    if len(sides := re.split("==?", equation)) != 2 or re.search("[<>!]", equation):
        raise ValueError(
            "hypothesis must be an equation such as 'b2 - b1 = 0', or a formula such as "
            f"'~ pairwise', not {equation!r}."
        )
    places = {f"b{k + 1}": k for k in range(len(estimates))}
    if "term" in estimates.keys:
        places |= {
            term: k for k, term in estimates.keys["term"].drop_duplicates(keep=False).items()
        }
    node = parse_expression("({}) - ({})".format(*sides))
    if not (names := list(dict.fromkeys(node.names()))):
        raise ValueError(f"the hypothesis {equation!r} names no estimate.")
    noun = f"estimate (they are b1 to b{len(estimates)}, and any term that has just one)"
    require_known("hypothesis", names, places, noun)
    used = estimates.take(np.array([places[name] for name in names]))
    sizes = np.abs(used.values)
    steps = 1e-5 * np.where(sizes > 0, np.maximum(sizes, 1e-6 * sizes.max()), 1)
    points = used.values + np.vstack([0 * steps, np.diag(steps), -np.diag(steps)])
    found = to_vector(new_evaluator(pd.DataFrame(points, columns=names), None).per_row(node))
    above, below = found[1:].reshape(2, -1)
    jacobian = (above - below) / (2 * steps) @ used.jacobian
    keys = pd.DataFrame({"hypothesis": [equation.replace(" ", "")]})
    return Estimates(keys, found[:1], jacobian[None])


def _from_weights(estimates: Estimates, given: Hypothesis) -> Estimates:
    """A vector, or a matrix with a column for each sum."""
    if all(isinstance(item, str) for item in np.ravel(np.asarray(given, dtype=object))):
        equations = np.ravel(np.asarray(given, dtype=str)).tolist()
        return stacked([_from_equation(estimates, equation) for equation in equations])
    weights = np.asarray(given, dtype=float)
    if weights.ndim > 2 or len(weights) != len(estimates) or not np.isfinite(weights).all():
        raise ValueError(
            f"hypothesis needs a finite weight for each of the {len(estimates)} estimates."
        )
    weights = weights.reshape(len(estimates), -1).T
    names = list(map(str, given)) if isinstance(given, pd.DataFrame) else ["custom"] * len(weights)
    keys = pd.DataFrame({"term": names})
    return Estimates(keys, weights @ estimates.values, weights @ estimates.jacobian)
