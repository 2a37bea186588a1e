import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import rstylemodels

ROOT = Path(__file__).parent.parent


def test_public_names_are_documented_and_hide_no_builtin():
    assert not set(rstylemodels.__all__) & set(dir(__import__("builtins")))
    assert all(getattr(rstylemodels, name).__doc__ for name in rstylemodels.__all__)
    manual = " ".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in rstylemodels.__all__ if f"`{name}" not in manual] == []


def test_a_first_fit_loads_no_heavy_library():
    script = """
import sys
from rstylemodels import gam, lm, rnorm, runif, summary
d = {"x": runif(50), "y": rnorm(50), "g": ["a", "b"] * 25}
str(summary(lm("y ~ x + g", d))), str(summary(gam("y ~ s(x)", d)))
heavy = {"numba", "matplotlib", "statsmodels", "xgboost", "formulaic", "scipy.stats"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_readme_example_prints_what_the_readme_shows(tmp_path, monkeypatch, capsys):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", readme, re.S)[1], {})
    shown = re.search(r"```text\n(.*?)```", readme, re.S)[1]
    assert " ".join(shown.split()) in " ".join(capsys.readouterr().out.split())
    assert list(tmp_path.glob("*.png"))


@pytest.mark.parametrize("path", sorted((ROOT / "vignettes").glob("*.py")), ids=lambda p: p.stem)
def test_vignette_runs(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out
    assert list(tmp_path.glob("figures/*.png"))
