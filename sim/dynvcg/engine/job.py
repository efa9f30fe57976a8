"""A run as a command carries it out: with a progress bar, checkpoints, logs and a result."""

import logging
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from dynvcg.engine import checkpoints
from dynvcg.engine.forecast import suggest_counts
from dynvcg.engine.options import Options
from dynvcg.engine.prepare import prepare
from dynvcg.engine.progress import progress_bar
from dynvcg.engine.recovery import RecoveringRun
from dynvcg.engine.refusals import check_options
from dynvcg.engine.run import Checkpoint
from dynvcg.engine.setup import Setup
from dynvcg.engine.summary import run_summary
from dynvcg.errors import InputError
from dynvcg.plugins.sources import Sources
from dynvcg.results.folder import ARRIVALS, TRACE, Folder
from dynvcg.results.logs import ArrivalLog, trace_table, write_part
from dynvcg.results.result import RunResult
from dynvcg.results.tables import run_tables
from dynvcg.roles.records import StepResult
from dynvcg.scenario.dumping import dumps, dumps_as_written
from dynvcg.scenario.scenario import Scenario

log = logging.getLogger("dynvcg")


@dataclass(frozen=True)
class Job:
    """A run and how far it has come: the content of a checkpoint on disk."""

    name: str
    scenario: str  # as TOML, with every table written out
    setup: Setup
    options: Options
    checkpoint: Checkpoint | None = None

    def file_names(self) -> list[str]:
        logs = {TRACE: self.options.trace, ARRIVALS: self.options.realtime}
        return [*RunResult.file_names(), *(name for name, wanted in logs.items() if wanted)]

    def sources(self) -> Iterable[Sources]:
        return self.setup.sources()

    def with_options(self, changes: dict[str, Any]) -> Self:
        return replace(self, options=replace(replace(self.options, address=None), **changes))

    def begin(self, folder: Folder) -> None:
        if not self.options.realtime:
            checkpoints.store(folder, 0, self)

    def carry_out(self, folder: Folder | None, progress: bool | None) -> RunResult:
        if folder is None and (self.options.trace or self.options.realtime):
            raise InputError("traces and real-time runs are logged to disk: give a folder as `out`")
        return _play_to_end(self, folder, progress)


def new_job(scenario: Scenario, options: Options) -> Job:
    """Check everything, and warn of what the user may not expect."""
    setup = prepare(scenario)
    check_options(setup, options)
    if not (options.trace or options.realtime):
        suggest_counts([setup], [player.strategy for player in setup.players])
    for warning in _warnings(scenario, setup):
        log.warning("%s", warning)
    # Sealed bids need the items, which a market that is stored as tables has lost.
    text = dumps_as_written(scenario) if setup.sealed else dumps(scenario)
    return Job(scenario.name, text, setup, options)


def _warnings(scenario: Scenario, setup: Setup) -> Iterator[str]:
    """What the scenario asks for that will have no effect."""
    if setup.too_short:
        yield setup.too_short
    events = [at for at, _ in scenario.changes] + [seat.limits.joins for seat in scenario.seats]
    if late := [at for at in events if at >= scenario.rounds]:
        yield (
            f"The run ends after {scenario.rounds:,} rounds, so what is set for round "
            f"{min(late):,} or later doesn't happen."
        )
    coalitions = setup.coalitions()
    for name, player in zip(setup.model.auction.bidders, setup.players, strict=True):
        has_allies = len(coalitions.get(player.coalition or "", ())) > 1
        if not has_allies and (player.coalition or player.needs_allies):
            yield f"Bidder {name!r} has no allies: give several the same `coalition`."
        if player.observes and not player.learns:
            yield f"Bidder {name!r} has `observe`, which only sealed-bid auctions call."


@contextmanager
def _noting_ctrl_c() -> Iterator[list[int]]:
    """Record each Ctrl-C in a list, since an import or a strategy may catch its exception."""
    pressed: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        pressed.append(number)
        raise KeyboardInterrupt

    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not usual or threading.current_thread() is not threading.main_thread():
        yield pressed
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _play_to_end(job: Job, folder: Folder | None, progress: bool | None) -> RunResult:
    setup, options, began = job.setup, job.options, time.perf_counter()
    auction = setup.model.auction
    arrivals = ArrivalLog(auction, folder) if folder and options.realtime else None

    def store(at: Checkpoint) -> None:
        if folder:
            checkpoints.store(folder.work_folder, at.round, replace(job, checkpoint=at))

    def on_step(step: StepResult) -> None:
        if pressed:
            raise KeyboardInterrupt
        show(step.round)
        if folder and step.traces:
            write_part(folder, TRACE, step.round, trace_table(auction, step.traces))
        if arrivals:
            arrivals.add(step.arrivals, step.round, last=step.round == setup.rounds)

    run = RecoveringRun(setup, options, job.checkpoint, on_step, store)
    with progress_bar(setup.rounds, "rounds", progress) as show, _noting_ctrl_c() as pressed:
        scorecard = run.finish()
    shown = ("backend", "window", "bidders_per_actor", "realtime")
    timings = {
        **{key: getattr(options, key) for key in shown},
        "from_round": job.checkpoint.round if job.checkpoint else 0,
        "seconds": time.perf_counter() - began,
        **asdict(run.timings),
        "versions": checkpoints.versions(),
    }
    summary = run_summary(job.name, setup, scorecard)
    return RunResult(summary, run_tables(scorecard), job.scenario, timings)
