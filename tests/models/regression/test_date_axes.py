"""A regression's plots and tables show a column of times as dates."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rstylemodels as r


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_times_are_shown_as_dates(zone):
    times, rng = pd.date_range("2024-03-01", periods=80, tz=zone), np.random.default_rng(1)
    d = pd.DataFrame({"t": times, "x": rng.normal(size=80), "z": rng.normal(size=80)})
    d["y"] = np.sin(np.arange(80) / 9) + rng.normal(size=80)
    smooth, line = r.gam("y ~ s(t) + x + z", d), r.gam("y ~ s(x) + t", d)
    drawings = [
        lambda ax: r.plot(smooth, ax=ax),
        lambda ax: r.plot(line, all_terms=True, select=2, ax=ax),
        lambda ax: r.vis_gam(smooth, ["t", "x"], plot_type="contour", ax=ax),
        lambda ax: r.termplot(r.lm("y ~ poly(t, 2)", d), ax=ax),
    ]
    for draw in drawings:
        draw(ax := Figure().subplots())
        assert ax.get_xticklabels()[1].get_text().startswith("2024-0")
    for cond in (None, {"t": times[3]}):
        r.vis_gam(smooth, ["x", "z"], cond=cond, plot_type="contour", ax=Figure().subplots())
    assert r.smooth_estimates(smooth, n=2)["t"].tolist() == [times[0], times[-1]]
