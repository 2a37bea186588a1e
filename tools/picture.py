"""Draw docs/ozone.png, by running the README's example."""

import contextlib
import re
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent

matplotlib.use("Agg")
example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    exec(example, {})
    with Image.open("ozone.png") as image:
        image.convert("RGB").quantize(64).save(ROOT / "docs" / "ozone.png", optimize=True)
