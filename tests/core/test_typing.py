"""What a type checker, and so an editor, knows of a user's script."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rstylemodels as r

OPENING = """\
import rstylemodels as r
d = r.data("mtcars")
m = r.lm("mpg ~ wt", d)
g = r.gam("mpg ~ s(wt)", d)
"""
TYPES = {
    "m": "LM",
    "r.summary(m)": "LMSummary",
    "r.summary(g)": "GAMSummary",
    "r.predict(m, d)": "Prediction",
    "r.update(m)": "LM",
    "r.update('y ~ x', '. ~ z')": "str",
    "r.AIC(m)": "float",
    "r.sigma(m)": "float",
    "r.deviance(m)": "float",
    "r.logLik(g)": "LogLikelihood",
    "r.drop1(m)": "AnovaTable",
}
TYPOS = [
    "m.predcit(d)",
    "r.summary(m).r_sqared",
    "r.summary(g).s_tabel",
    "r.summary(m, corelation=True)",
    "r.predict(m, d, intervall='confidence')",
    "r.update(m).df_residaul",
    "r.cross_validate(m).poooled",
    "r.AIC(r.rpart('mpg ~ wt', d))",
]


@pytest.fixture(scope="module")
def messages(request, tmp_path_factory):
    """What mypy says of each line of the script."""
    pytest.importorskip("mypy")
    folder = tmp_path_factory.mktemp("typing")
    lines = [*OPENING.splitlines(), *(f"reveal_type({code})" for code in TYPES), *TYPOS]
    (script := folder / "script.py").write_text("\n".join(lines))
    has_cache = request.config.pluginmanager.has_plugin("cacheprovider")
    cache = request.config.cache.mkdir("mypy") if has_cache else folder
    options = ["--follow-imports=silent", "--ignore-missing-imports", f"--cache-dir={cache}"]
    result = subprocess.run(
        [sys.executable, "-m", "mypy", *options, str(script)],
        cwd=request.config.rootpath,  # whose settings keep mypy out of the untyped libraries
        env=os.environ | {"MYPYPATH": str(Path(r.__file__).parents[1])},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1, result.stdout + result.stderr
    found = dict.fromkeys(lines, "")
    for number, text in re.findall(r"script\.py:(\d+): (.*)", result.stdout):
        found[lines[int(number) - 1]] += text
    return found


@pytest.mark.parametrize("code", TYPES)
def test_a_result_has_its_own_type(messages, code):
    assert re.search(rf'Revealed type is "[^"]*\b{TYPES[code]}\b', messages[f"reveal_type({code})"])


def test_the_typos_are_the_only_errors(messages):
    assert [line for line, text in messages.items() if "error:" in text] == TYPOS


def test_other_objects_are_refused(d):
    class Foreign:
        def summary(self):
            return "not R's"

    for function, x in [(r.plot, d), (r.update, d), (r.summary, Foreign()), (r.coef, None)]:
        with pytest.raises(TypeError, match=f"does not apply to a {type(x).__name__}"):
            function(x)
