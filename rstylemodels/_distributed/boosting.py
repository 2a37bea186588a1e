"""xgboost on a Dask frame: our formula makes each partition's matrix, and ``xgboost.dask`` trains."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import dask
import dask.array as da
import distributed
import numpy as np
import pandas as pd

from rstylemodels._base.errors import number, overhearing
from rstylemodels._base.stream import current_stream
from rstylemodels._distributed.partitions import Sealed, shared
from rstylemodels._distributed.survey import Framer, Survey, on_a_sample, survey
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.terms import read_terms
from rstylemodels._xgboost.library import library
from rstylemodels._xgboost.matrix import DMatrix, frame_options, from_frame
from rstylemodels._xgboost.model import XGBoost
from rstylemodels._xgboost.training import Monitor, Schedule, run, settled


def train(
    formula: str,
    data: Any,
    selection: Mapping[str, Any],
    given: Mapping[str, Any],
    eval_set: Any,
    monitored: bool,
    schedule: Schedule,
) -> XGBoost:
    if not hasattr(data, "columns"):
        raise TypeError("data must be a Dask DataFrame, not a Series or an array.")
    if isinstance(eval_set, pd.Index):
        raise TypeError("with a Dask frame, eval_set must be a share of the rows.")
    if given.get("booster") == "gblinear":
        raise ValueError("booster='gblinear' can't train on a Dask frame. lm and glm can.")
    share = 0.0 if eval_set is None else number("eval_set", eval_set, 0, 1, strict=True)
    client, monitor = _client(), Monitor(schedule, bool(share))
    found = survey(read_terms(formula, data.columns), data, **frame_options(selection))
    witnesses = from_frame(found.frame)
    params, levels = _rehearsed(given, witnesses)
    seed = int(current_stream().integers(2**31, 1)[0]) if share else 0
    remote = params | {"nthread": given.get("nthread", 0)}  # 0 is each worker's own count
    with library():
        cutter = _Cutter(found.framer, levels, share, seed)
        matrices, row_count = _matrices(client, found, cutter, witnesses, remote)
        evals = [(m, name) for name, m in matrices.items() if monitored or name == "eval"]
        booster = _boost(client, remote, matrices["train"], evals, monitor)
        booster.set_param("nthread", params["nthread"])
    return XGBoost(
        _without_rows(found.frame), witnesses.encoding, booster, params, levels, row_count,
        monitor.log, monitor.best,
    )  # fmt: skip


def _client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError(
            "xgboost on a Dask frame needs a cluster. Start one with dask.distributed.Client()."
        ) from None


def _rehearsed(
    given: Mapping[str, Any], witnesses: DMatrix
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Boost once on every level and extreme, since a worker that fails alone leaves the rest waiting."""
    with on_a_sample():
        params, levels = settled(given, witnesses)
        run(params, [(witnesses.for_library(levels), {})], Schedule(1, False, 1, None, None))
    return params, levels


@dataclass(frozen=True, eq=False)
class _Cutter:
    """Turns a partition into the library's arrays, for training and for evaluation."""

    framer: Framer
    levels: tuple[str, ...]
    share: float
    seed: int

    def __call__(self, data: pd.DataFrame, place: int) -> dict[str, dict[str, Any]]:
        if not len(data) or not len(frame := self.framer(data)):
            return {}
        matrix = from_frame(frame)
        held = np.random.default_rng([self.seed, place]).random(len(frame)) < self.share
        columns = {"data": matrix.x, **matrix.columns(self.levels)}
        return {
            name: {key: v[rows].astype(np.float32) for key, v in columns.items() if v is not None}
            for name, rows in {"train": ~held, "eval": held}.items()
            if rows.any()
        }


def _cut(cutter: Sealed, data: pd.DataFrame, place: int) -> Any:
    # The survey has warned of these rows already. The worker loads the library as we would.
    with overhearing(), library():
        return cutter.value(data, place)


def _shapes(part: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, tuple[int, ...]]]:
    return {name: {key: v.shape for key, v in arrays.items()} for name, arrays in part.items()}


def _matrices(
    client: Any, found: Survey, cutter: _Cutter, witnesses: DMatrix, params: Mapping[str, Any]
) -> tuple[dict[str, Any], int]:
    """The library's matrices, which stay on the workers, and the number of training rows."""
    work, module = shared(cutter), importlib.import_module("xgboost.dask")
    parts = client.persist(
        [dask.delayed(_cut)(work, p, i) for i, p in enumerate(found.partitions.parts)]
    )
    shapes = client.compute(list(map(dask.delayed(_shapes), parts)), sync=True)
    options = {"feature_types": witnesses.encoding.feature_types, "enable_categorical": True}
    # Histograms need only each value's bin, which takes a fraction of the memory.
    is_binned = "updater" not in params and params.get("tree_method", "hist") in ("hist", "auto")
    options |= {"max_bin": params.get("max_bin")} if is_binned else {}
    kind = module.DaskQuantileDMatrix if is_binned else module.DaskDMatrix
    training = _arrays(parts, shapes, "train")
    matrices = {"train": kind(client, **training, **options)}
    if cutter.share:
        options |= {"ref": matrices["train"]} if is_binned else {}
        matrices["eval"] = kind(client, **_arrays(parts, shapes, "eval"), **options)
    return matrices, len(training["label"])


def _arrays(parts: Sequence[Any], shapes: Sequence[Mapping[str, Any]], name: str) -> dict[str, Any]:
    filled = [
        (part[name], own[name]) for part, own in zip(parts, shapes, strict=True) if name in own
    ]
    if not filled:
        raise ValueError(
            f"eval_set leaves no rows for {'training' if name == 'train' else 'evaluation'}."
        )
    return {
        key: da.concatenate(
            [da.from_delayed(part[key], own[key], np.float32) for part, own in filled]
        )
        for key in filled[0][1]
    }


def _boost(
    client: Any,
    params: Mapping[str, Any],
    training: Any,
    evals: list[tuple[Any, str]],
    monitor: Monitor,
) -> Any:
    with library() as xgb:
        stopping = (
            []
            if monitor.patience is None
            else [xgb.callback.EarlyStopping(rounds=monitor.patience, maximize=monitor.maximize)]
        )
        # The library's tracker would listen on the network, though the cluster itself doesn't.
        is_local = urlsplit(client.scheduler.address).hostname in ("127.0.0.1", "localhost")
        is_local |= client.scheduler.address.startswith("inproc:")
        result = xgb.dask.train(
            client, dict(params), training, monitor.rounds, evals=evals, verbose_eval=False, callbacks=stopping,
            coll_cfg=xgb.collective.Config(tracker_host_ip="127.0.0.1" if is_local else None),
        )  # fmt: skip
    history = {
        (name, metric): scores
        for name, own in result["history"].items()
        for metric, scores in own.items()
    }
    for scores in zip(*history.values(), strict=True):
        monitor.stops_after([dict(zip(history, scores, strict=True))])
    return result["booster"]


def _without_rows(frame: ModelFrame) -> ModelFrame:
    """The witnesses are real rows, which must not be saved or taken for all the data."""
    none = np.empty(0, dtype=int)
    rows = frame.take(none)
    return replace(
        frame, index=rows.index, variables=rows.variables, offset=rows.offset,
        values={text: value[none] for text, value in frame.values.items()}, weights=None,
        chosen=rows.index, positions=None, complete=None, pads=False,
    )  # fmt: skip
