"""aov and TukeyHSD, beyond the cases that R has answered."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from specimens import on_dask

import rstylemodels as r

STRATA = "y ~ arm * task * visit + Error(id / (task * visit))"


def experiment(subjects=8):
    rng = np.random.default_rng(0)
    row = np.arange(6 * subjects)
    labels = {"id": row // 6, "arm": row // 6 % 2, "task": row // 3 % 2, "visit": row % 3}
    d = pd.DataFrame({name: pd.Categorical(codes) for name, codes in labels.items()})
    y = rng.normal(size=subjects)[row // 6] + rng.normal(size=len(row))
    return d.assign(y=y, x=rng.normal(size=len(row)), w=rng.integers(0, 4, len(row)), row=row)


D = experiment()


def test_a_linear_model_becomes_an_aov():
    linear = r.lm("y ~ arm + x", D, weights="w", method="qr")
    model = r.aov(linear)
    assert_allclose(r.summary(model), r.anova(linear))
    assert_frame_equal(model.summary_lm().coefficients, r.summary(linear).coefficients)
    assert_allclose(r.summary(r.update(model, ". ~ . - x")), r.anova(r.update(linear, ". ~ . - x")))
    with pytest.raises(TypeError, match="no other argument"):
        r.aov(linear, D)


def test_tidy_and_glance_have_the_columns_of_broom():
    model = r.aov("y ~ arm", D)
    assert list(r.tidy(model)) == ["term", "df", "sumsq", "meansq", "statistic", "p_value"]
    assert list(r.glance(model)) == ["logLik", "AIC", "BIC", "deviance", "nobs", "r_squared"]
    assert list(r.tidy(r.aov(STRATA, D))) == ["stratum", *r.tidy(model)]
    pairs = r.tidy(r.TukeyHSD(model))
    assert list(pairs.iloc[0, :3]) == ["arm", "1-0", 0]
    assert list(pairs)[3:] == ["estimate", "conf_low", "conf_high", "adj_p_value"]


def test_on_dask():
    pytest.importorskip("distributed")
    model = on_dask(r.aov, "y ~ arm * visit", D)
    assert_allclose(r.summary(model), r.summary(r.aov("y ~ arm * visit", D)))
    with pytest.raises(ValueError, match="needs the training rows"):
        r.TukeyHSD(model)
    with pytest.raises(TypeError, match="not a Dask frame"):
        on_dask(r.aov, STRATA, D)


@pytest.mark.parametrize("error", ["id / (task * visit)", "id + factor(row %% 5)", "id / x"])
def test_the_strata_are_the_terms_of_the_error_model(error):
    d = D.sample(frac=0.8, random_state=1)
    totals = r.tidy(r.aov(f"y ~ arm * visit + Error({error})", d)).groupby("stratum", sort=False)
    dense = r.summary(r.aov(f"y ~ {error}", d))
    assert_allclose(totals[["df", "sumsq"]].sum(), dense[["Df", "Sum Sq"]])


def test_many_subjects_need_no_square_matrix():
    d = experiment(20_000)
    tables = r.summary(r.aov(STRATA, d))
    assert [table["Df"].sum() for table in tables.values()] == [19_999, 20_000, 40_000, 40_000]
    assert sum(t["Sum Sq"].sum() for t in tables.values()) == pytest.approx(
        d.y.var(ddof=0) * len(d)
    )


@pytest.mark.parametrize("changed", ["x * 1e-9", "x * 1e9", "x + 1e6"])
def test_the_units_of_a_covariate_change_no_stratum(changed):
    expected = r.tidy(r.aov("y ~ x + Error(id / x)", D))
    found = r.tidy(r.aov("y ~ x + Error(id / x)", D.assign(x=D.eval(changed))))
    assert_frame_equal(found, expected, rtol=1e-6)


def test_an_offset_applies_in_every_stratum():
    found = r.tidy(r.aov("y ~ visit + offset(x) + Error(id)", D))
    assert_frame_equal(found, r.tidy(r.aov("I(y - x) ~ visit + Error(id)", D)))


def test_strata_come_and_go_with_update():
    model = r.update(r.aov("y ~ visit", D), ". ~ . + Error(id)")
    assert list(r.summary(model)) == ["Error: id", "Error: Within"]
    assert r.coef(model)["Within"].index.tolist() == ["visit1", "visit2"]
    assert r.summary(r.update(model, ". ~ . - Error(id)")).index[0] == "visit"


@pytest.mark.parametrize("keep_data", [True, False])
def test_strata_are_saved(keep_data, tmp_path):
    model = r.aov(STRATA, D)
    r.save_model(model, path := tmp_path / "model.zip", keep_data=keep_data)
    for copy in (r.load_model(path), pickle.loads(pickle.dumps(model))):
        assert str(copy) == str(model)
        assert_frame_equal(r.tidy(copy), r.tidy(model))
    if not keep_data:
        script = "import sys, rstylemodels as r; assert r.nobs(r.load_model(sys.argv[1])) == 48"
        subprocess.run([sys.executable, "-c", script, path], check=True)


def test_users_text_stays_text():
    d = D.assign(**{"<b>": D["id"], "g": D["visit"].map({0: "<i>", 1: "$x", 2: "$y"})})
    pairs = r.TukeyHSD(r.aov("y ~ g", d))
    assert "<i>" not in pairs.to_html()
    assert "<b>" not in r.summary(r.aov("y ~ g + Error(`<b>`)", d)).to_html()
    assert not any(label.get_parse_math() for label in r.plot(pairs).get_yticklabels())


def test_tukey_uses_weighted_means():
    model = r.aov("y ~ visit", D, weights="w")
    assert_allclose(r.TukeyHSD(model).visit["diff"][:2], r.coef(model)[1:])
    two = r.aov("y ~ arm", D, weights="w")  # the range of two means is a t statistic
    assert_allclose(r.TukeyHSD(two).arm[["lwr", "upr"]], r.confint(two)[1:], rtol=1e-6)


def test_tukey_passes_over_a_covariate_with_a_warning():
    with pytest.warns(r.ModelWarning, match="equal values of 'x'"):
        assert list(r.TukeyHSD(r.aov("y ~ x + visit", D))) == ["visit"]


def test_the_plot_has_each_interval():
    pairs = r.TukeyHSD(r.aov("y ~ arm + visit", D))
    axes = r.plot(pairs, col="red")
    drawn = [line.get_xdata() for line in axes[1].lines[1:]]
    assert_allclose(drawn, pairs.visit[["lwr", "diff", "upr"]])
    assert [label.get_text() for label in axes[1].get_yticklabels()] == ["1-0", "2-0", "2-1"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: r.aov("y ~ arm + Error(row)", D), r"Write factor\(row\)"),
        (lambda: r.aov("y ~ arm + Error(id) + Error(task)", D), "one Error"),
        (lambda: r.aov("y ~ arm * Error(id)", D), "part of an interaction"),
        (lambda: r.aov("y ~ arm + Error()", D), "one formula of strata"),
        (lambda: r.aov("y ~ arm + Error(id - 1)", D), "only terms"),
        (lambda: r.aov("y ~ arm + Error(idd)", D), "no column 'idd'"),
        (lambda: r.aov("y ~ 1 + Error(id)", D[:1]), "at least 2 rows"),
        (lambda: r.aov(STRATA, D, weights="w"), "weights= is not supported"),
        (lambda: r.aov(STRATA, D.assign(y=np.inf)), "infinite"),
        (lambda: r.predict(r.aov(STRATA, D)), "no predictions"),
        (lambda: r.summary(r.aov("y ~ visit", D), split={"visit": {"a": 3}}), "at most 2"),
        (lambda: r.summary(r.aov("y ~ visit", D), split={"vist": {"a": 1}}), "'visit'"),
        (lambda: r.summary(r.aov("y ~ visit", D), split={"visit": 1}), "dict of dicts"),
        (lambda: r.TukeyHSD(r.lm("y ~ arm", D)), r"aov\(model\)"),
        (lambda: r.TukeyHSD(r.aov(STRATA, D)), "without Error"),
        (lambda: r.TukeyHSD(r.aov("y ~ arm", D.assign(y=0))), "constant within each group"),
        (lambda: r.TukeyHSD(r.aov("y ~ x", D)), "no factor"),
        (lambda: r.TukeyHSD(r.aov("y ~ x + arm", D), "x"), "isn't made of factors"),
        (lambda: r.TukeyHSD(r.aov("y ~ id + arm", D), "arm"), "confounded"),
        (lambda: r.TukeyHSD(r.aov("y ~ arm", D), "army"), "'arm'"),
        (lambda: r.TukeyHSD(r.aov("y ~ arm", D), conf_level=95), "conf_level"),
        (lambda: r.TukeyHSD(r.aov("y ~ visit", D[:4])), "degrees of freedom"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_document_heads_tukeys_table_with_the_plain_term():
    fit = r.aov("breaks ~ wool * tension", r.data("warpbreaks"))
    pairs = r.TukeyHSD(fit, "wool:tension")
    assert "$`wool:tension`" in str(pairs)
    assert r"\textbf{wool:tension}" in pairs.to_latex()
