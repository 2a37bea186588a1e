import pickle

import pandas as pd

import rstylemodels as r


def test_names_stay_text_in_html(d):
    model = r.lm("y ~ x + g", d.replace("cow", "z<script>&"))
    for result in (model, r.summary(model)):
        assert "gz&lt;script&gt;&amp;" in result._repr_html_()
        assert "<script>" not in result._repr_html_()


def test_an_anova_table_is_a_frame_that_prints_as_r_does(d):
    table = r.anova(r.lm("y ~ x + g", d))
    assert str(table).startswith("Analysis of Variance Table")
    assert str(pickle.loads(pickle.dumps(table))) == str(table)
    assert type(table.iloc[:1]) is pd.DataFrame
    assert table.loc["g", "Df"] == 2


def test_wide_characters_keep_the_columns_aligned(d):
    lines = str(r.summary(r.lm("y ~ g", d.replace("cow", "牛")))).splitlines()
    bee, cow = (next(line for line in lines if line.startswith(s)) for s in ("gbee", "g牛"))
    assert len(cow) == len(bee) - 1
