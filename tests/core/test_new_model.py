"""A model that the package has never heard of gets every tool, from this file alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import rstylemodels as r
from rstylemodels._core.capabilities import Likelihood, Parametric
from rstylemodels._core.coefficients import Parameters
from rstylemodels._core.recorder import model_function
from rstylemodels._core.training import Training
from rstylemodels._formula.design import ColumnPlan, Design, plan_columns
from rstylemodels._formula.frame import build_frame
from rstylemodels._formula.schema import plan_schema, read_plan
from rstylemodels._formula.terms import read_terms
from rstylemodels._render.results import LogLikelihood
from rstylemodels._solvers.blocks import transposed


@model_function
def normal_ml(formula, data=None, subset=None):
    """Normal regression by maximum likelihood, so its variance is RSS / n and its tests are z."""
    frame = build_frame(read_terms(formula, data.columns), data, subset=subset)
    plan = plan_columns(frame.blueprint)
    x = transposed(Design(plan, frame)).T
    estimates, [rss], *_ = np.linalg.lstsq(x, frame.response)
    variance = rss / len(x)
    covariance = variance * np.linalg.inv(x.T @ x)
    return NormalML(frame.blueprint, Training(frame), plan, estimates, covariance, variance, len(x))


@dataclass(frozen=True, eq=False, repr=False)
class NormalML(Parametric, Likelihood, kind="normal_ml"):
    plan: ColumnPlan
    estimates: np.ndarray
    covariance: np.ndarray
    variance: float
    count: int

    def nobs(self):
        return self.count

    def predict(self, newdata=None):
        rows = self.rows(newdata)
        return rows.labelled(self.estimates @ transposed(Design(self.plan, rows)))

    def parameters(self):
        errors = np.sqrt(np.diag(self.covariance))
        return Parameters(self.plan.names, self.estimates, errors, self.plan.spans)

    def vcov(self):
        return pd.DataFrame(self.covariance, self.plan.names, self.plan.names, copy=True)

    def logLik(self):
        value = -self.count / 2 * (np.log(2 * np.pi * self.variance) + 1)
        return LogLikelihood(value, len(self.estimates) + 1, self.count)

    def fit_schema(self):
        figures = {"coefficients": self.estimates, "covariance": self.covariance}
        return figures | {
            "design": plan_schema(self.plan),
            "variance": self.variance,
            "n": self.count,
        }

    @classmethod
    def from_fit_schema(cls, schema, blueprint, training):
        figures = [schema[key] for key in ("coefficients", "covariance", "variance", "n")]
        rows = training and Training(training.frame)
        return cls(blueprint, rows, read_plan(schema["design"]), *figures)


@pytest.fixture
def model(d):
    return normal_ml("y ~ log(x) + g", d)


@pytest.fixture
def reference(d):
    """Least squares has the same estimates and likelihood."""
    return r.lm("y ~ log(x) + g", d)


def test_update(model, reference):
    changes = {"formula": ". ~ . - g + z", "subset": "w > 1"}
    assert_series_equal(r.coef(r.update(model, **changes)), r.coef(r.update(reference, **changes)))


def test_criteria(model, reference, d):
    assert r.AIC(model) == pytest.approx(r.AIC(reference))
    assert_allclose(r.BIC(model, reference)["BIC"], r.BIC(reference))
    with pytest.warns(r.ModelWarning, match="other ones"):
        r.AIC(r.update(model, data=d[:100]), r.update(model, data=d[50:]))


def test_intervals_and_tidy(model, reference):
    expected = r.tidy(reference)
    errors = expected["std_error"].to_numpy() * np.sqrt(reference.df_residual / r.nobs(reference))
    limits = r.coef(reference).to_numpy()[:, None] + np.outer(errors, [-1.959964, 1.959964])
    assert_allclose(r.confint(model), limits, atol=1e-6)
    table = r.tidy(model, conf_int=True)
    assert table["term"].tolist() == expected["term"].tolist()
    assert_allclose(table["std_error"], errors)
    assert_allclose(table[["conf_low", "conf_high"]], limits, atol=1e-6)


def test_glance_and_augment(model, reference, d):
    figures = r.glance(model)
    assert list(figures) == ["logLik", "AIC", "BIC", "nobs"]
    assert_frame_equal(figures, r.glance(reference)[list(figures)])
    assert_allclose(r.augment(model, d)[".resid"], r.residuals(reference))


def test_modelsummary(model, reference):
    table = r.modelsummary({"new": model, "lm": reference}, statistic=None).table
    shared = ["(Intercept)", "log(x)", "gbee", "gcow", "Num.Obs.", "AIC", "BIC", "Log.Lik."]
    assert table.loc[shared, "new"].tolist() == table.loc[shared, "lm"].tolist()


def test_cross_validation(model, reference):
    folds = np.arange(150) % 5 + 1
    ours, theirs = (r.cross_validate(m, folds=folds).predictions for m in (model, reference))
    assert_frame_equal(ours, theirs)


def test_partial_dependence(model, reference):
    assert_frame_equal(r.partial_dependence(model, "x"), r.partial_dependence(reference, "x"))


def test_vif(model, reference):
    assert_frame_equal(r.vif(model), r.vif(reference))


def test_report(model, d, tmp_path):
    page = r.report(model, tmp_path / "model.html", newdata=d).read_text(encoding="utf-8")
    assert all(
        text in page for text in ("normal.ml", "gbee", "<dt>AIC</dt>", "<dt>rmse</dt>", "<img")
    )


@pytest.mark.parametrize("keep_data", [True, False])
def test_saving(model, d, keep_data, tmp_path):
    r.save_model(model, tmp_path / "model.zip", keep_data=keep_data)
    loaded = r.load_model(tmp_path / "model.zip")
    assert_series_equal(r.predict(loaded, d), r.predict(model, d), check_exact=True)
    assert (loaded.training is not None) == keep_data
