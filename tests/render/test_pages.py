import io
import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest

import rstylemodels as r

LONG = "a name that goes on for much longer than most"


def assert_tidy(figure):
    """As it was last saved, nothing is cut off and no panel's labels reach another's."""
    boxes = [ax.get_tightbbox() for ax in figure.axes]
    boxes += [item.get_window_extent() for item in figure.texts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def save(figure):
    figure.savefig(io.BytesIO())


CHANGES = {
    "none": lambda ax: None,
    "title": lambda ax: ax.set_title("One\ntwo\nthree", size=18),
    "page title": lambda ax: ax.figure.suptitle("One\ntwo", size=24),
    "label": lambda ax: ax.set_ylabel("One\ntwo", size=20),
    "colour bar": lambda ax: ax.figure.colorbar(ax.scatter([2], [0], c=[1])),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_layout_makes_room_for_later_changes(d, change):
    ax = r.termplot(r.lm("y ~ x + z + g", d))[0]
    CHANGES[change](ax)
    save(ax.figure)
    assert_tidy(ax.figure)


def test_long_names_fit(d):
    rows = d.rename(columns={"x": LONG}).replace("bee", LONG)
    for axes in (
        r.termplot(r.lm(f"y ~ `{LONG}` + z + g", rows)),
        r.plot(r.confusionMatrix(rows["g"], rows["g"])),
    ):
        save(figure := np.ravel(axes)[0].figure)
        assert_tidy(figure)


def test_given_axes_keep_their_place_and_ticks(d):
    ax = plt.subplots()[1]
    place, locator = ax.get_position().bounds, ax.xaxis.get_major_locator()
    save(r.plot(r.lm("y ~ x", d), 1, ax=ax).figure)
    assert (ax.get_position().bounds, ax.xaxis.get_major_locator()) == (place, locator)
