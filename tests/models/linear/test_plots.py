import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r


def points(ax):
    [line] = [line for line in ax.lines if line.get_marker() == "o"]
    return line.get_xydata().T


def test_the_panels_show_the_diagnostics(d):
    model = r.lm("y ~ x + g", d)
    fitted, quantiles, spread, leverage = r.plot(model)
    assert_allclose(points(fitted), [r.fitted(model), r.resid(model)])
    assert_allclose(points(spread)[1] ** 2, r.rstandard(model).abs())
    assert_allclose(points(leverage), [r.hatvalues(model), r.rstandard(model)])
    assert np.array_equal(*np.argsort(points(quantiles)))
    assert {text.get_text() for text in leverage.texts} >= {
        *r.cooks_distance(model).nlargest(3).index
    }


def test_a_glm_has_pearson_residuals_and_a_half_normal_plot(d):
    model = r.glm("count ~ x", r.poisson, d, weights="w - 1")
    fitted, quantiles, *_ = axes = r.plot(model, which=[1, 2, 4, 6])
    assert_allclose(points(fitted)[1], r.resid(model, "pearson")[d.w > 1])
    assert_allclose(points(quantiles)[1], r.rstandard(model).abs())
    assert points(quantiles)[0].min() > 0
    assert np.nanmax(axes[2].lines[0].get_ydata()) == r.cooks_distance(model).max()


def test_constant_leverage_is_shown_by_level(dataset):
    ax = r.plot(r.lm("breaks ~ wool + tension", dataset("warpbreaks")), 5)
    assert "Constant Leverage" in ax.get_title()
    assert len(set(points(ax)[0])) == 6


def test_rows_of_full_leverage_are_named_and_labels_stay_text(d):
    model, ax = r.lm("y ~ x + I(z == max(z))", d), plt.subplot()
    with pytest.warns(r.ModelWarning, match="leverage one"):
        assert r.plot(model, 5, labels_id=[r"$\bad$"] * 150, main=r"$\bad$", ax=ax) is ax
    ax.figure.canvas.draw()
    assert len(points(ax)[0]) == 149


def test_termplot_draws_each_term_against_its_predictor(d):
    model = r.lm("y ~ log(x) + g * z", d)
    terms = r.predict(model, type="terms", se_fit=True)
    with pytest.warns(r.ModelWarning, match="not plotted: 'g:z'"):
        axes = r.termplot(model, partial_resid=True, se=True, smooth=True, rug=True)
    assert [ax.get_xlabel() for ax in axes] == ["x", "g", "z"]
    assert len({ax.get_ylim() for ax in axes}) == 1
    assert_allclose(points(axes[0]), [d.x, r.resid(model, "partial")["log(x)"]])
    table, order = r.termplot(model, terms=1, se=True, plot=False)["x"], d.x.sort_values().index
    assert_allclose(
        table.T, [d.x[order], terms.fit["log(x)"][order], terms.se_fit["log(x)"][order]]
    )


def test_a_panel_that_does_not_exist_is_refused(d):
    with pytest.raises(ValueError, match="which must be at least 1 and at most 6"):
        r.plot(r.lm("y ~ x", d), which=7)
