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
    assert_allclose(ax.collections[0].get_facecolor(), [[127 / 255] * 3 + [1]])
    assert_allclose(ax.lines[1].get_ydata(), model.predict(type="terms")["s(x)"] + model.resid())
    with pytest.raises(ValueError, match="select must be at least 1 and at most 2"):
        r.plot(model, select=0)


def test_names_stay_text(d):
    data = d.rename(columns={"x": r"$\oops{$"}).replace("cow", r"$\bad{$")
    axes = r.plot(r.gam(r"y ~ s(`$\\oops{$`) + g", data), all_terms=True)
    axes[0].figure.canvas.draw()
    assert axes[0].get_xlabel() == r"$\oops{$"


@pytest.mark.parametrize("scheme", [0, 1, 2, 3])
def test_every_kind_of_smooth_has_a_panel(d, scheme):
    terms = "s(x, z, k = 8) + s(g, bs = 're') + s(z, flag, bs = 'fs', k = 3) + ti(x, z, w, k = 3)"
    model = r.gam(f"y ~ {terms}", d, method="REML")
    surface, effects, levels, tiles = r.plot(model, n2=8, n3=2, scheme=scheme)
    assert surface.name == ("3d" if scheme == 1 else "rectilinear")
    assert_allclose(effects.lines[0].get_ydata(), np.sort(model.coef().filter(like="s(g)")))
    assert (len(levels.lines), len(tiles.child_axes)) == (2, 4)


def test_a_surface_is_the_term_where_there_is_data(d):
    model = r.gam("y ~ te(x, z)", d)
    surface = model.curves(n2=9)["te(x,z)"]
    expected = model.predict(r.expand_grid(x=surface.x, z=surface.y), type="terms").to_numpy()
    shown = np.isfinite(surface.fit.ravel())
    assert 0 < shown.mean() < 1
    assert_allclose(surface.fit.ravel()[shown], expected[shown, 0])


def test_vis_gam_draws_predictions_with_the_rest_held_still(d):
    model = r.gam("count ~ te(x, z) + g + flag", r.poisson, d)
    ax = r.vis_gam(model, ["x", "z"], {"g": "ant"}, 5, type="response", plot_type="contour")
    grid = {name: np.linspace(d[name].min(), d[name].max(), 5) for name in "xz"}
    new = r.expand_grid(**grid, g="ant", flag=d["flag"].mode()[0])
    assert_allclose(ax.collections[0].get_array().ravel(), model.predict(new, type="response"))
    near = r.vis_gam(model, ["x", "z"], too_far=0.05, plot_type="contour").collections[0]
    assert 0 < np.ma.getmaskarray(near.get_array()).mean() < 1
    assert r.vis_gam(model, ["x", "g"], se=2, n_grid=5).name == "3d"
    with pytest.raises(ValueError, match="Did you mean 'x'"):
        r.vis_gam(model, ["X", "z"])


@pytest.mark.parametrize("family", [r.poisson, r.quasipoisson, r.nb])
def test_gam_check_prints_and_draws(d, capsys, family):
    d["count"] = np.random.default_rng(1).poisson(np.exp(2 + np.sin(d["x"])))
    model, axes = r.gam("count ~ s(x)", family, d), plt.subplots(2, 2)[1]
    assert r.gam_check(model, ax=axes) is None
    assert "full convergence after" in capsys.readouterr().out
    expected, observed = axes[0, 0].lines[0].get_data()
    assert_allclose(observed, np.sort(r.residuals(model)))
    assert np.corrcoef(expected, observed)[0, 1] > 0.97


@pytest.mark.parametrize(
    ("view", "idle"),
    [
        ({}, {"contour_col": "red"}),
        ({"plot_type": "contour"}, {"theta": 30, "col": "tan", "zlab": "height"}),
        ({"color": "bw", "plot_type": "contour"}, {"zlim": (0, 1)}),
        ({"col": "tan"}, {"nCol": 5}),
    ],
)
def test_vis_gam_accepts_what_the_view_has_no_use_for(model, view, idle):
    def pixels(**options):
        canvas = r.vis_gam(model, n_grid=3, **options).figure.canvas
        canvas.draw()
        return bytes(canvas.buffer_rgba())

    assert pixels(**view) == pixels(**view, **idle)


def test_vis_gam_has_no_standard_errors_for_contours(model):
    with pytest.raises(ValueError, match="can't use 'se'"):
        r.vis_gam(model, n_grid=3, se=2, plot_type="contour")
    assert not plt.get_fignums()


def test_lines_of_a_surface_and_the_rug_of_a_factor_follow_the_arguments(d):
    model = r.gam("y ~ te(x, z) + g", d)
    surface, levels = r.plot(model, n2=8, scheme=2, lwd=2, col="red", all_terms=True, rug=True)
    assert_allclose(surface.collections[1].get_edgecolor()[0], [1, 0, 0, 1])
    assert_allclose(surface.collections[1].get_linewidth(), 1.8)
    assert set(np.rint(levels.lines[0].get_xdata())) == {0, 1, 2}


def test_a_quasi_familys_band_holds_the_normal_quantiles(d):
    axes = plt.subplots(2, 2)[1]
    r.gam_check(r.gam("count ~ s(x)", r.quasipoisson, d), rep=20, ax=axes)
    inner = axes[0, 0].lines[0].get_xdata()[1:-1]
    assert axes[0, 0].collections[0].get_paths()[0].contains_points(np.c_[inner, inner]).all()


def test_without_its_rows_a_model_gives_smooths_only_at_new_data(d, tmp_path):
    whole = r.gam("y ~ s(x) + z", d)
    r.save_model(whole, tmp_path / "model.zip", keep_data=False)
    lean = r.load_model(tmp_path / "model.zip")
    assert r.smooth_estimates(lean, data=d).equals(r.smooth_estimates(whole, data=d))
    assert r.derivatives(lean, data=d, eps=1e-5).equals(r.derivatives(whole, data=d, eps=1e-5))
    for draw in (r.plot, r.vis_gam):
        with pytest.raises(ValueError, match="needs the training rows"):
            draw(lean)
