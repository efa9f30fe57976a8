"""Real processes, really killed. scripts/faults.py does the same at random moments."""

import resource
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

import dynvcg
from dynvcg.engine import recovery
from dynvcg.errors import RoleLostError
from helpers import command, two_bidders

pytestmark = pytest.mark.slow


@pytest.fixture
def under_way(faults):
    """Waits for a folder's first checkpoint after round 0."""
    return lambda out: faults.wait_until(
        lambda: len(list(out.glob("checkpoints/0*"))) > 1, "a checkpoint is taken"
    )


@pytest.mark.parametrize("role", ["seller", "market", "bidder"])
def test_a_run_recovers_from_the_death_of(role, trial, under_way, ray_session):
    assert trial.kill_role(role, under_way, bidders_per_actor=2 if role == "bidder" else 3)


def test_recoveries_are_bounded(ray_session, tmp_path, monkeypatch):
    (tmp_path / "fatal.py").write_text(
        "import os, dynvcg\n"
        "class Fatal(dynvcg.Strategy):\n"
        "    def bid(self, outcome):\n"
        "        os._exit(1)\n"
    )
    monkeypatch.setattr(recovery, "RETRIES", 1)
    scenario = two_bidders({"strategy": f"{tmp_path}/fatal.py:Fatal"})
    with pytest.raises(RoleLostError, match=r"bidder 'steel' .* Gave up after 1 recoveries"):
        dynvcg.run(scenario, bidders_per_actor=2, out=tmp_path / "out")
    assert list(tmp_path.glob("out/checkpoints/*"))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
@pytest.mark.parametrize("when", ["starting", "playing"])
def test_a_stopped_driver_leaves_nothing_and_is_resumed(how, when, trial, faults, under_way):
    def ray_folders():
        words = []
        for process in faults.session_of(driver):
            words += process.as_dict(["cmdline"])["cmdline"] or []
        return [Path(word.partition("=")[2]) for word in words if word.startswith("--temp_dir=")]

    driver, out = trial.start_driver("--bidders-per-actor", "3")
    try:
        faults.wait_until(ray_folders, "Ray's node starts")
        [folder] = ray_folders()
        if when == "playing":
            under_way(out)
        started = psutil.Process(driver.pid).children(recursive=True)
    finally:
        trial.stop_driver(driver, how)
    assert len(started) > 2
    assert not folder.exists()
    if how == signal.SIGINT:
        assert driver.returncode == 130
        assert out.with_suffix(".log").read_text().strip() == (
            f"Stopped. To go on: dynvcg resume {out}"
        )
    result = dynvcg.resume(out, backend="local")
    assert (result.timings["from_round"] > 0) == (when == "playing")
    trial.check(out)


def test_two_writers(trial):
    driver, out = trial.start_driver("--backend", "local")
    driver.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(dynvcg.InputError, match="being written by another process"):
            dynvcg.resume(out)
        with pytest.raises(dynvcg.InputError, match="being written by another process"):
            dynvcg.run(trial.scenario, backend="local", out=out, overwrite=True)
    finally:
        driver.send_signal(signal.SIGCONT)
    assert driver.wait(120) == 0
    trial.check(out)


def test_a_full_disk(trial, tmp_path):
    out, trace = tmp_path / "out", f"{trial.trace.start}:{trial.trace.stop}"
    done = subprocess.run(
        command("run", trial.scenario, "--backend", "local", "--trace", trace, "--out", out),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert f"dynvcg resume {out}" in done.stderr
    assert "can't be written" in done.stderr
    assert "Traceback" not in done.stderr
    dynvcg.resume(out)
    trial.check(out)
