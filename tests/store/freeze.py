"""Write the fixtures of the present format to versions/, which every later version must open.

python tests/store/freeze.py              # add what is not there yet
python tests/store/freeze.py --overwrite  # only for a format that was never released
"""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
from specimens import EVERYTHING, fitted, predictions, rows, summary_of

import rstylemodels as r
from rstylemodels._store.files import VERSION

VERSIONS = Path(__file__).parent / "versions"


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def answers(model, new):
    """What a model says, as plain JSON values."""
    columns = predictions(model, pd.DataFrame(new)).items()
    return {
        "predictions": [column.tolist() for _, column in columns],
        "printed": str(model),
        "summary": str(summary_of(model)),
        "glance": str(r.glance(model).round(6).to_dict("records")),
    }


def freeze(folder):
    folder.mkdir(parents=True, exist_ok=True)
    record = {"new": rows(4, seed=2).to_dict("list"), "models": {}}
    record = read(folder / "answers.json") if (folder / "answers.json").exists() else record
    for name in EVERYTHING.keys() - record["models"].keys():
        model = fitted(name, rows(41, seed=1))
        r.save_model(model, folder / f"{name}.zip")
        r.save_model(model, folder / f"{name}.lean.zip", keep_data=False)
        record["models"][name] = answers(model, record["new"])
    text = json.dumps(record, indent=1, sort_keys=True, ensure_ascii=False)
    (folder / "answers.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    present = VERSIONS / str(VERSION)
    if "--overwrite" in sys.argv:
        shutil.rmtree(present, ignore_errors=True)
    freeze(present)
