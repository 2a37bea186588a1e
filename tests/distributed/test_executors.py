import multiprocessing
import os
import pickle
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import rstylemodels as rs


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(150, 3)), columns=["a", "b", "spare"])
    data["g"] = rng.choice(["p", "q", "r"], len(data))
    return data.assign(y=data.a + data.b**2 + rng.normal(size=len(data)))


def process_pool(**options):
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), **options)


@pytest.fixture(scope="module")
def processes():
    with process_pool() as pool:
        yield pool


@pytest.fixture(params=["threads", "processes", "dask"])
def executor(request, client, processes):
    with ThreadPoolExecutor(3) as threads:
        yield {"threads": threads, "processes": processes, "dask": client.get_executor()}[
            request.param
        ]


def here_and_there(run, executor):
    """Both results, once it is seen that both runs leave the stream in one state."""
    results, draws = [], []
    for given in (None, executor):
        rs.set_seed(7)
        results.append(run(executor=given))
        draws.append(rs.runif(1)[0])
    assert draws[0] == draws[1]
    return results


def test_forests_and_bagging_are_the_same_anywhere(frame, executor):
    options = {"ntree": 24, "importance": True, "keep_inbag": True}
    here, there = here_and_there(
        lambda **e: rs.randomForest("y ~ .", frame, **options, **e), executor
    )
    assert here.predict(frame).equals(there.predict(frame)) and here.mse.equals(there.mse)
    assert rs.importance(here).equals(rs.importance(there))
    assert np.array_equal(here.inbag, there.inbag)
    here, there = here_and_there(lambda **e: rs.bagging("g ~ .", frame, nbagg=6, **e), executor)
    assert_frame_equal(here.predict(type="prob"), there.predict(type="prob"), check_exact=True)


class Pickling(Executor):
    """Runs each task at once, from a pickled copy, and keeps the pickles."""

    def __init__(self):
        self.sent = []

    def submit(self, function, *args):
        self.sent.append(pickle.dumps(function))
        future = Future()
        future.set_result(pickle.loads(self.sent[-1])(*args))
        return future


def test_no_kernel_travels_to_be_compiled_again(frame):
    executor = Pickling()
    rs.randomForest("y ~ a", frame, ntree=1, executor=executor)
    rs.bagging("y ~ a", frame, nbagg=1, executor=executor)
    assert len(executor.sent) == 2 and not any(b"numba" in sent for sent in executor.sent)


def test_many_jobs_travel_in_few_chunks(frame):
    executor, model = Pickling(), rs.lm("y ~ a", frame)
    here, there = here_and_there(lambda **e: rs.cross_validate(model, k=131, **e), executor)
    assert len(executor.sent) == 44
    assert_frame_equal(here.predictions, there.predictions, check_exact=True)


def test_workers_take_the_callers_contrasts(frame, processes):
    def names(model, rows):
        return np.full(len(rows), float("g1" in rs.coef(model)))

    control = rs.tune_control(cross=2, error_fun=lambda _, predicted: predicted.mean())
    old = rs.options(contrasts=["contr.sum", "contr.poly"])
    try:
        tuned = rs.tune(
            rs.lm, "y ~ g", frame, predict_func=names, tunecontrol=control, executor=processes
        )
    finally:
        rs.options(**old)
    assert tuned.best_performance == 1


def test_resampling_is_the_same_anywhere(frame, executor):
    line = rs.lm("y ~ . - spare", frame)  # its refits need a column that pickling drops
    forest = rs.randomForest("y ~ a + b", frame, ntree=5)
    runs = [
        lambda **e: rs.cross_validate(line, k=3, **e).predictions,
        lambda **e: rs.cross_validate(forest, k=3, repeats=2, **e).predictions,
        lambda **e: rs.learning_curve(forest, sizes=[0.5, 1], k=3, **e),
        lambda **e: rs.validation_curve(forest, formula=["y ~ a", ". ~ . + spare"], k=3, **e),
        lambda **e: rs.tune_svm("y ~ a + b", data=frame, cost=[1, 4], **e).performances,
        lambda **e: rs.tune(
            rs.randomForest, "y ~ .", data=frame, ranges={"mtry": [1, 2]}, ntree=5,
            tunecontrol=rs.tune_control(cross=3, error_fun=lambda y, p: abs(y - p).max()), **e,
        ).performances,
    ]  # fmt: skip
    for run in runs:
        assert_frame_equal(*here_and_there(run, executor), check_exact=True)


