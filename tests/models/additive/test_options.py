"""The less common switches each do what they say."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r
from rstylemodels._solvers.penalised import newton


@pytest.mark.parametrize(
    ("method", "loose"), [("GCV.Cp", {"mgcv_tol": 0.1}), ("REML", {"newton": {"conv.tol": 0.05}})]
)
def test_a_looser_tolerance_ends_the_search_sooner(d, method, loose):
    exact, rough = (r.gam("y ~ s(x) + s(z)", d, method=method, control=c) for c in ({}, loose))
    assert rough.posterior.smoothness.steps < exact.posterior.smoothness.steps


def test_an_unscaled_penalty_changes_only_the_meaning_of_sp(d):
    scaled = r.gam("y ~ s(x, bs = 'cr')", d, method="REML")
    plain = r.gam("y ~ s(x, bs = 'cr')", d, method="REML", control={"scalePenalty": False})
    assert_allclose(plain.fitted(), scaled.fitted(), atol=1e-6)
    assert_allclose(plain.sp, scaled.sp * scaled.layout.smooths[0].penalty_scales[0], rtol=1e-4)


def test_linked_terms_can_keep_their_own_bases(d):
    linked = r.gam("y ~ s(x, id = 1) + s(z, id = 1)", d, sp=0.3, control={"idLinksBases": False})
    assert_allclose(linked.fitted(), r.gam("y ~ s(x) + s(z)", d, sp=[0.3, 0.3]).fitted())


def test_np_changes_the_penalty_but_not_the_span(d):
    def fitted(options):
        return r.gam(f"y ~ te(x, z, bs = 'tp', k = 4, {options})", d).fitted()

    assert_allclose(fitted("fx = TRUE, np = FALSE"), fitted("fx = TRUE"), atol=1e-8)
    assert not np.allclose(fitted("sp = c(1, 1), np = FALSE"), fitted("sp = c(1, 1)"), atol=1e-3)


def test_an_uncentred_margin_brings_in_the_other_s_main_effect(d):
    merged = r.gam("y ~ ti(x, z, k = 4, fx = TRUE, mc = c(TRUE, FALSE))", d)
    apart = r.gam("y ~ ti(x, k = 4, fx = TRUE) + ti(x, z, k = 4, fx = TRUE)", d)
    assert_allclose(merged.fitted(), apart.fitted(), atol=1e-8)


def test_the_summary_s_switches(d):
    model = r.gam("y ~ z + s(x) + s(g, bs = 're')", d, method="REML")
    assert list(model.summary(re_test=False).s_table.index) == ["s(x)"]
    errors = np.sqrt(np.diag(model.vcov(freq=True)))[:2]
    assert_allclose(model.summary(freq=True).p_table["Std. Error"], errors)


def _trials(monkeypatch, *args, **options):
    """Every step that the search for smoothing parameters tries."""
    steps, moved = [], newton._improved
    with monkeypatch.context() as patch:
        patch.setattr(newton, "_improved", lambda at, step: steps.append(step) or moved(at, step))
        r.gam(*args, **options)
    return np.abs(steps).max(axis=1)


def test_no_newton_step_is_longer_than_its_limit(d, monkeypatch):
    free, short = (
        _trials(monkeypatch, "y ~ s(x) + s(z)", d, method="REML", control={"newton": limits})
        for limits in ({}, {"maxNstep": 0.25, "maxSstep": 0.25})
    )
    assert short.max() == pytest.approx(0.25)
    assert free.max() > 1


@pytest.mark.filterwarnings("ignore:the fit did not converge")
@pytest.mark.parametrize(
    ("method", "control", "count", "fifth"),
    [
        ("REML", {"newton": {"maxHalf": 7, "maxSstep": 1e-3}}, 7, 1e-3),
        ("REML", {"newton": {"maxHalf": 30, "maxSstep": 1e-5}}, 30, 1e-5),
        ("GCV.Cp", {"mgcv_half": 6}, 6 + 1, None),  # and one stride towards a limit
        ("GCV.Cp", {"mgcv_half": 25}, 25 + 1, None),
    ],
)
def test_a_step_that_fails_is_halved_as_often_as_asked(
    d, monkeypatch, method, control, count, fifth
):
    monkeypatch.setattr(newton, "_improved", lambda at, step: None)
    lengths = _trials(monkeypatch, "y ~ s(x)", d, method=method, control=control)
    assert len(lengths) == count
    assert fifth is None or fifth / 2 < lengths[4] <= fifth  # the first of steepest descent


@pytest.mark.parametrize("function", [r.gam, r.bam])
def test_a_looser_epsilon_ends_the_fit_of_the_coefficients_sooner(d, function):
    best = r.glm("count ~ x + z", r.poisson, d, epsilon=1e-13).coef()
    exact, rough = (
        np.abs(function("count ~ x + z", r.poisson, d, control={"epsilon": e}).coef() - best).max()
        for e in (1e-12, 1e3)
    )
    assert exact < 1e-8 < rough


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_gcv_does_not_depend_on_the_unit_of_the_weights(d, unit):
    weights = 1 + np.arange(len(d)) % 3
    plain, scaled = (r.gam("y ~ s(x) + s(z)", d, weights=weights * u) for u in (1, unit))
    assert_allclose(scaled.fitted(), plain.fitted(), atol=1e-3)


def test_a_level_with_one_row_has_nothing_to_test(d):
    d = d.assign(f=np.where(np.arange(len(d)), "many", "one"))
    table = r.gam("y ~ f + s(x, by = f, k = 4)", d).summary().s_table
    assert table.loc["s(x):fone"].tolist() == [0, 0, 0, 1]
