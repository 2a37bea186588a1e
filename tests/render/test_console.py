import io
from contextlib import redirect_stdout

import pytest

import rstylemodels as r


def printed(result, encoding):
    with io.TextIOWrapper(io.BytesIO(), encoding) as stream, redirect_stdout(stream):
        print(result)
        stream.seek(0)
        return stream.read()


@pytest.mark.parametrize("encoding", ["ascii", "cp437", "cp1252", "latin-1", "cp932"])
def test_quotes_are_plain_outside_unicode(d, encoding):
    model = r.lm("y ~ x + g", d)
    for result in (r.summary(model), r.anova(model)):
        assert "Signif. codes:  0 '***' 0.001" in printed(result, encoding)
        assert "Signif. codes:  0 \u2018***\u2019 0.001" in printed(result, "utf-8")


def test_a_character_without_a_code_prints_as_its_number(d):
    lines = printed(r.lm("y ~ g", d.replace("cow", "é牛")), "latin-1").splitlines()
    at = next(i for i, line in enumerate(lines) if "gé<U+725B>" in line)
    assert len(lines[at]) == len(lines[at + 1])
