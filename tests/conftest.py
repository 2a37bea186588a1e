import matplotlib
import numpy as np
import pandas as pd
import pytest
from conform import HERE
from vocabulary import load_frame

matplotlib.use("Agg")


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
