import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import rstylemodels as r

RESPONSES = {"gaussian": "y", "binomial": "won", "poisson": "count", "multinomial": "g"}
PRECISE = {"thresh": 1e-14}


def coefficients(model, s):
    return pd.DataFrame(model.coef(s=s)).to_numpy()


def test_no_penalty_is_least_squares():
    cars, formula = r.data("mtcars"), "mpg ~ wt + hp + qsec + drat"
    ridge = r.glmnet(formula, cars, alpha=0)
    assert ridge.lambda_.min() > 0.5
    assert_allclose(ridge.coef(s=0), r.coef(r.lm(formula, cars)), rtol=0.02)


@pytest.mark.parametrize("fit", [r.glmnet, r.cv_glmnet])
@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_a_penalty_beyond_either_end_gets_its_own_fit(d, fit, family, alpha):
    formula = f"{RESPONSES[family]} ~ x + z"
    options = {"family": family, "alpha": alpha, "weights": "w", "subset": "x < 4.8"} | PRECISE
    r.set_seed(1)
    model = fit(formula, d, nlambda=4, lambda_min_ratio=0.2, **options)
    for s in (model.lambda_.max() * 2, model.lambda_.min() / 50):
        alone = r.glmnet(formula, d, lambda_=s, **options)
        assert_allclose(coefficients(model, s), coefficients(alone, s), rtol=1e-3, atol=1e-7)
        assert_allclose(model.predict(d, s=s), alone.predict(d, s=s), atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_penalty_beyond_the_path_leaves_those_on_it_alone(d, form):
    x = form(d[["x", "z", "count"]].to_numpy())
    model = r.glmnet(x, d["y"], lambda_=[0.3, 0.2], **PRECISE)
    together = model.coef(s=[0.25, 0, 9]).to_numpy()
    assert_array_equal(together[:, 0], model.coef(s=0.25))
    assert_allclose(together[:, 1], r.coef(r.lm("y ~ x + z + count", d)), rtol=1e-5)
    assert_allclose(together[:, 2], [d["y"].mean(), 0, 0, 0])


def test_a_model_without_rows_refuses_what_needs_a_new_fit(d, tmp_path):
    model = r.glmnet("y ~ x + z", d)
    r.save_model(model, tmp_path / "lean.zip", keep_data=False)
    lean = r.load_model(tmp_path / "lean.zip")
    for s in (0.1, 99):  # above a lasso's start nothing changes
        assert_array_equal(lean.coef(s=s), model.coef(s=s))
    with pytest.raises(ValueError, match="s=0 needs a new fit.*without its data"):
        lean.predict(d, s=0)


def test_a_fit_that_stalls_before_the_penalty_is_an_error(d):
    model = r.glmnet("y ~ x + I(x^2) + I(x^3)", d, lambda_=[9, 8], maxit=20)
    with pytest.warns(r.ModelWarning), pytest.raises(ValueError, match="converge at s=0"):
        model.coef(s=0)
