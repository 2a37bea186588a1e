import numpy as np
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r


@pytest.mark.parametrize("method", ["GCV.Cp", "REML"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_origins_do_not_matter(d, method, unit):
    expected = r.gam("y ~ s(x) + z", d, method=method)
    moved = d.assign(y=d["y"] * unit, x=(d["x"] + 1e4) / unit, z=d["z"] + 1e5)
    found = r.gam("y ~ s(x) + z", moved, method=method)
    assert_allclose(found.fitted() / unit, expected.fitted(), atol=2e-3)


def test_the_limits_of_smoothing_are_linear_models(d):
    assert_allclose(r.gam("y ~ s(x, sp = 1e14)", d).fitted(), r.lm("y ~ x", d).fitted(), atol=1e-9)
    unpenalised = r.gam("y ~ s(x, k = 6, fx = TRUE)", d)
    assert_allclose(r.gam("y ~ s(x, k = k)", d, sp=0, env={"k": 6}).fitted(), unpenalised.fitted())
    assert unpenalised.df_residual == pytest.approx(144)


def test_a_line_beside_its_smooth_is_aliased_and_harmless(d):
    model = r.gam("y ~ x + s(x)", d)
    assert "Rank: 10/11" in str(model.summary())
    assert_allclose(model.fitted(), r.gam("y ~ s(x)", d).fitted(), atol=1e-4)


def test_terms_and_the_model_matrix_add_up_to_the_prediction(d):
    model = r.gam("count ~ g + s(x) + s(z)", r.poisson, d)
    terms, matrix = model.predict(d, type="terms"), model.predict(d, type="lpmatrix")
    assert list(terms) == ["g", "s(x)", "s(z)"]
    assert_allclose(terms.sum(axis=1) + terms.attrs["constant"], model.predict(d))
    assert_allclose(terms["s(x)"].sum(), 0, atol=1e-9)
    errors = np.sqrt(np.diag(matrix @ r.vcov(model) @ matrix.T))
    assert_allclose(model.predict(d, se_fit=True).se_fit, errors)


@pytest.mark.parametrize("method", ["GCV.Cp", "REML"])
@pytest.mark.filterwarnings("ignore::rstylemodels.ModelWarning")
def test_data_without_noise_is_reproduced(d, method):
    for truth in (2 * d["x"] + 1, np.sin(d["x"])):
        assert_allclose(
            r.gam("y ~ s(x)", d.assign(y=truth), method=method).fitted(), truth, atol=0.02
        )


def test_subsampling_knots_leaves_the_random_stream_alone():
    r.set_seed(1)
    data, expected = {"x": r.runif(2500), "y": r.rnorm(2500)}, r.runif(1)
    r.set_seed(1)
    r.runif(7500)
    r.gam("y ~ s(x)", data)
    assert r.runif(1) == expected


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(x, 4)", r"s\(x, k = 5, fx = TRUE\)"),
        ("y ~ s(x, df = 4)", "spelling of R's gam package"),
        ("y ~ s(w)", r"s\(w\).*largest that fits is k = 3"),
        ("y ~ s(g)", r"s\(g\).*numbers are needed"),
        ("y ~ s(x, xt = 1)", "'xt'"),
        ("y ~ s(x):g", "part of an interaction"),
        ("y ~ s(x) + s(x, k = 5)", "twice"),
        ("I(0 * y) ~ s(x)", "response is constant"),
    ],
)
def test_a_mistake_is_explained(d, formula, message):
    with pytest.raises(ValueError, match=message):
        r.gam(formula, d)
