"""`anova`, `AIC` and `BIC` of several fits, where those can't be compared and where they can."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r

FITS = {
    "lm": lambda terms, d, **more: r.lm(f"y ~ {terms}", d, **more),
    "glm": lambda terms, d, **more: r.glm(f"won ~ {terms}", r.binomial, d, **more),
    "glm_nb": lambda terms, d, **more: r.glm_nb(f"y ~ {terms}", d, **more),
    "gam": lambda terms, d, **more: r.gam(f"y ~ {terms}", r.poisson, d, **more),
}
every_kind = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


@pytest.fixture
def d():
    rng = np.random.default_rng(1)
    d = pd.DataFrame(rng.normal(size=(90, 3)), columns=list("abc"))
    y = 1 + rng.negative_binomial(3, 3 / (3 + np.exp(1 + d.a / 2)))
    return d.assign(y=y, won=1 * (y > 3), w=rng.integers(1, 4, 90), g=list("pqr") * 30)


def is_tested(table):
    tested = bool(table.iloc[1:, -1].notna().all())
    assert tested != ("not nested" in str(table))
    assert "NaN" not in str(table)
    return tested


@every_kind
def test_other_weights_are_refused(fit, d):
    for weights in ("w", "2 + 0 * w"):
        with pytest.raises(ValueError, match="different weights"):
            r.anova(fit("a", d), fit("a + b", d, weights=weights))
    with pytest.raises(ValueError, match="different weights"):
        r.anova(fit("a", d, weights="w"), fit("a + b", d, weights=d.w.to_numpy()[::-1]))
    assert is_tested(r.anova(fit("a", d, weights="w"), fit("a + b", d, weights=d.w)))


@every_kind
@pytest.mark.parametrize(
    ("small", "large", "is_nested"),
    [
        ("c", "a + b", False),
        ("I(a + 2 * b)", "a + b", True),
        ("b", "poly(b, 2) + a", True),
        ("I(b^3)", "poly(b, 2) + a", False),
        ("I(g == 'q')", "0 + g + a", True),
        ("1", "0 + I(a + 9) + I(b + 9)", False),
        ("offset(a / 2)", "a + b", True),
        ("offset(c / 9)", "a + b", False),
        ("a", "a + b + offset(c / 9)", False),
        ("a + offset(c / 9)", "a + b + offset(c / 9)", True),
    ],
)
def test_nesting_is_judged_by_the_span(fit, d, small, large, is_nested):
    models = fit(small, d), fit(large, d)
    assert is_tested(r.anova(*models)) == is_tested(r.anova(*models[::-1])) == is_nested


def test_only_the_unnested_pair_is_blank(d):
    table = r.anova(*(r.lm(f"y ~ {terms}", d) for terms in ("1", "c", "a + b", "a * b")))
    assert table["F"].isna().tolist() == [True, False, True, False]
    assert "Models 2 and 3 are not nested" in str(table)


def test_smooths_of_other_variables_are_not_nested(d):
    one, other, both = (r.gam(f"y ~ {terms}", d) for terms in ("s(c)", "s(a) + s(b)", "te(a, c)"))
    assert not is_tested(r.anova(one, other))
    assert is_tested(r.anova(one, both))


@every_kind
@pytest.mark.parametrize("relabels", [False, True])
def test_order_and_labels_of_the_rows_do_not_matter(fit, d, relabels):
    shuffled = d.sample(frac=1, random_state=1, ignore_index=relabels)
    small, large = fit("a", d, weights="w"), fit("a + b", shuffled, weights="w")
    assert is_tested(r.anova(small, large))
    assert len(r.AIC(small, large)) == 2


@every_kind
@pytest.mark.parametrize("criterion", [r.AIC, r.BIC])
def test_other_rows(fit, d, criterion):
    d.loc[1, ["y", "won"]] = d.loc[0, ["y", "won"]]  # so the responses alone can't tell
    models = fit("a", d.drop(0)), fit("a + b", d.drop(1))
    with pytest.warns(r.ModelWarning, match="as many rows, but other ones"):
        criterion(*models)
    with pytest.warns(r.ModelWarning, match="89 rows and model 2 to 90"):
        criterion(models[0], fit("a", d))
    with pytest.raises(ValueError, match="other ones"):
        r.anova(*models)


def test_a_response_and_its_log(d, tmp_path):
    plain, logged = r.lm("y ~ a", d), r.lm("log(y) ~ a", d)
    r.save_model(logged, tmp_path / "lean.zip", keep_data=False)
    for other in (logged, r.load_model(tmp_path / "lean.zip")):
        with pytest.warns(r.ModelWarning, match=r"y and log\(y\)"):
            assert_allclose(r.AIC(plain, other)["AIC"], [plain.AIC(), logged.AIC()])
    assert (
        len(r.AIC(plain, r.glm("y ~ a", r.Gamma("log"), d), r.lm("I(y) ~ b", d, weights="w"))) == 3
    )


def test_on_dask(d):
    dask = pytest.importorskip("dask")
    rows = pytest.importorskip("dask.dataframe").from_pandas(d, npartitions=2)
    with dask.config.set(scheduler="synchronous"):
        large = r.lm("y ~ a + b", rows)
        assert is_tested(r.anova(r.lm("y ~ I(a - b)", rows), large))
        assert not is_tested(r.anova(r.lm("y ~ I(a^2)", rows), large))
        with pytest.raises(ValueError, match="different weights"):
            r.anova(r.lm("y ~ a", rows, weights="w"), large)
        with pytest.warns(r.ModelWarning, match="different responses"):
            r.AIC(large, r.lm("log(y) ~ a", rows))
        assert len(r.AIC(large, r.lm("y ~ a", d))) == 2
