"""xgboost on a Dask frame: our formula makes each partition's matrix, and ``xgboost.dask`` trains."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import dask
import dask.array as da
import distributed
import numpy as np
import pandas as pd

from rstylemodels._base.errors import collecting_warnings, number
from rstylemodels._distributed.partitions import Sealed, shared
from rstylemodels._distributed.survey import Framer, Survey, on_a_sample, survey
from rstylemodels._formula.terms import read_terms
from rstylemodels._models.xgboost.binning import SAMPLE_SIZE
from rstylemodels._models.xgboost.library import library
from rstylemodels._models.xgboost.matrix import (
    DMatrix,
    frame_options,
    from_frame,
    require_distinct_integers,
)
from rstylemodels._models.xgboost.model import XGBoost
from rstylemodels._models.xgboost.parameters import metrics_of
from rstylemodels._models.xgboost.partition_areas import AREAS, pooled_areas
from rstylemodels._models.xgboost.training import (
    Monitor,
    Problem,
    complete_parameters,
    is_maximised,
    run,
)
from rstylemodels._models.xgboost.units import Units, learn_units
from rstylemodels._r.stream import current_stream


def train(
    formula: str,
    data: Any,
    selection: Mapping[str, Any],
    given: Mapping[str, Any],
    eval_set: Any,
    monitored: bool,
    monitor: Monitor,
) -> XGBoost:
    if isinstance(eval_set, pd.Index):
        raise TypeError("with a Dask frame, eval_set must be a share of the rows.")
    if given.get("booster") == "gblinear":
        raise ValueError("booster='gblinear' can't train on a Dask frame. lm and glm can.")
    share = 0.0 if eval_set is None else number("eval_set", eval_set, 0, 1, strict=True)
    client = _client()
    found = survey(read_terms(formula, data.columns), data, **frame_options(selection))
    extremes = from_frame(found.frame, found.sample)
    seed = int(current_stream().integers(2**31, 1)[0]) if share else 0
    sampled = min(4 * SAMPLE_SIZE / found.counts.sum(), 1)
    reader = _PartitionReader(found.framer, _trial_fit(given, extremes), share, seed, sampled)
    with library():
        parts, shapes, problem = _partitions(client, found, reader, extremes)
        remote = problem.units.parameters(problem.params)
        remote["nthread"] = given.get("nthread", 0)  # 0 is each worker's own count
        matrices = _matrices(client, parts, shapes, bool(share), extremes, remote)
        evals = [(m, name) for name, m in matrices.items() if monitored or name == "eval"]
        booster = _boost(client, remote, matrices["train"], evals, monitor, problem.units)
        booster.set_param({"nthread": 0, "objective": problem.params["objective"]})
    model = XGBoost.trained(booster, problem, extremes, monitor)
    row_count = sum(own["train"]["label"][0] for own in shapes if "train" in own)
    return replace(model, blueprint=found.frame.blueprint, row_count=row_count)


def _client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError(
            "xgboost on a Dask frame needs a cluster. Start one with dask.distributed.Client()."
        ) from None


def _trial_fit(given: Mapping[str, Any], extremes: DMatrix) -> Problem:
    """Boost once on every level and extreme, since a worker that fails alone leaves the rest waiting."""
    with on_a_sample():
        require_distinct_integers(extremes)
        rows = extremes.with_positive_weight()
        problem = Problem(*complete_parameters(given, rows), Units())
        # The units are not known yet, and until then the extremes may overflow.
        arrays = problem.arrays(rows)
        arrays["data"] = np.clip(arrays["data"], -1e38, 1e38)
        matrix = rows.encoding.for_library(**arrays)
        run(problem, [(matrix, {})], Monitor(1))
    return problem


@dataclass(frozen=True, eq=False)
class _PartitionReader:
    """Turns a partition into the library's arrays for training and evaluation, and a 64-bit sample."""

    framer: Framer
    problem: Problem
    share: float
    seed: int
    sampled: float  # the share of the rows in the sample

    def __call__(self, data: pd.DataFrame, place: int) -> dict[str, dict[str, Any]]:
        if not len(data) or not (frame := self.framer(data)).prior_weights.any():
            return {}
        arrays = self.problem.arrays(from_frame(frame, data))
        arrays = {key: values for key, values in arrays.items() if values is not None}
        held, drawn = np.random.default_rng([self.seed, place]).random((2, len(arrays["label"])))
        with np.errstate(over="ignore"):
            parts = {
                name: {key: values[rows].astype(np.float32) for key, values in arrays.items()}
                for name, rows in {"train": held >= self.share, "eval": held < self.share}.items()
                if rows.any()
            }
        return parts | {"sample": {key: v[drawn < self.sampled] for key, v in arrays.items()}}


