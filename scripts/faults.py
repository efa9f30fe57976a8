"""Kill each role, and the driver, with SIGKILL at random moments, and compare the results.

Every kill gets a run of its own, with lost bids, a coalition and events. There are four kinds of
run: single rounds, counts, an unlisted market and sealed bids. A run that loses a role must recover
by itself, and one that loses its driver is resumed. Each must leave the files of an uninterrupted
run, and no process. Last comes the time that checkpoints take.
"""

import argparse
import itertools
import json
import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

import dynvcg
from dynvcg_actors.session import connect

ROLES = ("seller", "market", "bidder")
PATIENCE = 180  # seconds for anything
COMMAND = """\
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job would ignore
import dynvcg.__main__
"""

STRATEGY = """\
import sys
import time

from dynvcg import Bid, Strategy


class Moody(Strategy):
    def start(self):
        self.mood = 1.0

    def bid_many(self, outcomes):
        if sys.argv[0].endswith("default_worker.py"):  # in an actor
            time.sleep(len(outcomes) * 2e-6)  # so that kills land in play, however fast the machine
        draws = self.rng.random((len(outcomes), 2))
        amounts = outcomes.value * self.mood * (1 - 0.1 * draws[:, 0])
        return Bid(amounts, delay=(draws[:, 1] * 30_000).astype(int))

    def end_episode(self, episode):
        self.mood = 0.9 * self.mood + 0.1 * (1 - abs(episode.utility))

    def share(self):
        return self.mood

    def hear(self, notes):
        self.mood = (self.mood + sum(notes.values())) / (1 + len(notes))
"""
SCENARIO = """\
rounds = {rounds}
seed = 1
{keys}

[market]
states = ["slack", "tight"]
items.permit = {units}
transitions.unsold = [[0.7, 0.3], [0.5, 0.5]]
transitions.sold = [[0.4, 0.6], [0.2, 0.8]]

[[bidders]]
name = "steel"
values.permit = [0.6, 0.5]
strategy = "{strategy}"
coalition = "ring"

[[bidders]]
name = "power"
values.permit = [0.3, 0.8]
strategy = "{strategy}"
coalition = "ring"
network = {{ jitter = {jitter}, loss = 0.05 }}

[[bidders]]
name = "entrant"
values.permit = [0.9, 0.4]
strategy = "pacer"
joins = {joins}
leaves = {leaves}
budget = {budget}

[[changes]]
at = {change}
set = {{ "bidders.steel.values.permit" = 0.2, "market.transitions.sold.0" = [0.6, 0.4] }}
"""


class Kind(NamedTuple):
    rounds: int
    keys: str = ""
    strategy: str = "moody.py:Moody"
    units: int = 1
    jitter: int = 0
    trace: range = range(0)

    def scenario(self) -> str:
        tenth = self.rounds // 10
        events = {"joins": 3 * tenth, "change": 6 * tenth, "leaves": 9 * tenth}
        return SCENARIO.format(**self._asdict(), **events, budget=self.units * tenth / 2)


KINDS = {
    "rounds": Kind(10**6, jitter=5000, trace=range(200_000, 500_000)),
    "counts": Kind(10**8, 'sampling = "counts"', "ring"),
    "unlisted": Kind(10**6, 'mechanism = "fast-vcg"\nvalue_range = [0, 50]', units=50, jitter=5000),
    "sealed": Kind(300, 'mechanism = "first-price"', "q-learner", trace=range(60, 150)),
}


def expect(holds: object, what: str) -> None:
    if not holds:
        raise AssertionError(f"expected that {what}")


def wait_until(condition: Callable[[], object], what: str, seconds: float = PATIENCE) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        expect(time.monotonic() < deadline, what)
        time.sleep(0.05)


def files(folder: Path) -> dict[Path, bytes]:
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != "timings.json")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def actors(role: str = "") -> list[psutil.Process]:
    """Of the Ray that this process started."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            title = " ".join(process.cmdline()).lower()
            if title.startswith("ray::") and f"{role}actor" in title:
                found.append(process)
    return found


def session_of(driver: subprocess.Popen[str]) -> list[psutil.Process]:
    """All that a driver has started and that still runs, orphans included."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getsid(process.pid) == driver.pid and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


