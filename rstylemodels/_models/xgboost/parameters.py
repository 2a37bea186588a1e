"""The library's parameters: their spellings, their types, and those that name predictors."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from rstylemodels._base.errors import counted, did_you_mean, require_known, whole_number
from rstylemodels._base.tables import as_series
from rstylemodels._formula.labels import by_label
from rstylemodels._models.xgboost.matrix import Encoding
from rstylemodels._r.stream import current_stream

_ALIASES = {
    "eta": "learning_rate",
    "gamma": "min_split_loss",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "nthreads": "nthread",
    "metrics": "eval_metric",
}
_WHOLE = """num_class seed nthread verbosity max_depth max_leaves max_bin num_parallel_tree
max_cached_hist_node max_cat_to_onehot max_cat_threshold top_k""".split()
_OTHERS = """objective eval_metric base_score seed_per_iteration device booster learning_rate
min_split_loss min_child_weight max_delta_step subsample sampling_method colsample_bytree
colsample_bylevel colsample_bynode reg_lambda reg_alpha tree_method scale_pos_weight updater
grow_policy monotone_constraints interaction_constraints sample_type normalize_type rate_drop
one_drop skip_drop feature_selector tweedie_variance_power huber_slope quantile_alpha
disable_default_eval_metric use_rmm""".split()
_NAMES = [*_WHOLE, *_OTHERS]


def parameters(params: Mapping[str, Any] | None, explicit: Mapping[str, Any]) -> dict[str, Any]:
    """One spelling for each parameter. An explicit argument overrides `params`."""
    if params is not None and not isinstance(params, Mapping):
        raise TypeError("params must be a dict.")
    found = {}
    for name, value in [*(params or {}).items(), *explicit.items()]:
        plain = name.replace(".", "_").rstrip("_")
        if (usual := _ALIASES.get(plain, plain)) not in _NAMES:
            hint = did_you_mean(
                name, [*_NAMES, *_ALIASES, "nrounds", "subset", "early_stopping_rounds"]
            )
            raise TypeError(f"xgboost does not support the parameter {name!r}.{hint}")
        if usual in _WHOLE and not isinstance(value, int | str | None):
            value = whole_number(name, value, -(2**63))
        if value is not None:
            found[usual] = value
    found.pop("use_rmm", None)  # it only chooses an allocator
    if int(found.get("nthread", 1)) <= 0:  # the library's way to ask for every core
        del found["nthread"]
    if found.get("objective") == "reg:linear":
        found["objective"] = "reg:squarederror"
    if "seed" not in found and any("sample" in name or "drop" in name for name in found):
        found["seed"] = int(current_stream().integers(2**31, 1)[0])
    return found


def metrics_of(params: Mapping[str, Any]) -> list[str]:
    given = params.get("eval_metric", [])
    return [given] if isinstance(given, str) else list(given)


def counted_from_zero(groups: Any) -> Any:
    """R's ``xgboost()`` counts the columns of its interaction constraints from 1; the library, from 0."""
    if isinstance(groups, str | None):
        return groups
    return [
        [
            item if isinstance(item, str) else whole_number("interaction_constraints", item, 1) - 1
            for item in group
        ]
        for group in _groups(groups)
    ]


def constraints(params: Mapping[str, Any], encoding: Encoding) -> dict[str, Any]:
    """The constraints among `params`, by the positions of their predictors. Text is the library's own."""
    readers = {"monotone_constraints": _signs, "interaction_constraints": _interactions}
    given = {name: params[name] for name in readers if name in params}
    if given and params.get("booster") == "gblinear":
        raise ValueError(f"{next(iter(given))} needs trees, but the booster is 'gblinear'.")
    return {
        name: value if isinstance(value, str) else readers[name](value, encoding)
        for name, value in given.items()
    }


def _plain(name: Any) -> Any:
    return name.strip("`") if isinstance(name, str) else name


def _signs(given: Any, encoding: Encoding) -> tuple[int, ...]:
    argument = "monotone_constraints"
    names = list(map(_plain, encoding.names))
    if isinstance(given, pd.Series) and given.index.inferred_type == "string":
        given = given.rename(_plain)
    elif isinstance(given, Mapping):
        given = {_plain(name): sign for name, sign in given.items()}
    listed = by_label(argument, given, names, "predictor", default=0)
    values = as_series(listed, argument) if isinstance(listed, Collection) else [listed]
    signs = tuple(whole_number(argument, sign, -1, 1) for sign in values)
    if len(signs) != len(names):
        raise ValueError(
            f"{argument} has {counted(len(signs), 'value')} for "
            f"{counted(len(names), 'predictor')}. Give one for each, or a dict by name."
        )
    for name, sign, kind in zip(names, signs, encoding.feature_types or (), strict=False):
        if sign and kind == "c":
            raise ValueError(f"{argument} can't apply to {name}, whose levels have no order.")
    return signs


def _groups(given: Any) -> list[list[Any]]:
    groups = given.values() if isinstance(given, Mapping) else given
    if not isinstance(groups, Collection) or not all(map(pd.api.types.is_list_like, groups)):
        raise TypeError(
            "interaction_constraints must be a list of groups of predictors: [['a', 'b'], ['c']]."
        )
    return [list(group) for group in groups]


def _interactions(given: Any, encoding: Encoding) -> str:
    argument = "interaction_constraints"
    positions = {_plain(name): j for j, name in enumerate(encoding.names)}

    def position(item: Any) -> int:
        if isinstance(item, str):
            require_known(argument, [_plain(item)], positions, "predictor")
            return positions[_plain(item)]
        if (j := whole_number(argument, item)) >= len(positions):
            raise ValueError(f"{argument} counts past the {counted(len(positions), 'predictor')}.")
        return j

    return json.dumps([list(map(position, group)) for group in _groups(given)])