def _read_partition(reader: Sealed, data: pd.DataFrame, place: int) -> Any:
    # The survey has warned of these rows already. The worker loads the library as we would.
    with collecting_warnings(), library():
        return reader.value(data, place)


def _outline(part: Mapping[str, Mapping[str, Any]]) -> tuple[dict[str, Any], Any]:
    """The shapes of a partition's arrays, and its sample."""
    shapes = {name: {key: v.shape for key, v in arrays.items()} for name, arrays in part.items()}
    return shapes, part.get("sample")


def _persisted(client: Any, found: Survey, reader: _PartitionReader) -> tuple[Any, Any, Any]:
    work = shared(reader)
    parts = client.persist(
        [dask.delayed(_read_partition)(work, p, i) for i, p in enumerate(found.partitions.parts)]
    )
    outlines = client.compute(list(map(dask.delayed(_outline), parts)), sync=True)
    shapes, samples = zip(*outlines, strict=True)
    return parts, shapes, list(filter(None, samples))


def _partitions(
    client: Any, found: Survey, reader: _PartitionReader, extremes: DMatrix
) -> tuple[Any, Any, Problem]:
    """The arrays on the workers, and their shapes. Only data in awkward units is read a second time."""
    parts, shapes, samples = _persisted(client, found, reader)
    problem = reader.problem
    if reader.sampled < 1:
        samples.append(problem.arrays(extremes))  # a sample can miss the extremes
    sample = {key: np.concatenate([own[key] for own in samples]) for key in samples[0]}
    units = learn_units(
        sample.pop("data"),
        {"weight": None, "base_margin": None} | sample,
        problem.params,
        extremes.encoding.names,
        extremes.label_name,
        int(found.counts.sum()),
    )
    if units.bins or units.weight != 1 or units.scale is not None:
        problem = replace(problem, units=units)
        del parts  # so that the workers never hold both
        parts, shapes, _ = _persisted(client, found, replace(reader, problem=problem, sampled=0))
    return parts, shapes, problem


def _matrices(
    client: Any,
    parts: Any,
    shapes: Any,
    has_eval: bool,
    extremes: DMatrix,
    params: Mapping[str, Any],
) -> dict[str, Any]:
    """The library's matrices, which stay on the workers."""
    import xgboost.dask  # only now, once `library` has loaded it

    options = {"feature_types": extremes.encoding.feature_types, "enable_categorical": True}
    # Histograms need only each value's bin, which takes a fraction of the memory.
    is_binned = "updater" not in params and params.get("tree_method", "hist") in ("hist", "auto")
    options |= {"max_bin": params.get("max_bin")} if is_binned else {}
    kind = xgboost.dask.DaskQuantileDMatrix if is_binned else xgboost.dask.DaskDMatrix
    matrices = {"train": kind(client, **_arrays(parts, shapes, "train"), **options)}
    if has_eval:
        options |= {"ref": matrices["train"]} if is_binned else {}
        matrices["eval"] = kind(client, **_arrays(parts, shapes, "eval"), **options)
    return matrices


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
    units: Units,
) -> Any:
    metrics = metrics_of(params)
    areas = [metric for metric in metrics if metric in AREAS]
    with library() as xgb:
        stopping = []
        if monitor.patience is not None:
            watched = metrics[-1] if areas else None  # the library logs our metrics last
            maximize = is_maximised(watched, monitor.maximize) if watched else monitor.maximize
            stopping.append(
                xgb.callback.EarlyStopping(
                    rounds=int(monitor.patience), metric_name=watched, maximize=maximize
                )
            )
        # The library's tracker would listen on the network, though the cluster itself doesn't.
        is_local = urlsplit(client.scheduler.address).hostname in ("127.0.0.1", "localhost")
        is_local |= client.scheduler.address.startswith("inproc:")
        result = xgb.dask.train(
            client,
            _without_areas(params) if areas else dict(params),
            training,
            monitor.rounds,
            evals=evals,
            verbose_eval=False,
            callbacks=stopping,
            custom_metric=partial(pooled_areas, areas) if areas else None,
            coll_cfg=xgb.collective.Config(tracker_host_ip="127.0.0.1" if is_local else None),
        )
    order = {metric: k for k, metric in enumerate(metrics)}
    history = {
        (name, metric): own[metric]
        for name, own in result["history"].items()
        for metric in sorted(own, key=lambda metric: order.get(metric, 0))
    }
    for scores in zip(*history.values(), strict=True):
        monitor.stops_after([dict(zip(history, scores, strict=True))], units)
    return result["booster"]


def _without_areas(params: Mapping[str, Any]) -> dict[str, Any]:
    """The areas need each class's probability, which "multi:softmax" fits but doesn't give."""
    return {
        **params,
        "objective": params["objective"].replace("softmax", "softprob"),
        "eval_metric": [metric for metric in metrics_of(params) if metric not in AREAS],
        "disable_default_eval_metric": True,
    }
