"""What a checkpoint holds, and which ones are refused. All in this process."""

import errno
import hashlib
import os
import pickle
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

import dynvcg
from dynvcg.cli.main import app
from dynvcg.engine import checkpoints, recovery
from dynvcg.results.folder import Folder
from helpers import run_local, two_bidders

pytestmark = pytest.mark.usefixtures("quick_folders")
STRATEGY = """\
import os, time

from dynvcg import Bid, Strategy


class Mine(Strategy):
    mood = 1.0

    def bid_many(self, outcomes):
        time.sleep(0.011 * ("SLOW" in os.environ))  # longer than the shortest slice of a run
        draws = self.rng.random((len(outcomes), 2))
        return Bid(outcomes.value * self.mood * draws[:, 0], (draws[:, 1] * 200).astype(int))

    def end_episode(self, episode):
        self.mood *= 1 - 0.1 * abs(episode.utility)

    def share(self):
        return self.mood * self.rng.uniform(0.8, 1)

    def hear(self, notes):
        self.mood = (self.mood + sum(notes.values())) / 2
"""
OPTIONS = {"window": 130, "checkpoint_every": 0, "trace": range(300, 1500)}


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/mine.py").write_text(STRATEGY)
    ally = {"strategy": f"{tmp_path}/code/mine.py:Mine", "coalition": "ring"}
    return two_bidders(ally, {**ally, "network": {"jitter": 90, "loss": 0.1}})


@pytest.fixture
def interrupted(monkeypatch):
    """A context in which every frame ends in a checkpoint, and the `count`th in a Ctrl-C."""

    @contextmanager
    def after(count):
        store, rounds = checkpoints.store, []

        def counting(folder, at, content):
            store(folder, at, content)
            rounds.append(at)
            if len(rounds) == count:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setenv("SLOW", "1")
            patch.setattr(recovery, "_SAVING_SHARE", 1e9)
            patch.setattr(checkpoints, "store", counting)
            try:
                yield rounds
            except KeyboardInterrupt:
                assert len(rounds) == count

    return after


@pytest.fixture
def unfinished(scenario, interrupted, tmp_path):
    with interrupted(7):
        run_local(scenario, out=tmp_path / "out", **OPTIONS)
    assert not (tmp_path / "out/summary.json").exists()
    return tmp_path / "out"


@pytest.fixture
def expected(scenario, faults, tmp_path):
    return faults.files(run_local(scenario, out=tmp_path / "whole", trace=OPTIONS["trace"]).folder)


def stored(folder):
    return sorted(folder.glob("checkpoints/0*"))


def test_a_run_that_is_stopped_at_every_frame(scenario, interrupted, expected, faults, tmp_path):
    out, stops = tmp_path / "out", []
    with interrupted(1):
        run_local(scenario, out=out, **OPTIONS)
    while not (out / "summary.json").exists():
        with interrupted(1) as rounds:
            dynvcg.resume(out)
        stops += rounds
    assert faults.files(out) == expected
    result = dynvcg.load_result(out)
    ends = set(result.episodes["rounds"].cumsum())
    assert len(ends & set(stops)) > 3  # where notes wait to be heard
    assert len([stop for stop in stops if stop not in ends and stop in OPTIONS["trace"]]) > 3
    assert result.bidders["late"].sum() > 100


@pytest.mark.parametrize("damaged", [1, 2])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:500] + b"oops" + data[504:]],
    ids=["empty", "cut", "altered"],
)
def test_damage_falls_back(damage, damaged, unfinished, expected, faults, caplog):
    paths = stored(unfinished)
    assert len(paths) == 3
    for path in paths[-damaged:]:
        path.write_bytes(damage(path.read_bytes()))
    assert dynvcg.resume(unfinished).timings["from_round"] == int(paths[-damaged - 1].name)
    assert faults.files(unfinished) == expected
    assert f"{paths[-1]} is damaged" in caplog.text


def test_no_checkpoint_is_left(unfinished):
    for path in stored(unfinished):
        path.write_bytes(b"")
    with pytest.raises(dynvcg.InputError, match=r"start again from .*scenario\.toml"):
        dynvcg.resume(unfinished)