class Trial:
    """A scenario in a folder, and what an uninterrupted run of it leaves."""

    def __init__(self, home: Path, kind: str = "rounds") -> None:
        home.mkdir(exist_ok=True)
        self.kind, self.scenario, self.trace = kind, home / "market.toml", KINDS[kind].trace
        self.scenario.write_text(KINDS[kind].scenario())
        (home / "moody.py").write_text(STRATEGY)
        self._folders = (home / f"run-{number}" for number in itertools.count())
        out = next(self._folders)
        dynvcg.run(self.scenario, backend="local", trace=self.trace, out=out)
        self.expected = files(out)

    def check(self, out: Path) -> None:
        got = files(out)
        wrong = [str(f) for f in got | self.expected if got.get(f) != self.expected.get(f)]
        expect(not wrong, f"{out} equals an uninterrupted run in {wrong}")

    def kill_role(self, role: str, moment: Callable[[Path], object], **options: int) -> bool:
        """Kill one actor once `moment(folder)` returns. False if the run had ended by then."""
        out, ended = next(self._folders), threading.Event()

        def strike() -> None:
            moment(out)
            wait_until(lambda: ended.is_set() or actors(role), f"a {role} starts")
            with suppress(IndexError, psutil.Error):
                random.choice(actors(role)).kill()

        killer = threading.Thread(target=strike)
        killer.start()
        try:
            result = dynvcg.run(
                self.scenario,
                backend="ray",
                trace=self.trace,
                checkpoint_every=0,
                out=out,
                **options,
            )
        finally:
            ended.set()
            killer.join()
        self.check(out)
        wait_until(lambda: not actors(), "no actor outlives its run", 30)
        return bool(result.timings["recoveries"])

    def start_driver(self, *options: str) -> tuple[subprocess.Popen[str], Path]:
        """`dynvcg run` in a session of its own, once it has something to resume from."""
        out = next(self._folders)
        command = [sys.executable, "-c", COMMAND, "run", str(self.scenario), "--out", str(out)]
        command += ["--checkpoint-every", "0", "--backend", "ray", *options]
        if self.trace:
            command += ["--trace", f"{self.trace.start}:{self.trace.stop}"]
        with out.with_suffix(".log").open("w") as log:
            driver = subprocess.Popen(
                command, stdout=log, stderr=log, text=True, start_new_session=True
            )
        wait_until((out / "scenario.toml").exists, "the driver starts")
        return driver, out

    def stop_driver(self, driver: subprocess.Popen[str], how: signal.Signals) -> None:
        """SIGINT goes to its whole group, like a terminal's Ctrl-C, and others to it alone."""
        if driver.poll() is None:
            (os.killpg if how == signal.SIGINT else os.kill)(driver.pid, how)
        try:
            driver.wait(60)
            wait_until(lambda: not session_of(driver), "no process outlives the driver", 30)
        finally:
            for process in session_of(driver):
                print("Left:", process, file=sys.stderr)
                process.kill()


def kill_drivers(trial: Trial, kills: int) -> list[tuple[Trial, Path]]:
    if not kills:
        return []
    driver, out = trial.start_driver()
    began = time.monotonic()
    expect(driver.wait() == 0, "an uninterrupted run succeeds")
    length, folders = time.monotonic() - began, []
    trial.check(out)
    while len(folders) < kills:
        driver, out = trial.start_driver()
        time.sleep(delay := random.uniform(0, length))
        trial.stop_driver(driver, signal.SIGKILL)
        if driver.returncode == -signal.SIGKILL:
            folders.append((trial, out))
            print(f"{trial.kind}: driver killed after {delay:.2f} s: no process left", flush=True)
    return folders


def kill_roles(trial: Trial, kills: int) -> None:
    length = dynvcg.run(trial.scenario, backend="ray").timings["seconds"]
    for role in itertools.islice(itertools.cycle(ROLES), kills):
        while True:
            delay = random.uniform(0, length)
            if trial.kill_role(role, lambda _, delay=delay: time.sleep(delay)):
                print(f"{trial.kind}: {role} killed after {delay:.2f} s: identical", flush=True)
                break
            length = max(delay, length / 2)  # the run had ended, so it is faster than the first


def checkpoint_share(home: Path, rounds: float) -> None:
    for every in (10, 0):
        out = home / f"share-{every}"
        spent = dynvcg.run("carbon", rounds=rounds, checkpoint_every=every, out=out).timings
        share = spent["saving"] / spent["playing"]
        print(
            f"--checkpoint-every {every}: {spent['checkpoints']} checkpoints took {share:.2%} "
            f"of {spent['playing']:.0f} s"
        )
        expect(share < 0.03, "checkpoints take under 3% of the time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--kills", type=int, default=12, help="of each kind of run; a quarter are the driver's"
    )
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--rounds", type=float, default=1e9, help="for the checkpoints' share, or 0"
    )
    options = parser.parse_args()
    random.seed(options.seed)
    logging.getLogger("dynvcg").addHandler(logging.StreamHandler(sys.stdout))
    with tempfile.TemporaryDirectory() as scratch:
        trials = [Trial(Path(scratch, kind), kind) for kind in options.kinds]
        orphans = [each for trial in trials for each in kill_drivers(trial, options.kills // 4)]
        with connect():  # the rest share one Ray
            for (trial, out), backend in zip(orphans, itertools.cycle(("ray", "local"))):
                dynvcg.resume(out, backend=backend)
                trial.check(out)
                start = json.loads((out / "timings.json").read_text())["from_round"]
                print(
                    f"{trial.kind}: resumed from round {start:,} on {backend}: identical",
                    flush=True,
                )
            for trial in trials:
                kill_roles(trial, options.kills - options.kills // 4)
            print(f"{options.kills * len(trials)} kills, all with identical results.", flush=True)
            if options.rounds:
                checkpoint_share(Path(scratch), options.rounds)
    wait_until(lambda: not psutil.Process().children(recursive=True), "Ray has ended", 30)
    print("No process is left.")


if __name__ == "__main__":
    main()