def test_warnings_and_errors_come_back(frame, executor):
    rare = frame.assign(g=["lone", *frame.g[1:]])
    with pytest.warns(rs.ModelWarning, match="1 held-out row had"):
        rs.tune(rs.lm, "y ~ g", data=rare, executor=executor)
    with pytest.warns(rs.ModelWarning, match="some fits to 2 rows or fewer failed"):
        rs.learning_curve(rs.lm("y ~ poly(a, 3)", frame), sizes=[2, 50], k=3, executor=executor)
    forest = rs.randomForest("y ~ a", frame, ntree=2)
    with pytest.warns(rs.ModelWarning, match="mtry was lowered"):
        rs.validation_curve(forest, mtry=[5], k=2, executor=executor)
    with pytest.raises(ValueError, match="with ntree at 0, ntree must be"):
        rs.validation_curve(forest, ntree=[1, 0], k=2, executor=executor)


def test_the_model_keeps_nothing_of_the_executor(frame, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        models = [
            rs.randomForest("y ~ a", frame, ntree=3, executor=pool),
            rs.bagging("y ~ a", frame, nbagg=3, executor=pool),
        ]
    for model in models:
        assert "executor" not in model.call.arguments and "executor" not in str(model).lower()
        assert b"xecutor" not in pickle.dumps(model)
        assert model.update().nobs() == len(frame)  # the pool is closed by now


def test_bad_executors_and_arguments_are_named(frame, client, processes):
    with pytest.raises(TypeError, match=r"get_executor\(\), not Client"):
        rs.bagging("y ~ a", frame, executor=client)
    lock = threading.Lock()
    model = rs.lm("y ~ f(a)", frame, env={"f": lambda x: lock and x})
    with pytest.raises(TypeError, match="can't be sent to the executor's workers.*lock"):
        rs.cross_validate(model, executor=processes)
    with ThreadPoolExecutor(2) as threads:  # which need no pickling
        assert len(rs.cross_validate(model, executor=threads).scores) == 10


def logging_identity(folder):
    """A formula function that logs each packing and unpacking of itself, and so of the data."""

    def note(event):
        with open(folder / event, "a") as log:
            print(os.getpid(), file=log)

    def unpack():
        note("unpacked")
        return lambda x: note("used") or x

    class Identity:
        def __call__(self, x):
            return x

        def __reduce__(self):
            note("packed")
            return unpack, ()

    return Identity()


def test_the_data_is_packed_once_and_unpacked_once_for_each_chunk(
    frame, client, processes, tmp_path_factory
):
    for executor in (processes, client.get_executor()):
        folder = tmp_path_factory.mktemp("log")
        tuned = rs.tune(
            rs.lm,
            "y ~ f(a)",
            frame,
            env={"f": logging_identity(folder)},
            tunecontrol=rs.tune_control(cross=70),
            executor=executor,
        )
        packed, unpacked, used = (
            (folder / event).read_text().split() for event in ("packed", "unpacked", "used")
        )
        assert len(tuned.train_ind) == 70 <= len(used) and str(os.getpid()) not in used
        assert (len(packed), len(unpacked)) == (1, 35)


def fatal_once(marker):
    """A formula function that ends the first worker to call it."""
    home = os.getpid()

    def identity(x):
        if os.getpid() != home:
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                return x
            os._exit(1)
        return x

    return identity


def test_a_lost_worker_changes_nothing(frame, client, tmp_path):
    def compare(executor, marker):
        model = rs.lm("y ~ f(a)", frame, env={"f": fatal_once(marker)})
        here, there = here_and_there(lambda **e: rs.cross_validate(model, **e), executor)
        assert marker.exists()
        assert_frame_equal(here.predictions, there.predictions, check_exact=True)

    compare(client.get_executor(), tmp_path / "dask")
    with process_pool() as pool, pytest.warns(rs.ModelWarning, match="lost a worker"):
        compare(pool, tmp_path / "pool")
    client.wait_for_workers(2, timeout=60)
