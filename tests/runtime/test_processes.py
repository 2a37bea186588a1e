"""Forks, and the cache of compiled code. Each test runs in a process of its own."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import rstylemodels as r

PACKAGE = Path(r.__file__).parent
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")
PRELUDE = """
import multiprocessing, threading
import rstylemodels as r

def in_a_fork(function):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function).get(timeout=60)
"""


def run(code, folder=PACKAGE.parent):
    command = [sys.executable, "-B", "-c", PRELUDE + textwrap.dedent(code)]
    env = os.environ | {"NUMBA_CACHE_DIR": ""}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


@linux
def test_a_forked_worker_has_a_stream_of_its_own():
    printed = run("""
        def draw():
            return r.runif(1)[0]
        def seeded():
            r.set_seed(42)
            return draw()
        r.set_seed(1)
        print(in_a_fork(draw), in_a_fork(draw), draw(), in_a_fork(seeded))
    """).stdout
    first, second, parent, seeded = map(float, printed.split())
    assert len({first, second, parent}) == 3
    assert [parent, seeded] == pytest.approx([0.2655087, 0.9148060], abs=1e-7)


@linux
def test_a_worker_is_free_of_what_other_threads_held_at_the_fork():
    printed = run("""
        from threadpoolctl import threadpool_info, threadpool_limits
        from rstylemodels._r.stream import current_stream
        from rstylemodels._runtime.threads import parallel_map, serial_blas

        def hold():
            with serial_blas(), current_stream().lent({}):
                holding.set()
                threading.Event().wait()
        def work():
            total = sum(parallel_map(abs, [1, -2, 3], unit="items"))
            return len(r.runif(2)), total, {pool["num_threads"] for pool in threadpool_info()}

        threadpool_limits(2)
        holding = threading.Event()
        threading.Thread(target=hold, daemon=True).start()
        holding.wait()
        print(*in_a_fork(work))
    """).stdout
    assert printed == "2 6 {2}\n"


@pytest.fixture
def installation(tmp_path):
    """The package with a kernel, whose subroutine and its constant are each in another file."""
    package = tmp_path / "rstylemodels"
    shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "_constant.py").write_text("FACTOR = 2\n")
    (package / "_inner.py").write_text(
        "from rstylemodels._runtime.jit import subroutine\n"
        "from rstylemodels._constant import FACTOR\n"
        "@subroutine\ndef scaled(x): return FACTOR * x + 0\n"
    )
    (package / "_outer.py").write_text(
        "from rstylemodels._runtime.jit import kernel\n"
        "from rstylemodels._inner import scaled\n"
        "@kernel\ndef answer(x): return scaled(x)\n"
    )
    return package


ANSWER = "from rstylemodels._outer import answer; print(answer(10), answer(0.5))"


def test_code_is_compiled_again_only_when_what_it_reaches_changes(installation):
    def after_editing(name, old, new):
        path = installation / name
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        done = run(ANSWER, installation.parent)
        return done.stdout.strip(), "compiling" in done.stderr

    run(ANSWER, installation.parent)
    assert after_editing("_r/numbers.py", "Numbers", "Figures") == ("20 1.0", False)
    assert after_editing("_inner.py", "+ 0", "+ 1") == ("21 2.0", True)
    assert after_editing("_constant.py", "2", "4") == ("41 3.0", True)


@linux
def test_a_full_disk_costs_only_time(installation):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    assert run(limit + ANSWER, installation.parent).stdout == "20 1.0\n"


def test_a_cache_that_was_cut_short_costs_only_time(installation):
    run(ANSWER, installation.parent)
    (index,) = installation.rglob("*.nbi")
    index.write_bytes(b"")
    done = run(ANSWER, installation.parent)
    assert done.stdout == "20 1.0\n"
    assert "NUMBA_CACHE_DIR" in done.stderr
