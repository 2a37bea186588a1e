import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import rstylemodels

ROOT = Path(__file__).parent.parent


def test_public_names_are_documented_and_hide_no_builtin():
    assert not set(dir(rstylemodels)) & set(dir(__import__("builtins")))
    assert all(getattr(rstylemodels, name).__doc__ for name in dir(rstylemodels))
    manual = " ".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in dir(rstylemodels) if f"`{name}" not in manual] == []


def test_the_porting_guide_has_every_public_name_in_its_python_column():
    guide = (ROOT / "docs" / "porting.md").read_text(encoding="utf-8")
    cells = re.findall(r"(?m)^\| .* \| (.*) \|$", guide.partition("## Every function\n")[2])
    code = " ".join(re.findall(r"`(.*?)`", " ".join(cells)))
    assert set(dir(rstylemodels)) - set(re.findall(r'(?<![\w."])\w+(?![\w=])', code)) == set()


def test_the_readme_and_the_architecture_leave_nothing_out():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [p.name for p in (ROOT / "docs").glob("*.md") if f"(docs/{p.name})" not in readme] == []
    architecture = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    layers = [module.name for module in pkgutil.iter_modules(rstylemodels.__path__)]
    assert [name for name in layers if f"`{name}`" not in architecture] == []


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


def test_opening_a_saved_model_needs_no_extra():
    script = """
import sys
import pathlib
from rstylemodels import load_model
for path in pathlib.Path(sys.argv[1]).glob("*/*.zip"):
    if "xgboost" not in path.name:
        load_model(path)
assert not {"dask", "distributed", "xgboost", "sklearn"} & set(sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script, ROOT / "tests" / "store" / "versions"], check=True
    )


def test_a_kernel_runs_where_no_cache_can_be_written():
    """Code without a file has nowhere to cache, like a read-only installation without a home."""
    script = """
from rstylemodels._runtime.jit import kernel
scope = {"__name__": "rstylemodels.nowhere"}
exec(compile("def twice(x): return 2 * x", "no/such/file.py", "exec"), scope)
print(kernel(scope["twice"])(21))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "42\n", done.stderr
    assert "NUMBA_CACHE_DIR" in done.stderr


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
