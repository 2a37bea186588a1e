"""`tidy` and `glance` for the models that broom has no method for."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._tidy.naming import by_term, verb


def _ranked(importance: pd.Series, terms: Any, **others: pd.Series) -> pd.DataFrame:
    """Every predictor, the most important first. One that no split uses has zero."""
    table = pd.DataFrame({"importance": importance, **others}).reindex(list(terms), fill_value=0.0)
    return by_term(table.sort_values("importance", ascending=False, kind="stable"))


@verb
def tidy_tree(x: Any) -> pd.DataFrame:
    return _ranked(x.variable_importance, x.features.names)


@verb
def tidy_bagging(x: Any) -> pd.DataFrame:
    from rstylemodels._models.bagging.measures import importance  # loads numba

    return _ranked(importance(x), x.features.names)


@verb
def tidy_forest(x: Any) -> pd.DataFrame:
    """The fall in impurity and, if it was measured, the rise in error when a predictor is shuffled."""
    table, errors, shuffled = x.importance, x.importanceSD, {}
    if errors is not None:
        shuffled = {"permutation": table.iloc[:, -2], "std_error": errors.iloc[:, -1]}
    return _ranked(table.iloc[:, -1], table.index, **shuffled)


@verb
def tidy_gbm(x: Any) -> pd.DataFrame:
    return _ranked(x.summary(plotit=False)["rel.inf"], x.var_names)


@verb
def tidy_xgboost(x: Any) -> pd.DataFrame:
    from rstylemodels._models.xgboost.model import xgb_importance

    if x.params.get("booster") == "gblinear":
        weights = x.booster.get_score(importance_type="weight")
        table = pd.DataFrame(np.reshape(list(weights.values()), (len(weights), -1)))
        return _estimates(
            table.set_axis(list(x.encoding.names)).rename(columns=dict(enumerate(x.levels)))
        )
    table = xgb_importance(x).set_index("Feature")
    return _ranked(
        table["Gain"], x.encoding.names, cover=table["Cover"], frequency=table["Frequency"]
    )


@verb
def tidy_svm(x: Any) -> pd.DataFrame:
    """A linear kernel's coefficients. Any other has one for each support vector, named by its row."""
    if x.kernel == "linear":
        return _estimates(pd.DataFrame(x.coef()))
    values = np.vstack([-x.rho.to_numpy(), x.machine.weights])
    table = _estimates(pd.DataFrame(values, ["(Intercept)", *x.index], x.rho.index))
    return table[(table["estimate"] != 0) | (table["term"] == "(Intercept)")]


def _estimates(table: pd.DataFrame) -> pd.DataFrame:
    """From a column for each class, or pair of classes, to a row for each coefficient."""
    pieces = {name: by_term(column.to_frame("estimate")) for name, column in table.items()}
    stacked = pd.concat(pieces, names=["class"])
    return stacked.reset_index("class", drop=len(pieces) == 1)


@verb
def tidy_plan(x: Any) -> pd.DataFrame:
    table = x.scoreFrame[["varName", "origName", "code", "rsq", "sig"]]
    return table.set_axis(["term", "source", "code", "r_squared", "p_value"], axis=1)


@verb
def tidy_tuning(x: Any) -> pd.DataFrame:
    if x.performances is None:
        raise ValueError("tidy() needs a tuning that kept its performances.")
    return pd.DataFrame(x.performances)


def glance_tree(x: Any) -> dict[str, Any]:
    last = x.cptable.iloc[-1]
    figures = {"method": x.method, "n_leaves": int(last["nsplit"]) + 1, "cp": last["CP"]}
    figures |= {"rel_error": last["rel error"]} | dict(last.filter(["xerror", "xstd"]))
    return figures | {"nobs": x.nobs()}


def glance_bagging(x: Any) -> dict[str, Any]:
    error = "oob_error" if x.target.method == "class" else "oob_rmse"
    return {"n_trees": len(x.trees.roots), error: x.err, "nobs": x.nobs()}


def glance_forest(x: Any) -> dict[str, Any]:
    if x.classes:
        errors = {"oob_error": x.err_rate.iloc[-1, 0]}
    else:
        errors = {"oob_rmse": np.sqrt(x.mse.iloc[-1]), "oob_r_squared": x.rsq.iloc[-1]}
    return {"n_trees": x.ntree, "mtry": x.mtry} | errors | {"nobs": x.nobs()}


def glance_gbm(x: Any) -> dict[str, Any]:
    """The errors are at the size that `predict` uses."""
    curves = {"train_error": x.train_error, "valid_error": x.valid_error, "cv_error": x.cv_error}
    known = {name: curve for name, curve in curves.items() if curve is not None and curve.count()}
    validated = bool(known.keys() - {"train_error"})
    size = x.best_size() if validated else x.n_trees
    figures = {"distribution": x.distribution, "n_trees": x.n_trees, "shrinkage": x.shrinkage}
    figures |= {"best_iteration": size} if validated else {}
    return figures | {name: curve[size] for name, curve in known.items()} | {"nobs": x.nobs()}


def glance_xgboost(x: Any) -> dict[str, Any]:
    figures = {"objective": x.params["objective"], "niter": x.niter}
    figures |= {} if x.best_iteration is None else {"best_iteration": x.best_iteration}
    if x.evaluation_log is not None:
        figures |= dict(x.evaluation_log.loc[x.best_iteration or x.niter].drop("iter"))
    return figures | {"nobs": x.nobs()}


def glance_svm(x: Any) -> dict[str, Any]:
    figures = {"type": x.type, "kernel": x.kernel}
    figures |= {} if x.type in ("nu-classification", "one-classification") else {"cost": x.cost}
    figures |= {"nu": x.nu} if x.type.startswith(("nu", "one")) else {}
    figures |= {} if x.kernel == "linear" else {"gamma": x.gamma}
    figures |= {"n_support_vectors": x.tot_nSV}
    figures |= {} if x.tot_accuracy is None else {"cv_accuracy": x.tot_accuracy / 100}
    figures |= {} if x.tot_MSE is None else {"cv_rmse": np.sqrt(x.tot_MSE)}
    return figures | {"nobs": x.nobs()}


def glance_plan(x: Any) -> dict[str, Any]:
    scores = x.scoreFrame
    return {"n_inputs": scores["origName"].nunique(), "n_terms": len(scores), "nobs": x.row_count}


def glance_tuning(x: Any) -> dict[str, Any]:
    best = {name: column.iloc[0] for name, column in x.best_parameters.items()}
    return best | {"error": x.best_performance}
