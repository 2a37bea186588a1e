import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest

import rstylemodels as r
from rstylemodels._render.exporting import ResultTable, ResultVector


@pytest.fixture(scope="module")
def model():
    cars = r.data("mtcars")
    band = cars["gear"].map({3: "0", 4: "50%", 5: "R&D|<b>"})
    return r.lm("mpg ~ net_wt + band", cars.assign(net_wt=cars["wt"], band=band))


def latex_rows(text):
    lines = [line.removesuffix(r" \\") for line in text.splitlines() if line.endswith(r" \\")]
    return [line.split(" & ") for line in lines if " & " in line]


def assert_escaped(table):
    latex = table.to_latex()
    assert r"net\_wt" in latex
    assert not re.search(r"(?<!\\)[_%#<|]|\bnan\b", latex, re.IGNORECASE)
    assert len(set(map(len, latex_rows(latex)))) == 1
    assert r"net\_wt" in table.to_markdown()
    assert "net_wt" in table.to_html()
    assert "<b>" not in table.to_html() + table.to_markdown()


DERIVED = {
    "itself": lambda t: t,
    "slice": lambda t: t.iloc[1:],
    "round": lambda t: t.round(2),
    "sort": lambda t: t.sort_values("p_value"),
    "column": lambda t: t.set_index("term")["estimate"],
    "row": lambda t: t.iloc[1],
    "frame of a column": lambda t: t["term"].to_frame(),
    "transpose": lambda t: t.set_index("term").T,
    "stack": lambda t: t.set_index("term").stack(),
    "concat": lambda t: pd.concat({"a": t, "b": t}, axis=1),
    "reindex": lambda t: t.reindex([1, 99]),
    "nullable": lambda t: t.reindex([1, 99]).convert_dtypes(),
    "pickle": lambda t: pickle.loads(pickle.dumps(t)),
}


@pytest.mark.parametrize("name", DERIVED)
def test_what_is_derived_from_a_table_is_escaped_too(model, name):
    assert_escaped(DERIVED[name](r.tidy(model, conf_int=True)))


def test_augmented_rows_and_parts_of_a_test_table_are_escaped(model):
    assert_escaped(r.augment(model))
    assert_escaped(r.anova(model).round(3))
    assert_escaped(r.anova(model)["F value"])
    assert r"adj\_r\_squared" in r.glance(model).to_latex()


def test_results_print_as_plain_pandas_objects(model):
    table = r.tidy(model)
    assert repr(table) == repr(pd.DataFrame(table))
    assert table._repr_html_() == pd.DataFrame(table)._repr_html_()
    assert repr(table["estimate"]) == repr(pd.Series(table["estimate"]))
    assert repr(table[:0]).startswith("Empty DataFrame")
    assert repr(table["estimate"][:0]).startswith("Series([]")


@pytest.mark.parametrize("pattern", [None, "%.3f", "{:.3f}", lambda value: f"{value:.3f}"])
def test_no_p_value_is_rounded_to_zero(model, pattern):
    table = r.tidy(model)
    rows = latex_rows(table.to_latex(float_format=pattern))[1:]
    np.testing.assert_allclose([float(row[-1]) for row in rows], table["p_value"], rtol=0.05)
    assert pattern is None or rows[0][2] == f"{table['estimate'][0]:.3f}"


def test_options_for_the_cells():
    table = ResultTable({"a": [1.5, np.nan], "b": [1, 2]}, pd.Index(["x", "y"], name="id"))

    def rows(**options):
        return latex_rows(table.to_latex(**options))

    assert rows() == [["id", "a", "b"], ["x", "1.5", "1"], ["y", "", "2"]]
    assert rows(index=False, na_rep="?", decimal=",") == [["a", "b"], ["1,5", "1"], ["?", "2"]]
    assert rows(columns=["b"], header=["B"], index_names=False)[0] == ["", "B"]
    assert rows(header=False, formatters={"b": "{}%"}, escape=True)[0] == ["x", "1.5", r"1\%"]
    assert "<thead>" not in table.to_html(header=False)
    assert latex_rows(ResultVector([], dtype=float, name="v").to_latex()) == [["", "v"]]


def test_captions_and_labels(model):
    for table in (r.anova(model), r.tidy(model), r.summary(model)):
        latex = table.to_latex(caption="5% <b>", label="tab:a_b", position="h")
        opening = "\\begin{table}[h]\n\\caption{5\\% \\textless{}b\\textgreater{}}\n"
        latex = latex.replace("\\centering\n", "")
        assert latex == f"{opening}\\label{{tab:a_b}}\n{table.to_latex()}\\end{{table}}\n"
        html = table.to_html(caption="<b>", table_id='a"', classes=["c", "d"])
        assert '<table id="a&quot;" class="c d"><caption>&lt;b&gt;</caption>' in html
    for table in (r.anova(model), r.tidy(model)):
        assert "Table: a\\_b\n\n|" in table.to_markdown(caption="a_b")


def test_writing_to_a_path_or_a_file(model, tmp_path):
    table, file = r.tidy(model), io.StringIO()
    assert table.to_latex(tmp_path / "t.tex") is None
    assert (tmp_path / "t.tex").read_text("utf-8") == table.to_latex()
    table.to_markdown(buf=file)
    assert file.getvalue() == table.to_markdown()


@pytest.mark.parametrize(
    "options",
    [
        {"escape": False},
        {"multirow": True},
        {"label": "a}b"},
        {"position": "]x"},
        {"columns": ["absent"]},
        {"formatters": {"absent": str}},
        {"header": ["one"]},
        {"float_format": ".3f"},
        {"buf": 3},
    ],
)
def test_other_arguments_are_refused_by_name(model, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        r.tidy(model).to_latex(**options)
