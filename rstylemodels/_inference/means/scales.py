"""The scale that estimates are on, and the way back to the response's."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._families.links import Link, Log, Logit, Power, as_link, power
from rstylemodels._formula.syntax import Apply, Chain, Constant, Group, Node

_LOG = as_link("log")
_LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class Scale:
    """A value on it is ``multiplier * link(y + shift)``, where y may itself be on a `base` scale."""

    name: str
    link: Link | None  # None if there is no way back
    heading: str = "response"  # of the column of back-transformed estimates
    multiplier: float = 1.0
    shift: float = 0.0
    base: Scale | None = None
    is_of_contrasts: bool = False

    def inverse(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The values on the response's scale, and their derivatives."""
        assert self.link is not None
        eta = values / self.multiplier
        with np.errstate(all="ignore"):
            if isinstance(self.link, Power) and self.link.exponent != -1:
                eta = np.maximum(eta, 0)
            # The log link's own inverse stops short of zero.
            mu = np.exp(eta) if isinstance(self.link, Log) else self.link.linkinv(eta)
            slopes = self.link.mu_eta(eta, mu) / self.multiplier
        if self.base is None:
            return mu - self.shift, slopes
        response, base_slopes = self.base.inverse(mu)
        return response, slopes * base_slopes

    def inverse_limits(self, limits: FloatArray, estimates: FloatArray) -> FloatArray:
        """From a row of lower limits and one of upper. An interval across a pole ends there."""
        if isinstance(self.link, Power) and self.link.exponent < 0:
            limits = np.where(limits * estimates < 0, np.copysign(0, estimates), limits)
        return np.sort(self.inverse(limits)[0], axis=0)

    def of_contrasts(self, as_ratios: bool) -> Scale:
        """Differences of logs are log ratios, and those of logits are log odds ratios."""
        if as_ratios and self.base is None and not self.shift:
            if isinstance(self.link, Logit):
                return Scale("log odds ratio", _LOG, "odds.ratio", is_of_contrasts=True)
            if isinstance(self.link, Log):
                heading = self.heading if self.is_of_contrasts else "ratio"
                return replace(self, heading=heading, is_of_contrasts=True)
        return Scale(self.name, None, is_of_contrasts=True)


def model_scale(link: Link, heading: str, response: Node | None) -> Scale | None:
    """Of the linear predictor: the link, applied to the response as the formula transforms it."""
    transform = None if response is None else _response_scale(response)
    if isinstance(link, Power) and link.exponent == 1:
        return transform
    if transform is None or transform.link is None:
        return Scale(link.name, link, heading)
    return Scale(f"{transform.name}[{link.name}]", link, base=transform)


def _response_scale(node: Node) -> Scale | None:
    node = _unwrapped(node)
    if isinstance(node, Apply):
        return _function_scale(node)
    if not isinstance(node, Chain) or len(node.operands) != 2:
        return None
    first, second = map(_number, node.operands)
    operator = node.operators[0]
    if operator == "/" and first == 1:
        return Scale("inverse", as_link("inverse"))
    if operator == "^" and second is not None and 0 < second != 1:
        return Scale(f"mu^{second:.3g}", power(second))
    if operator == "*" and first and (scale := _response_scale(node.operands[1])):
        return replace(scale, name=f"{first:g}*{scale.name}", multiplier=first * scale.multiplier)
    return None


def _function_scale(call: Apply) -> Scale:
    if call.name == "log" and len(call.arguments) == 2 and call.keywords[0] != "base":
        base = _number(call.arguments[1])
    else:
        base = _LOG_BASES.get(call.name) if len(call.arguments) == 1 else None
    if base is not None:
        name = "log" if base == math.e else f"log{base:g}"
        scale = Scale(name, _LOG, multiplier=1 / math.log(base))
    elif call.name == "sqrt":
        scale = Scale("sqrt", as_link("sqrt"))
    elif call.name == "log1p":
        return Scale("log1p", _LOG, shift=1)
    elif call.name in ("qlogis", "logit") and len(call.arguments) == 1:
        return Scale("logit", as_link("logit"))
    else:
        return Scale(call.name, None)
    if not (shift := _added_constant(call.arguments[0])):
        return scale
    name = f"{scale.name}(mu {'+' if shift > 0 else '-'} {abs(shift):g})"
    return replace(scale, name=name, shift=shift)


def _added_constant(node: Node) -> float:
    node = _unwrapped(node)
    if not isinstance(node, Chain) or not set(node.operators) <= {"+", "-"}:
        return 0.0
    signs = [1, *(1 if operator == "+" else -1 for operator in node.operators)]
    return sum(sign * (_number(part) or 0) for sign, part in zip(signs, node.operands, strict=True))


def _number(node: Node) -> float | None:
    """The value of a number or of a fraction such as ``(1/3)``."""
    node = _unwrapped(node)
    if isinstance(node, Chain) and node.operators == ("/",):
        top, bottom = map(_number, node.operands)
        return top / bottom if top and bottom else None
    return node.value if isinstance(node, Constant) and isinstance(node.value, float) else None


def _unwrapped(node: Node) -> Node:
    while isinstance(node, Group) or node.is_call("I"):
        node = node.children[0]
    return node
