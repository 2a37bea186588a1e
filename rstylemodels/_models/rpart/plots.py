"""Plots of an `rpart` tree, after the rpart.plot package."""

from __future__ import annotations

import re
import textwrap
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from rstylemodels._base.errors import choose, flag, number, whole_number
from rstylemodels._base.settings import settings
from rstylemodels._core.model import expect
from rstylemodels._models.rpart.cuts import shown_cuts
from rstylemodels._models.rpart.rules import short_probability
from rstylemodels._models.rpart.splits import LEFT, RIGHT, Split
from rstylemodels._models.rpart.tree import FittedTree
from rstylemodels._r.arguments import r_function
from rstylemodels._r.numbers import format_number, signif
from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.diagram import Box, draw_tree

_HUES = {"Rd": "Reds", "Gy": "Greys", "Gn": "Greens", "Bu": "Blues", "Or": "Oranges"}
_HUES |= {"Pu": "Purples", "Bn": "YlOrBr", "Yl": "Wistia", "Bl": "Blues"}
_LONG_NAMES = {"Grays": "Gy", "Greys": "Gy", "Greens": "Gn", "Blues": "Bu", "Browns": "Bn"}
_LONG_NAMES |= {"Oranges": "Or", "Reds": "Rd", "Purples": "Pu"}


