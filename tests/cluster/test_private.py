"""A private Ray, started by programs of their own."""

import os
import signal
import subprocess
import sys
import time

import pytest
import tomli_w

from dynvcg_actors import private
from helpers import two_bidders

pytestmark = pytest.mark.slow

THREADS = """
import threading, psutil, ray, dynvcg
from concurrent.futures import ThreadPoolExecutor
from dynvcg_actors.session import connect

def run(seed, backend="ray"):
    return dynvcg.run("market.toml", seed=seed, backend=backend, bidders_per_actor=2).summary

def sweep(backend="ray"):
    return dynvcg.sweep("market.toml", {"rounds": [1500]}, replicates=1, backend=backend).summary

def start_ray():
    with connect():
        started.set()
        shared.wait()

started, shared = threading.Event(), threading.Event()
starter = threading.Thread(target=start_ray)
starter.start()
started.wait()
with connect(), ThreadPoolExecutor() as threads:
    shared.set()
    starter.join()
    results = [threads.submit(run, 1), threads.submit(run, 2), threads.submit(sweep)]
assert [r.result() for r in results] == [run(1, "local"), run(2, "local"), sweep("local")]
assert not ray.is_initialized()
assert not psutil.Process().children()
"""


@pytest.fixture
def python(tmp_path):
    """Starts Python code in a folder with a scenario, and with a home that can't hold files."""
    (tmp_path / "market.toml").write_text(tomli_w.dumps(two_bidders()))
    (tmp_path / "home").touch()  # even root can't write in it
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    env["HOME"] = str(tmp_path / "home")

    def start(code, *arguments):
        command = [sys.executable, "-c", code, *arguments]
        return subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True)

    return start


def test_threads_share_a_ray_that_outlives_the_thread_that_started_it(python):
    program = python(THREADS)
    errors = program.communicate(timeout=300)[1]
    assert program.returncode == 0, errors


def test_sigterm_stops_a_command_as_ctrl_c_does(python, tmp_path):
    command = "run market.toml --rounds 1e10 --checkpoint-every 0 --bidders-per-actor 2 --out out"
    program = python("from dynvcg.cli.main import main; main()", *command.split())
    while program.poll() is None and len(list(tmp_path.glob("out/**/checkpoints/0*"))) < 2:
        time.sleep(0.05)
    program.send_signal(signal.SIGTERM)
    [line] = program.communicate(timeout=120)[1].splitlines()
    assert f"dynvcg resume {tmp_path}/out" in line
    assert program.returncode == 143


def test_a_programs_own_sigterm_handler_is_kept(python):
    program = python(
        "import signal, sys\n"
        "from dynvcg_actors.session import connect\n"
        "calls = []\n"
        "signal.signal(signal.SIGTERM, lambda *_: calls.append(1))\n"
        "with connect():\n"
        "    signal.raise_signal(signal.SIGTERM)\n"
        "signal.raise_signal(signal.SIGTERM)\n"
        "print(len(calls), file=sys.stderr)"
    )
    assert program.communicate(timeout=120)[1] == "2\n"


@pytest.mark.parametrize(
    ("affinity", "quota", "gibibytes", "usable"),
    [(1, 8, 64, 1), (8, 3, 64, 3), (8, 0, 64, 1), (8, 8, 2, 4), (8, 8, 0, 1)],
)
def test_the_tightest_limit_decides_the_cpus(affinity, quota, gibibytes, usable, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(affinity), raising=False)
    monkeypatch.setattr(private, "get_num_cpus", lambda **_: quota)
    monkeypatch.setattr(private, "get_system_memory", lambda: gibibytes << 30)
    assert private.usable_cpus() == usable


def test_code_is_compiled_where_numba_can_write_no_cache(python, tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "double.py").write_text(
        "from dynvcg.jit import compiled\n@compiled\ndef double(x):\n    return 2 * x\n"
    )
    program = python("from double import double; raise SystemExit(double(21))")
    assert program.communicate(timeout=120)[1] == ""
    assert program.returncode == 42
