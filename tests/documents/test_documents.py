import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import rstylemodels as r

# Matplotlib raises if it takes the first of these for mathematics.
NAME, LEVEL = r"$\frac$ <script>", r"$\frac$ & <b>50%"


def test_models_side_by_side(d):
    line, curve = r.lm("y ~ x + z", d), r.gam("y ~ s(x) + z", d)
    models = {"line": line, "curve": curve, "tree": r.rpart("y ~ x + z", d)}
    table = r.modelsummary(models, stars=True).table
    at = table.index.get_indexer_for(["z"])[0]
    estimate, error = r.summary(line).coefficients.loc["z"].iloc[:2]
    assert table["line"].iloc[at : at + 2].tolist() == [f"{estimate:.3f}***", f"({error:.3f})"]
    assert table.loc["edf: s(x)"].tolist() == ["", f"{r.summary(curve).edf.item():.3f}***", ""]
    assert table.loc["AIC"].tolist() == [f"{line.AIC():.1f}", f"{curve.AIC():.1f}", ""]
    assert table.loc["Num.Obs."].tolist() == ["150"] * 3


def test_odds_ratios_and_intervals(d):
    model = r.glm("won ~ z", r.binomial, d)
    options = {"exponentiate": True, "coef_map": {"z": "Dose"}, "gof_omit": "."}
    ratio, (low, high) = np.exp(model.coef()["z"]), np.exp(r.confint(model).loc["z"])
    table = r.modelsummary(model, statistic="conf.int", fmt=2, **options).table
    assert table["(1)"].to_dict() == {"Dose": f"{ratio:.2f}", "": f"[{low:.2f}, {high:.2f}]"}
    error = ratio * np.sqrt(model.vcov().loc["z", "z"])
    assert r.modelsummary(model, **options).table.iloc[1, 0] == f"({error:.3f})"


def test_a_small_coefficient_is_not_shown_as_zero(d):
    assert r.modelsummary(r.lm("y ~ I(z * 1e6)", d)).table.iloc[2, 0].endswith("e-07")


def test_a_table_is_written_by_its_suffix(d, tmp_path):
    for suffix, method in {"html": "to_html", "md": "to_markdown", "tex": "to_latex"}.items():
        table = r.modelsummary(
            {NAME: r.lm("y ~ x", d)}, path := tmp_path / f"table.{suffix}", title=NAME
        )
        assert getattr(table, method)() in path.read_text(encoding="utf-8")
        assert "<script>" not in path.read_text(encoding="utf-8")


def test_mistakes_are_named(d, tmp_path):
    model = r.lm("y ~ x + z", d)
    with pytest.raises(ValueError, match="ends in '.html'"):
        r.modelsummary(model, "latex")
    with pytest.raises(ValueError, match="no model has a term called 'X'.*mean 'x'"):
        r.modelsummary(model, coef_map=["X"])
    with pytest.raises(ValueError, match="both be called 'z'"):
        r.modelsummary(model, coef_rename={"x": "z"})
    with pytest.raises(ValueError, match=r"must end in \.html"):
        r.report(model, tmp_path / "report.pdf")
    with pytest.raises(ValueError, match="no column 'y'"):
        r.report(model, tmp_path / "report.html", d[["x", "z"]])
    assert not list(tmp_path.iterdir())


def test_a_report_stands_alone_and_names_stay_text(d, tmp_path):
    table = d.assign(**{NAME: d["x"], "g": np.where(d["won"], LEVEL, "a|b")})
    escaped = NAME.replace("\\", "\\\\")
    model = r.rpart(f"g ~ `{escaped}` + y", table)
    mine = plt.figure()
    page = r.report(model, tmp_path / "page.html", table, title=NAME).read_text(encoding="utf-8")
    assert plt.get_fignums() == [mine.number]
    assert "<script" not in page
    assert "<b>" not in page
    assert r"<h1>$\frac$ &lt;script&gt;</h1>" in page
    assert set(re.findall(r'(?:src|href)="([^,"]*)', page)) == {"data:image/png;base64"}
    accuracy = r.model_performance(model, table)["accuracy"].item()
    assert f"<dt>accuracy</dt><dd>{accuracy:.4g}</dd>" in page


@pytest.mark.parametrize("function", [r.lm, r.cv_glmnet, r.randomForest, r.gbm, r.xgboost])
def test_names_stay_text_in_every_report(d, tmp_path, function):
    table = pd.DataFrame({"y": d["y"], NAME: d["x"], "g": np.where(d["won"], LEVEL, "!")})
    model = function("y ~ .", table.set_axis([f"{LEVEL}{i}" for i in range(len(d))]))
    page = r.report(model, tmp_path / "page.html").read_text(encoding="utf-8")
    assert ("<img " in page, "<script" in page, "<b>" in page) == (True, False, False)


def test_a_report_on_a_model_without_its_rows(d, tmp_path):
    r.save_model(r.lm("y ~ x", d), tmp_path / "lean.zip", keep_data=False)
    page = r.report(r.load_model(tmp_path / "lean.zip"), tmp_path / "page.html", d)
    text = page.read_text(encoding="utf-8")
    assert ("Without its rows" in text, text.count("<img ")) == (True, 1)


def test_a_report_shows_the_warnings_of_the_fit_as_text(tmp_path):
    with pytest.warns(r.ModelWarning, match="separat"):
        model = r.glm("y ~ `<x>`", r.binomial, {"<x>": list(range(8)), "y": [0] * 4 + [1] * 4})
    page = r.report(model, tmp_path / "page.html").read_text("utf-8")
    shown = re.search(r"Warnings from the fit(.*?)</section>", page, re.S)[1]
    assert "separat" in shown and "&lt;x&gt;" in shown
