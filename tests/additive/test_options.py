"""The less common switches each do what they say."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r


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
