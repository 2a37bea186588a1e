import pickle
import re
from html.parser import HTMLParser

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import rstylemodels as r
from rstylemodels._render.blocks import Heading, Lines, NamedValues, Preformatted, Table
from rstylemodels._render.printable import Report


def test_names_stay_text_in_html(d):
    model = r.lm("y ~ x + g", d.replace("cow", "z<script>&"))
    for result in (model, r.summary(model)):
        assert "gz&lt;script&gt;&amp;" in result._repr_html_()
        assert "<script>" not in result._repr_html_()


def test_an_anova_table_is_a_frame_that_prints_as_r_does(d):
    table = r.anova(r.lm("y ~ x + g", d))
    assert str(table).startswith("Analysis of Variance Table")
    assert str(pickle.loads(pickle.dumps(table))) == str(table)
    assert str(table.iloc[:1]) == str(pd.DataFrame(table).iloc[:1])
    assert table.loc["g", "Df"] == 2


def test_wide_characters_keep_the_columns_aligned(d):
    lines = str(r.summary(r.lm("y ~ g", d.replace("cow", "牛")))).splitlines()
    bee, cow = (next(line for line in lines if line.startswith(s)) for s in ("gbee", "g牛"))
    assert len(cow) == len(bee) - 1


NAMES = [
    *("a<b", "x_1 & 50%", "a|b", "$x$", "<script>alert(1)</script>", "*bold* _it_", "`code`"),
    *("[link](http://a.b)", "www.a.com", "a\\|b\\", "&amp;", "# one", "- two", "1. three", "==="),
    *("```", r"\end{verbatim}\input{x}", "~~gone~~ x^2^", "a--b \"c\" 'd'", "![a](b)", "@cite"),
]
EVERYWHERE = Report(
    [
        *map(Heading, NAMES),
        Lines("\n".join(NAMES)),
        Preformatted("\n".join(NAMES)),
        Table(NAMES, [NAMES[2]], [NAMES]),
        NamedValues(NAMES[:3], NAMES[3:6]),
    ]
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.lines = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.lines += filter(None, data.split("\n"))


def test_text_stays_text_in_html_and_markdown():
    expected = [*NAMES * 3, NAMES[2], *(name for name in NAMES for _ in "12"), *NAMES[:6]]
    layout = {
        "div",
        "p",
        "strong",
        "br",
        "pre",
        "code",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    markdown = MarkdownIt("commonmark", {"typographer": True})
    markdown.enable(["table", "strikethrough", "smartquotes", "replacements"])
    for html in (EVERYWHERE.to_html(), markdown.render(EVERYWHERE.to_markdown())):
        page = Page(html)
        assert page.lines == expected
        assert page.tags <= layout


def test_text_stays_text_in_latex():
    latex = EVERYWHERE.to_latex()
    assert r"x\_1 \& 50\% & x\_1 \& 50\% \\" in latex
    assert r"\textbf{\$x\$}" in latex
    assert not re.search(r"(?<!\\)[$%#_^<>|`]", latex)
    commands = set(re.findall(r"\\([a-z]+)", latex.replace(r"\\", "")))
    layout = "smallskip noindent nopagebreak ttfamily footnotesize raggedright mbox par char"
    layout += " begin end toprule midrule bottomrule"
    assert {name for name in commands if not name.startswith("text")} == set(layout.split())
    assert latex.count(r"\end{") == latex.count(r"\begin{tabular}")


def test_a_large_table_comes_in_pieces_that_fit_a_page():
    cells = [[f"cell{i}x{j}end" for i in range(90)] for j in range(12)]
    result = Report([Table([f"r{i}" for i in range(90)], list("abcdefghijkl"), cells)])
    for text in (result.to_latex(), result.to_markdown()):
        assert all(text.count(cell) == 1 for column in cells for cell in column)
        assert max(map(len, text.splitlines())) < 105
    assert max(piece.count(r"\\") for piece in result.to_latex().split("\n\n")) == 41


def test_a_test_table_exports_with_its_heading(d):
    table = r.anova(r.lm("y ~ x + g", d))
    for text in (table.to_html(), table.to_markdown(), table.to_latex()):
        assert "Analysis of Variance Table" in text
    assert "Analysis of Variance Table" in table.to_html(index=False)
    assert "Residuals" not in table.to_html(index=False)
    with pytest.raises(TypeError, match="index="):
        r.summary(d).to_latex(index=False)
