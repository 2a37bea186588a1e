import re
import signal
import traceback
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from conform import HERE
from vocabulary import load_frame

import rstylemodels

matplotlib.use("Agg")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores Ctrl-C

PACKAGE = Path(rstylemodels.__file__).parent
EXTRAS = {"dask", "distributed", "markdown_it", "polars", "pyarrow", "sklearn", "xgboost"}


def pytest_addoption(parser):
    parser.addoption(
        "--nudge", type=int, metavar="SEED", help="move the parity cases' data by one last bit"
    )


@contextmanager
def skipping_without_extras():
    """Skip if a test imports a missing extra, or the package asks for one. A bare import there fails."""
    try:
        yield
    except (ImportError, pytest.Collector.CollectError) as raised:
        error = raised if isinstance(raised, ImportError) else raised.__cause__
        if not isinstance(error, ImportError):
            raise
        importer = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        is_tests_own = error.name in EXTRAS and not importer.is_relative_to(PACKAGE)
        if is_tests_own or re.search(r"needs the \w+ extra", str(error)):
            pytest.skip(str(error), allow_module_level=True)
        raise


class Module(pytest.Module):
    def collect(self):
        with skipping_without_extras():
            return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    with skipping_without_extras():
        return (yield)


pytest_runtest_call = pytest_runtest_setup


@pytest.fixture
def dataset():
    return lambda name: load_frame(HERE / "data" / f"{name}.json.gz")


@pytest.fixture
def d():
    """A small frame with a column of each kind, on an index that is not 0, 1, 2, ..."""
    rng = np.random.default_rng(7)
    n = 150
    x, z, g = rng.uniform(1, 5, n), rng.normal(size=n), rng.choice(["ant", "bee", "cow"], n)
    signal = np.sin(x) + z / 2 + (g == "bee")
    columns = {
        "x": x,
        "z": z,
        "g": g,
        "flag": z > 0.3,
        "w": rng.integers(1, 4, n),
        "y": signal + rng.normal(0, 0.3, n),
        "count": rng.poisson(np.exp(signal)),
        "won": rng.uniform(size=n) < 1 / (1 + np.exp(-signal)),
    }
    return pd.DataFrame(columns, index=[f"r{i}" for i in range(n)])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
