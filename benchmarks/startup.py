"""Time importing the package and a first small fit, in a new process. See docs/speed.md."""

import os
import subprocess
import sys
import tempfile

FITS = {
    "lm": "lm('Sepal.Length ~ .', d)",
    "gam": "gam('Sepal.Length ~ s(Petal.Length)', data=d)",
    "glmnet": "glmnet('Sepal.Length ~ .', d)",
    "rpart": "rpart('Species ~ .', d)",
    "randomForest": "randomForest('Species ~ .', d)",
    "svm": "svm('Species ~ .', d)",
    "gbm": "gbm('Sepal.Length ~ .', 'gaussian', d)",
}
SCRIPT = """
import time, pandas, scipy.linalg
start = time.perf_counter()
import rstylemodels
d = rstylemodels.data('iris')
rstylemodels.{}
print(time.perf_counter() - start)
"""


def seconds(fit, cache):
    command = [sys.executable, "-c", SCRIPT.format(fit)]
    settings = os.environ | {"NUMBA_CACHE_DIR": cache}
    done = subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


if __name__ == "__main__":
    print("| Model | First call ever | Later processes |\n|---|---|---|")
    for name, fit in FITS.items():
        with tempfile.TemporaryDirectory() as empty:
            first, *later = (seconds(fit, empty) for _ in range(4))
        print(f"| `{name}` | {first:.2g} | {min(later):.2g} |", flush=True)
