import io
import itertools
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import rstylemodels as r

LONG = "a name that goes on for much longer than most"


def assert_tidy(figure):
    """As it was last saved, nothing is cut off and no panel's labels reach another's."""
    boxes = [ax.get_tightbbox() for ax in figure.axes]
    boxes += [item.get_window_extent() for item in (*figure.texts, *figure.legends)]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def saved(figure, **options):
    buffer = io.BytesIO()
    figure.savefig(buffer, **options)
    return buffer.getvalue()


CHANGES = {
    "none": lambda ax: None,
    "title": lambda ax: ax.set_title("One\ntwo\nthree", size=18),
    "page title": lambda ax: ax.figure.suptitle("One\ntwo", size=24),
    "page label": lambda ax: ax.figure.supylabel("Shared", size=20),
    "label": lambda ax: ax.set_ylabel("One\ntwo", size=20),
    "limits": lambda ax: ax.set_ylim(-900_000, 900_000),
    "size": lambda ax: ax.figure.set_size_inches(6, 5.5),
    "tight layout": lambda ax: ax.figure.tight_layout(),
    "twin": lambda ax: ax.secondary_yaxis("right").set_ylabel("Other"),
    "colour bar": lambda ax: ax.figure.colorbar(ax.scatter([2], [0], c=[1])),
    "legend": lambda ax: ax.figure.legend(ax.lines[:1], ["fit"], loc="outside lower center"),
}


@pytest.mark.filterwarnings("ignore:The figure layout has changed")
@pytest.mark.parametrize("change", CHANGES)
def test_the_layout_makes_room_for_later_changes(d, change):
    ax = r.termplot(r.lm("y ~ x + z + g", d))[0]
    CHANGES[change](ax)
    saved(ax.figure)
    assert_tidy(ax.figure)


def test_long_names_fit(d):
    rows = d.rename(columns={"x": LONG}).replace("bee", LONG)
    for axes in (
        r.termplot(r.lm(f"y ~ `{LONG}` + z + g", rows)),
        r.plot(r.confusionMatrix(rows["g"], rows["g"])),
    ):
        saved(figure := np.ravel(axes)[0].figure)
        assert_tidy(figure)


@pytest.mark.parametrize("scale", [1e-4, 1, 1.3e5])
def test_long_numbers_on_an_axis_stay_apart(d, scale):
    ax = r.termplot(r.lm("y ~ x + z", d.assign(x=d["x"] * scale)))[0]
    ax.figure.set_figwidth(5)
    saved(ax.figure)
    boxes = [text.get_window_extent() for text in ax.get_xticklabels()]
    assert len(boxes) > 1
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


def test_saving_gives_the_picture_on_screen_and_leaves_the_figure_as_it_was(d):
    figure, twin = (r.plot(r.lm("y ~ x", d), 1).figure for _ in range(2))
    engine = figure.get_layout_engine()
    twin.canvas.draw()
    pixels = np.frombuffer(saved(figure, format="rgba"), np.uint8)
    assert_array_equal(pixels, np.ravel(twin.canvas.buffer_rgba()))
    with pytest.raises(ValueError, match="not supported"):
        saved(figure, format="nonsense")
    assert figure.get_layout_engine() is engine
    copy = pickle.loads(pickle.dumps(figure))
    assert saved(copy, format="svg", bbox_inches="tight").startswith(b"<?xml")


def test_given_axes_keep_their_place_and_ticks(d):
    ax = plt.subplots()[1]
    place, locator = ax.get_position().bounds, ax.xaxis.get_major_locator()
    saved(r.plot(r.lm("y ~ x", d), 1, ax=ax).figure)
    assert (ax.get_position().bounds, ax.xaxis.get_major_locator()) == (place, locator)


def test_dates_bring_their_own_ticks(d):
    ax = r.plot(r.lm("y ~ x", d), 1)
    ax.plot(pd.date_range("1970-01-01", periods=3).to_numpy(), [0, 0, 0])
    assert "Date" in type(ax.xaxis.get_major_locator()).__name__
