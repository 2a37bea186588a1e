"""Draw the ratios of the table in docs/speed.md, as docs/speed.png."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).resolve().parent.parent / "docs"


def read_groups():
    """For each heading over a table, our seconds and the ratio in each row with a target."""
    groups, title = {}, ""
    for line in (DOCS / "speed.md").read_text(encoding="utf-8").splitlines():
        title = line[4:] if line.startswith("### ") else title
        if found := re.match(r"\|.*?\| ([\d.e-]+) \(.*?\|.*?\| ([\d.e+]+)× \| [\d.]+× \|", line):
            groups.setdefault(title, []).append(tuple(map(float, found.groups())))
    return groups


if __name__ == "__main__":
    groups, rng = read_groups(), np.random.default_rng(0)
    figure, ax = plt.subplots(figsize=(7.5, 1.2 + 0.42 * len(groups)), layout="constrained")
    for place, rows in enumerate(groups.values()):
        seconds, ratios = np.transpose(rows)
        heights = place + rng.uniform(-0.2, 0.2, len(rows))
        is_brief = seconds * ratios < 0.1
        ax.scatter(ratios[~is_brief], heights[~is_brief], 22, "#1f6fb2")
        ax.scatter(ratios[is_brief], heights[is_brief], 22, "none", edgecolors="#1f6fb2")
    ax.axvline(1, color="0.3", linewidth=0.8)
    ax.axvline(2, color="0.3", linewidth=0.8, linestyle="--")
    ax.set_xscale("log")
    ax.set_xticks([0.1, 1, 2, 10, 100, 1000], ["0.1×", "1×", "2×", "10×", "100×", "1000×"])
    ax.set_yticks(range(len(groups)), list(groups))
    ax.invert_yaxis()
    ax.set_xlabel("The fastest peer's time over ours.\nOpen circles: the peer takes under 0.1 s.")
    figure.savefig(DOCS / "speed.png", dpi=90)
