"""Format 1's records of glmnet, svm, xgboost and treatment plans."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from rstylemodels._base.schema import Omitted, Schema
from rstylemodels._store.format1 import formula
from rstylemodels._store.format1.records import Record
from rstylemodels._store.format1.trees import features


def _path_fit(old: Record) -> Schema:
    inputs, path = old["inputs"], old["path"]
    return {
        "family": old["family"],
        "levels": old["levels"],
        "nobs": old["row_count"],
        "names": inputs["names"],
        "columns": inputs["plan"] and formula.plan(inputs["plan"]),
        "sparse": inputs["sparse"],
        "path": {
            "lambda": path["lambdas"],
            "a0": path["intercepts"],
            "active": path["columns"],
            "beta": path["beta"],
            "dev_ratio": path["explained"],
            "nulldev": path["null_deviance"],
            "npasses": path["passes"],
            "converged": path["converged"],
        },
    }


def _glmnet(old: Record) -> Schema:
    return formula.model(old, "glmnet", _path_fit(old))


def _cv_glmnet(old: Record) -> Schema:
    curve = {"type_measure": old["measure"], "cvm": old["errors"], "cvsd": old["standard_errors"]}
    return formula.model(old, "cv_glmnet", _path_fit(old) | curve, {"preval": old["kept"]})


def _svm(old: Record) -> Schema:
    inputs, outcome = old["inputs"], old["outcome"]
    settings, machine = old["settings"], old["machine"]
    fit = {
        "type": settings["type"],
        "kernel": settings["kernel"]["name"],
        **{name: settings["kernel"][name] for name in ("gamma", "degree", "coef0")},
        **{n: settings[n] for n in ("cost", "nu", "epsilon", "tolerance", "class_weights")},
        "columns": inputs["plan"] and formula.plan(inputs["plan"]),
        "x_center": inputs["centres"],
        "x_scale": inputs["spreads"],
        "x_origin": inputs["origin"],
        "y_center": outcome["centre"],
        "y_scale": outcome["spread"],
        "levels": outcome["levels"],
        "labels": outcome["codes"],
        "support_vectors": machine["vectors"]["x"],
        "nSV": np.array([len(machine["rows"])]),
        "coefficients": machine["weights"],
        "intercepts": machine["intercepts"],
        "converged": machine["converged"],
        "calibration": old["calibration"],
        "fitted": old["has_fitted"],
    }
    fit |= _printed_figures(old) if isinstance(outcome["y"], Omitted) else _svm_figures(old)
    return formula.model(old, "svm", fit, {"index": machine["rows"]})


def _svm_figures(old: Record) -> Schema:
    outcome = old["outcome"]
    y = outcome["y"]
    figures: Schema = {"nobs": len(y)}
    if outcome["levels"]:
        classes = y[old["machine"]["rows"]].astype(int)
        figures["nSV"] = np.bincount(classes, minlength=len(outcome["codes"]))
    if old["held_out"] is None:
        return figures
    predicted, folds = old["held_out"]
    scores, correlation = 100.0 * (predicted == y), None
    if old["settings"]["type"].endswith("regression"):
        scores = ((predicted - y) * outcome["spread"]) ** 2
        correlation = float(np.corrcoef(predicted, y)[0, 1] ** 2)
    cross = {
        "by_fold": np.bincount(folds, scores) / np.bincount(folds),
        "total": float(scores.mean()),
        "squared_correlation": correlation,
    }
    return figures | {"cross": cross}


def _printed_figures(old: Record) -> Schema:
    """A lean file has them only in the text of its summary."""
    blocks = old.recalled["summary"]["content"]
    text = "\n".join(block["text"] for block in blocks if block.type == "block.Lines")

    def numbers(pattern: str) -> list[float]:
        found = re.findall(pattern, text, re.MULTILINE)
        words = found[-1].split() if found else []
        return [np.nan if word == "NA" else float(word) for word in words]

    figures: Schema = {"nobs": old.recalled["nobs"]}
    if old["outcome"]["levels"]:
        figures["nSV"] = np.array(numbers(r"^ \( ([\d e+]+) \)$"), int)
    if old["held_out"] is not None:
        glance = old.recalled["glance"].iloc[0]
        figures["cross"] = {
            "by_fold": np.array(numbers(r"^(?:Mean Squared Errors|Single Accuracies):\n(.*)")),
            "total": glance["cv_rmse"] ** 2 if "cv_rmse" in glance else 100 * glance["cv_accuracy"],
            "squared_correlation": next(iter(numbers(r"^Squared Corr.*:(.*)")), None),
        }
    return figures


def _xgboost(old: Record) -> Schema:
    encoding, frame = old["encoding"], old["model_frame"]
    fit = {name: old[name] for name in ("booster", "params", "levels")}
    fit |= {
        "nobs": old["row_count"],
        "best_iteration": old["best_iteration"],
        "evaluation_log": old["evaluation_log"],
        "predictors": {
            "names": encoding["names"],
            "sparse": encoding["sparse"],
            "features": encoding["features"] and features(encoding["features"]),
        },
    }
    if frame is None and encoding["blueprint"]:
        no_rows = Record(blueprint=encoding["blueprint"], values={})
        fit["x_formula"] = formula.blueprint(no_rows)
    schema = formula.model(old, "xgboost", fit)
    if formula.has_rows(old) and not len(frame["index"]):  # it was fitted on Dask
        del schema["training"]["frame"]
    return schema


def _plan(old: Record) -> Schema:
    treatments = old["treatments"]
    return {
        "kind": "designTreatmentsZ",
        "treatments": [(t["source"], t["code"], t["name"], t["table"]) for t in treatments],
        "levels": {t["source"]: t["coding"] and t["coding"]["levels"] for t in treatments},
        "columns": formula.values(old["schema"]),
        "plain_numbers": True,  # so times count days, whatever their zone
        "outcomename": old["outcomename"],
        "scaling": old["scaling"],
        "scores": old["scoreFrame"][["rsq", "sig"]].to_numpy(),
        "nobs": old["row_count"],
        "training": {"fingerprint": old["fingerprint"]},
    }


MODELS: dict[str, Callable[[Record], Schema]] = {
    "Glmnet": _glmnet,
    "CVGlmnet": _cv_glmnet,
    "SVM": _svm,
    "XGBoost": _xgboost,
    "TreatmentPlan": _plan,
}
