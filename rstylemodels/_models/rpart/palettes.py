"""The colours of a tree's nodes, by the palettes of the rpart.plot package."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb

from rstylemodels._models.rpart.tree import FittedTree
from rstylemodels._render.plots import canvas

_HUES = {"Rd": "Reds", "Gy": "Greys", "Gn": "Greens", "Bu": "Blues", "Or": "Oranges"}
_HUES |= {"Pu": "Purples", "Bn": "YlOrBr", "Yl": "Wistia", "Bl": "Blues"}
_LONG_NAMES = {"Grays": "Gy", "Greys": "Gy", "Greens": "Gn", "Blues": "Bu", "Browns": "Bn"}
_LONG_NAMES |= {"Oranges": "Or", "Reds": "Rd", "Purples": "Pu"}


def node_colours(model: FittedTree, palette: Any) -> tuple[list[Any], dict[str, Any]]:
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


def fancy_colours(model: FittedTree, palettes: Any) -> list[Any]:
    """A palette for each class, darker where the class is more probable."""
    names = [palettes] if isinstance(palettes, str) else list(palettes)
    if not names:
        raise ValueError("palettes needs at least one name, such as 'Greens'.")
    ramps = [_fancy_ramp(name) for name in names]
    if not model.classes:
        return node_colours(model, ramps[0])[0]
    chance = 1 / len(model.classes)
    certainties = (model.node_probabilities().max(axis=1) - chance) / (1 - chance)
    return [
        ramps[int(k) % len(ramps)][min(int(6 * certainty), 5)]
        for k, certainty in zip(model.tree.nodes["value"], certainties, strict=True)
    ]


def _fancy_ramp(name: str) -> list[Any]:
    """ColorBrewer's palettes have the same names in matplotlib."""
    if name not in colormaps:
        raise ValueError(
            f"palettes names {name!r}, which is no palette, as 'Greens' and 'YlOrRd' are."
        )
    return list(colormaps[name](np.linspace(0.12, 0.55, 6)))
