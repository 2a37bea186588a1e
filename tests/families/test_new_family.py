"""A copy of the Poisson family's file, with other names, must give every result of the original."""

import importlib.util
import inspect
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import rstylemodels as r
from rstylemodels._families import families, poisson

NAME = "tallies"  # as long as "poisson", so that printed columns line up alike
FITS = {
    "glm": lambda family, d: r.glm("count ~ x + z + g", family, d),
    "gam": lambda family, d: r.gam("count ~ g + te(x, z, k = 3)", family, d, method="REML"),
    "bam": lambda family, d: r.bam("count ~ g + s(x, k = 5)", family, d),
}


@pytest.fixture(scope="module", autouse=True)
def copy(tmp_path_factory):
    source = inspect.getsource(poisson).replace("poisson", NAME).replace("Poisson", NAME.title())
    path = tmp_path_factory.mktemp("outside") / f"{NAME}.py"
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(NAME, path)
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        # The copy registers itself, and other tests must not find it.
        patch.setattr(families, "_CONSTRUCTORS", dict(families._CONSTRUCTORS))
        patch.setitem(sys.modules, NAME, module)
        spec.loader.exec_module(module)
        yield module


def assert_identical(found, expected):
    if isinstance(expected, pd.Series | pd.DataFrame):
        assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), check_exact=True)
    elif isinstance(expected, np.ndarray | float):
        assert_array_equal(found, expected)
    else:
        assert repr(found).replace(NAME, "poisson") == repr(expected)


def cross_validated(model, d):
    r.set_seed(1)
    return r.cross_validate(model, k=3)


def cv_glm_delta(model):
    r.set_seed(1)
    return r.cv_glm(model.call.data, model, K=5).delta


def checked(model, d):
    """Every point and line of the diagnostic panels."""
    figure, axes = plt.subplots(1, 4)
    (r.plot if model.call.function == "glm" else r.gam_check)(model, ax=axes)
    plt.close(figure)
    lines = [line.get_xydata() for ax in axes for line in ax.lines]
    return np.concatenate(lines + [dots.get_offsets() for ax in axes for dots in ax.collections])


RESULTS = {
    "print": lambda m, d: m,
    "summary": lambda m, d: r.summary(m),
    "coef": lambda m, d: r.coef(m),
    "vcov": lambda m, d: r.vcov(m),
    "anova": lambda m, d: r.anova(m),
    "comparison": lambda m, d: r.anova(r.update(m, "~ . - g"), m, test="Chisq"),
    "logLik": lambda m, d: r.logLik(m),
    "predict": lambda m, d: r.predict(m, d, type="response", se_fit=True).se_fit,
    "residuals": lambda m, d: r.residuals(m),
    "cooks_distance": lambda m, d: r.cooks_distance(m),
    "simulate": lambda m, d: r.simulate(m, 2, seed=1),
    "checks": checked,
    "glance": lambda m, d: r.glance(m),
    "augment": lambda m, d: r.augment(m),
    "performance": lambda m, d: r.model_performance(m, d),
    "cross_validate": cross_validated,
}
GLM_RESULTS = {
    "rstudent": r.rstudent,
    "rstandard": r.rstandard,
    "hatvalues": r.hatvalues,
    "confint": r.confint,
    "drop1": lambda m: r.drop1(m, test="Rao"),
    "step": lambda m: r.step(r.update(m, "~ . + flag + w"), trace=0).anova,
    "cv_glm": cv_glm_delta,
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)
def test_a_result_is_identical(d, fit, result):
    assert_identical(result(fit(NAME, d), d), result(fit("poisson", d), d))


@pytest.mark.parametrize("result", GLM_RESULTS.values(), ids=GLM_RESULTS)
def test_a_result_of_glm_is_identical(d, result):
    assert_identical(result(FITS["glm"](NAME, d)), result(FITS["glm"]("poisson", d)))


def test_the_copy_is_scored_by_its_deviance(d):
    assert "deviance" in repr(r.model_performance(FITS["glm"](NAME, d), d)).lower()


def test_the_quasi_family_is_identical_too(d):
    found, expected = (FITS["glm"](f"quasi{name}", d) for name in (NAME, "poisson"))
    assert r.logLik(found).df == r.logLik(expected).df
    assert_identical(r.summary(found), r.summary(expected))


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize("keep_data", [True, False])
def test_the_copy_is_saved_as_itself(d, copy, fit, keep_data, tmp_path):
    r.save_model(fit(copy.tallies, d), tmp_path / "model.zip", keep_data=keep_data)
    loaded = r.load_model(tmp_path / "model.zip")
    assert type(loaded.family) is copy.Tallies
    assert not isinstance(loaded.family, poisson.QuasiPoisson)
    assert_identical(r.predict(loaded, d), r.predict(fit("poisson", d), d))
    assert_identical(r.summary(r.update(loaded, data=d)), r.summary(fit(r.poisson, d)))
