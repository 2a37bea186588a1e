import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r


@pytest.fixture
def model(d):
    return r.gam("y ~ s(x) + s(z) + g + log(w)", d)


def test_the_curves_are_the_predicted_terms(model, d):
    curve = model.curves(n=20)["s(x)"]
    new = r.expand_grid(x=curve.x, z=0, g="ant", w=1)
    expected = model.predict(new, type="terms", se_fit=True)
    assert_allclose(
        curve.to_frame()[["fit", "se"]], np.c_[expected.fit["s(x)"], expected.se_fit["s(x)"]]
    )
    assert np.all(model.curves(n=20, seWithMean=True)["s(x)"].se > curve.se)


def test_what_is_drawn_is_the_curve_shifted_and_transformed(model):
    ax, curve = r.plot(model, select=2, shift=1, trans=np.exp, rug=False), model.curves()["s(z)"]
    line, lower, _ = ax.lines
    assert_allclose(line.get_ydata(), np.exp(curve.fit + 1))
    assert_allclose(lower.get_ydata(), np.exp(curve.fit - 1.959964 * curve.se + 1), rtol=1e-6)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("z", curve.ylab)


def test_panels_pages_and_scales(model):
    settings = dict(matplotlib.rcParams)
    first, second = r.plot(model, pages=1)
    assert first.figure is second.figure
    assert first.get_ylim() == second.get_ylim()
    first, second = r.plot(model, pages=2, scale=0)
    assert first.figure is not second.figure
    assert first.get_ylim() != second.get_ylim()
    assert [ax.get_xlabel() for ax in r.plot(model, all_terms=True)] == ["x", "z", "g", "w"]
    assert dict(matplotlib.rcParams) == settings


def test_shading_and_residuals_on_given_axes(model):
    ax = plt.subplots()[1]
    assert r.plot(model, select=1, ax=ax, shade=True, shade_col="gray50", residuals=True) is ax
    assert_allclose(ax.collections[0].get_facecolor(), [[0.5, 0.5, 0.5, 1]])
    assert_allclose(ax.lines[1].get_ydata(), model.predict(type="terms")["s(x)"] + model.resid())
    with pytest.raises(ValueError, match="select must be at least 1 and at most 2"):
        r.plot(model, select=0)


def test_names_stay_text(d):
    data = d.rename(columns={"x": r"$\oops{$"}).replace("cow", r"$\bad{$")
    axes = r.plot(r.gam(r"y ~ s(`$\\oops{$`) + g", data), all_terms=True)
    axes[0].figure.canvas.draw()
    assert axes[0].get_xlabel() == r"$\oops{$"