@pytest.mark.parametrize("name", ["dynvcg", "Python", "numpy"])
def test_another_version_is_refused(name, unfinished, faults, monkeypatch):
    before, newer = faults.files(unfinished), {**checkpoints.versions(), name: "99.0"}
    monkeypatch.setattr(checkpoints, "versions", lambda: newer)
    with pytest.raises(dynvcg.InputError, match=rf"written with {name} .* this is 99\.0"):
        dynvcg.resume(unfinished)
    assert faults.files(unfinished) == before


def test_a_changed_strategy_is_refused_until_put_back(unfinished, expected, faults, tmp_path):
    (tmp_path / "code/mine.py").write_text(STRATEGY.replace("0.8", "0.7"))
    with pytest.raises(dynvcg.InputError, match=r"mine\.py has changed"):
        dynvcg.resume(unfinished)
    (tmp_path / "code/mine.py").write_text(STRATEGY)
    dynvcg.resume(unfinished)
    assert faults.files(unfinished) == expected


def test_a_changed_installed_strategy_is_refused(interrupted, tmp_path, monkeypatch):
    module = tmp_path / "site-packages/installed_strategy.py"
    module.parent.mkdir()
    module.write_text(STRATEGY)
    monkeypatch.syspath_prepend(module.parent)
    with interrupted(3):
        scenario = two_bidders({"strategy": "installed_strategy:Mine"})
        run_local(scenario, out=tmp_path / "out", **OPTIONS)
    module.write_text(STRATEGY.replace("0.8", "0.7"))
    with pytest.raises(dynvcg.InputError, match="installed module installed_strategy has changed"):
        dynvcg.resume(tmp_path / "out")


def test_a_run_resumes_away_from_its_strategy(unfinished, expected, faults, tmp_path, caplog):
    shutil.rmtree(tmp_path / "code")
    moved = unfinished.rename(tmp_path / "elsewhere")
    dynvcg.resume(moved)
    assert faults.files(moved) == expected
    assert "using the checkpoint's copy" in caplog.text


def test_the_disk_fills_at_each_write_in_turn(scenario, expected, faults, tmp_path, monkeypatch):
    replace = Path.replace
    for allowed in range(1, 99):
        left, out = iter(range(allowed)), tmp_path / f"out-{allowed}"

        def filling(partial, target, left=left):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return replace(partial, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", filling)
            try:
                run_local(scenario, out=out, trace=OPTIONS["trace"])
                break
            except dynvcg.DynvcgError as error:
                assert "No space left" in str(error)
        dynvcg.resume(out)
        assert faults.files(out) == expected
        assert not (out / "unfinished-results").exists()
    assert allowed > 8


def test_a_strategy_that_cannot_be_saved_still_finishes(scenario, interrupted, tmp_path, caplog):
    with (tmp_path / "code/mine.py").open("a") as file:
        file.write("\n    def start(self):\n        self.counter = (n for n in range(9))\n")
    with interrupted(99) as rounds:
        assert run_local(scenario, out=tmp_path / "out", **OPTIONS).summary["rounds"] == 2000
    assert rounds == [0]
    assert caplog.text.count("without further checkpoints") == 1


def test_a_swallowed_ctrl_c_still_stops_the_run(scenario, tmp_path):
    with (tmp_path / "code/mine.py").open("a") as file:
        file.write(
            "\n    def start(self):\n"
            "        import contextlib, signal\n"
            "        with contextlib.suppress(BaseException):\n"
            "            signal.raise_signal(signal.SIGINT)\n"
        )
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            run_local(scenario)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


def test_opening_results_runs_no_stored_code(unfinished, tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    planted = (
        stored(unfinished)[0].read_bytes().partition(b"\n")[0] + b"\n" + pickle.dumps(Marker())
    )
    dynvcg.resume(unfinished)
    (unfinished / "checkpoints").mkdir()
    (unfinished / f"checkpoints/{0:015d}").write_bytes(planted + hashlib.sha256(planted).digest())
    (tmp_path / "code/mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    shutil.copytree(unfinished, tmp_path / "control")

    dynvcg.load_result(unfinished)
    app(["report", str(unfinished)], standalone_mode=False)
    dynvcg.resume(unfinished)
    assert not (tmp_path / "ran").exists()
    checkpoints.latest(Folder(tmp_path / "control"))
    assert (tmp_path / "ran").exists()