@r_function
def rpart_plot(
    x: FittedTree,
    type: int = 2,
    extra: int | str = "auto",
    *,
    fallen_leaves: bool = True,
    digits: int = 2,
    roundint: bool = True,
    cex: float | None = None,
    box_palette: Any = "auto",
    nn: bool = False,
    main: str | None = None,
    ax: Any = None,
) -> Axes:
    """Draw a tree, as R's ``rpart.plot`` does. `type` and `extra` take that function's codes.

    >>> ax = rpart_plot(rpart("Species ~ .", data("iris")), type=4, extra=104)
    """
    model, style = expect(x, FittedTree, "rpart_plot", "rpart"), whole_number("type", type, 0, 5)
    shown = abs(whole_number("digits", digits, -17, 17)) or settings.digits
    tree, cuts = model.tree, shown_cuts(model, shown, flag("roundint", roundint), together=False)
    labels, (colours, key) = _node_labels(model, extra, shown), _colours(model, box_palette)
    boxes = [Box(text, colour) for text, colour in zip(labels, colours, strict=True)]
    for at, (split, *_) in model.node_splits.items():
        boxes[at].children = [boxes[child] for child in tree.children(at)]
        _caption(boxes[at], split, cuts, style, is_root=at == 0)
    for at, node_number in model.numbers.items() if flag("nn", nn) else ():
        boxes[at].tag = str(node_number) if boxes[at].text else ""
    size = None if cex is None else number("cex", cex, 0, 100, strict=True)
    headroom = 28 * (main is not None) + 18 * -(-len(key) // 4)
    panel = draw_tree(boxes[0], flag("fallen_leaves", fallen_leaves), size, ax, headroom)
    if main is not None:
        panel.set_title(main, parse_math=False, pad=headroom - 20)
    if key:
        canvas.legend(
            panel,
            [Patch(color=colour) for colour in key.values()],
            list(key),
            ncols=4,
            fontsize=9,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            borderaxespad=0,
            borderpad=0,
        )
    return panel


def _caption(box: Box, split: Split, cuts: dict[Split, str], style: int, is_root: bool) -> None:
    def condition(side: int, named: bool) -> str:
        if split.levels:
            test = ("= " if named else "") + textwrap.fill(", ".join(split.levels_going(side)), 28)
        else:
            test = f"{'<' if side == split.below else '>='} {cuts[split]}"
        gap = " " if is_root or len(split.name + test) < 18 else "\n"
        return split.name + gap + test if named else test

    if style in (0, 3, 5):
        box.text, box.colour = split.name if style == 5 else "", "white"
    if style >= 3:
        box.children[LEFT].above = condition(LEFT, named=style != 5)
        box.children[RIGHT].above = condition(RIGHT, named=False)
        return
    question = condition(LEFT, named=True)
    question = f"yes ← {question} → no" if is_root else question
    box.above, box.below = (question, "") if style == 1 else ("", question)


def _node_labels(model: FittedTree, extra: int | str, digits: int) -> list[str]:
    tree = model.tree
    if isinstance(extra, str) and extra.lower() == "auto":
        extra = {0: 100, 2: 106}.get(len(model.classes), 104)
    with_share, code = divmod(whole_number("extra", extra, 0, 111), 100)
    if code > {"class": 11, "poisson": 2, "anova": 1}[model.method]:
        raise ValueError(f"extra={extra} does not apply to a tree of method {model.method!r}.")
    if not model.classes:
        lines = [[format_number(value, digits) for value in tree.nodes["value"]]]
    else:
        lines = [] if code in (5, 7, 11) else [[model.classes[int(k)] for k in tree.nodes["value"]]]
    if code:
        lines.append(_class_details(model, code, digits) if model.classes else _counts(model, code))
    if with_share:
        lines.append([f"{share:.0%}" for share in tree.nodes["weight"] / tree.nodes["weight"][0]])
    return ["\n".join(filter(None, label)) for label in zip(*lines, strict=True)]


def _counts(model: FittedTree, code: int) -> list[str]:
    form = "n={n}" if model.method == "anova" else "{events:g} / {n}" if code == 1 else "{events:g}"
    counts = zip(model.tree.sizes, model.tree.totals[:, 0], strict=True)
    return [form.format(n=n, events=events) for n, events in counts]


def _class_details(model: FittedTree, code: int, digits: int) -> list[str]:
    tree, fitted = model.tree, model.tree.nodes["value"].astype(int)
    if code == 1:
        return ["  ".join(f"{count:g}" for count in row) for row in tree.totals]
    if code <= 3:
        right, total = tree.totals[np.arange(len(fitted)), fitted], tree.nodes["weight"]
        return [
            f"{part:g} / {whole:g}"
            for part, whole in zip(right if code == 2 else total - right, total, strict=True)
        ]
    probabilities = model.joint_probabilities() if code >= 9 else model.node_probabilities()
    if code in (4, 5, 9):
        return ["  ".join(short_probability(p, digits) for p in row) for row in probabilities]
    return [
        f"{row[k if code == 8 else 1]:.{digits}f}"
        for row, k in zip(probabilities, fitted, strict=True)
    ]


def _colours(model: FittedTree, palette: Any) -> tuple[list[Any], dict[str, Any]]:
    """Each node's colour and, for many classes, each class's."""
    values = model.tree.nodes["value"]
    if isinstance(palette, int) and palette == 0:
        return ["white"] * len(values), {}
    if len(model.classes) > 2:
        hues = _class_hues(palette, len(model.classes))
        probabilities = model.node_probabilities().max(axis=1)
        tints = [
            1 - (1 - hues[int(k)]) * probability
            for k, probability in zip(values, probabilities, strict=True)
        ]
        return tints, {model.classes[k]: hues[k] for k in np.unique(values).astype(int)}
    if model.classes:
        places, ramp = model.node_probabilities()[:, 1], _ramp(palette, "BuGn")
    else:
        places = np.searchsorted(np.sort(values), values) / max(len(values) - 1, 1)
        ramp = _ramp(palette, "Bu")
    return [ramp[min(int(place * len(ramp)), len(ramp) - 1)] for place in places], {}


def _ramp(palette: Any, auto: str) -> list[Any]:
    """Colours from low to high, for one of rpart.plot's palette names, a colour, or a list of them."""
    if not isinstance(palette, str):
        return [canvas.colour("box_palette", colour) for colour in palette]
    if palette.startswith("-"):
        return _ramp(palette[1:], auto)[::-1]
    name = auto if palette.lower() == "auto" else _LONG_NAMES.get(palette, palette)
    if not re.fullmatch(f"({'|'.join(_HUES)}){{1,3}}", name):
        return [canvas.colour("box_palette", name)]
    shades = [
        list(colormaps[_HUES[hue]](np.linspace(0.08, 0.52, 6))) for hue in re.findall("..", name)
    ]
    return (
        shades[0]
        if len(shades) == 1
        else [*shades[0][::-1], *(s[0] for s in shades[1:-1]), *shades[-1]]
    )


def _class_hues(palette: Any, count: int) -> list[Any]:
    if isinstance(palette, str) and palette.lower() == "auto":
        hues = [_ramp(hue, "")[-1] for hue in list(_HUES)[:6]] + [
            colormaps["Set3"](k) for k in range(12)
        ]
    elif isinstance(palette, str):
        ramp = _ramp(palette, "BuGn")
        hues = [ramp[int(place)] for place in np.linspace(0, len(ramp) - 1, count)]
    else:
        hues = [_ramp(item, "Bu")[-1] for item in palette]
    return [np.array(to_rgb(hues[k % len(hues)])) for k in range(count)]


@r_function
def plotcp(x: FittedTree, minline: bool = True, *, upper: str = "size", ax: Any = None) -> Axes:
    """Cross-validated error against complexity. The dotted line is the least error plus one error.

    >>> ax = plotcp(rpart("Ozone ~ .", data("airquality")))
    """
    table = expect(x, FittedTree, "plotcp", "rpart").cptable
    if "xerror" not in table:
        raise ValueError("plotcp needs cross-validation, but the tree was grown with xval=0.")
    [panel], places, cp = canvas.panels(1, ax), np.arange(len(table)), table["CP"].to_numpy()
    panel.errorbar(
        places, table["xerror"], table["xstd"], fmt="o-", color="black", mfc="white", linewidth=1
    )
    if flag("minline", minline):
        best = table.loc[table["xerror"].idxmin()]
        panel.axhline(best["xerror"] + best["xstd"], color="black", linestyle=":", linewidth=1)
    ticks = places[:: -(-len(places) // 9)]
    typical = np.append(np.inf, np.sqrt(np.abs(cp[:-1] * cp[1:])))
    panel.set_xticks(ticks, [format_number(signif(value, 2), 2) for value in typical[ticks]])
    canvas.label(panel, "cp", "X-val Relative Error")
    if (top := choose("upper", upper, ("size", "splits", "none"))) != "none":
        axis = panel.secondary_xaxis("top")
        axis.set_xticks(ticks, table["nsplit"].to_numpy()[ticks] + (top == "size"))
        axis.set_xlabel("size of tree" if top == "size" else "number of splits")
    return panel
