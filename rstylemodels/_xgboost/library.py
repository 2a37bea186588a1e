"""The xgboost library itself, its errors, and the names of its parameters."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from rstylemodels._base.errors import did_you_mean
from rstylemodels._base.stream import current_stream

_ALIASES = {"eta": "learning_rate", "gamma": "min_split_loss", "lambda": "reg_lambda"}
_ALIASES |= {"alpha": "reg_alpha", "nthreads": "nthread", "metrics": "eval_metric"}
_NAMES = """objective eval_metric num_class base_score seed seed_per_iteration nthread verbosity device
booster learning_rate min_split_loss max_depth min_child_weight max_delta_step subsample
sampling_method colsample_bytree colsample_bylevel colsample_bynode reg_lambda reg_alpha tree_method
scale_pos_weight updater grow_policy max_leaves max_bin num_parallel_tree monotone_constraints
interaction_constraints max_cached_hist_node max_cat_to_onehot max_cat_threshold sample_type
normalize_type rate_drop one_drop skip_drop feature_selector top_k tweedie_variance_power huber_slope
quantile_alpha disable_default_eval_metric""".split()


_FEW_CELLS = 200_000  # below this, a second thread saves nothing


def threads_for(cells: int, most: int) -> int:
    """A round has hundreds of barriers, and at each one a thread may wait for a busy core."""
    return 1 if cells < _FEW_CELLS else most


@functools.cache
def _imported() -> Any:
    """OpenMP's threads spin while they wait, which is 30 times slower when the cores are shared.

    It reads its policy as it loads, so the environment can be put back at once.
    """
    is_unset = "OMP_WAIT_POLICY" not in os.environ
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    try:
        import xgboost
    except ImportError:
        raise ImportError(
            "this needs the xgboost extra. In your clone: pip install '.[xgboost]'"
        ) from None
    finally:
        if is_unset:
            os.environ.pop("OMP_WAIT_POLICY", None)
    return xgboost


@contextmanager
def library() -> Iterator[Any]:
    """The xgboost module, with its errors turned into ours."""
    xgboost = _imported()
    try:
        yield xgboost
    except xgboost.core.XGBoostError as error:
        message = re.sub(r"^\[[\d:]+\] \S+ ", "", str(error).partition("Stack trace")[0])
        raise ValueError(f"xgboost: {' '.join(message.split())}") from None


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
        if value is not None:
            found[usual] = value
    if found.get("objective") == "reg:linear":
        found["objective"] = "reg:squarederror"
    if np.ndim(signs := found.get("monotone_constraints", 0)):
        found["monotone_constraints"] = tuple(map(int, signs))
    if "seed" not in found and any("sample" in name or "drop" in name for name in found):
        found["seed"] = int(current_stream().integers(2**31, 1)[0])
    return found
