"""What the libraries cost with none of our code, beside a peer's whole work."""

from dataclasses import replace

import plots
import regression
import reporting
import validation
from harness import Code

TITLE = "The libraries alone"


def floor(module, row, name, setup, timed):
    """The task that starts with `row`, with bare library calls in our place, and its first peer."""
    task = next(task for task in module.TASKS if task.name.startswith(row))
    first = dict([next(iter(task.peers.items()))])
    return replace(task, name=name, ours=Code(setup, timed), peers=first, target=None, grows=False)


PANDAS = """d.copy(deep=False), [d[name].array for name in ('y', 'x0', 'x1', 'x2', 'g')]
names, heads, three = (pd.Index(list('abcdefgh'[:n]), object) for n in (8, 4, 3))
pd.DataFrame(np.ones((8, 8)), names, names), pd.DataFrame(np.ones((8, 4)), names, heads)
[pd.Series(np.ones(len(index)), index) for index in (names, three, d.index)]"""
SCORES = """e = y - X @ np.ones(20)
e @ e, np.abs(e).sum(), y.var()"""
FLUSH = """with open('new', 'wb') as file:
    file.write(content), file.flush(), os.fsync(file.fileno())
os.replace('new', 'm.zip')
hashlib.sha256(content), hashlib.sha256(Path('m.zip').read_bytes())"""
SAVED = f"""import hashlib, os
from pathlib import Path
from rstylemodels import randomForest, save_model
{reporting.OUR_FOREST}
save_model(m, 'm.zip')
content = Path('m.zip').read_bytes()"""
TASKS = [
    floor(
        plots, "`plot` of `lm`, 200", "matplotlib saves four empty Axes; R, all of `plot(lm)`",
        plots.PYPLOT, plots.saved("plt.subplots(2, 2)", plots.GRID),
    ),
    floor(
        regression, "`lm` and summary",
        "pandas reads five columns and labels five results; R, all of `summary(lm)`",
        "import numpy as np, pandas as pd", PANDAS,
    ),
    floor(
        validation, "`model_performance`",
        "NumPy multiplies a 200k × 20 array and scores it; scikit-learn, the same with its checks",
        "import numpy as np" + validation.PREPARE, SCORES,
    ),
    floor(
        reporting, "readRDS, 200k × 28", "zlib-ng inflates a file; R, all of `readRDS`",
        f"{reporting.WRITE_RDS}\nfrom zlib_ng import gzip_ng", "gzip_ng.open('d.rds').read()",
    ),
    floor(
        reporting, "save and load a forest",
        "Python writes, flushes, reads and hashes a forest's bytes; R saves and loads", SAVED, FLUSH,
    ),
]  # fmt: skip
