"""One run: its checkpoints, logs and result."""

import logging
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from dynvcg.engine import checkpoints
from dynvcg.engine.options import Options
from dynvcg.engine.play import Checkpoint, Observer, opening, play
from dynvcg.engine.prepare import prepare
from dynvcg.engine.progress import progress_bar
from dynvcg.engine.setup import Setup, too_short
from dynvcg.errors import InputError
from dynvcg.mechanisms.stake import stake
from dynvcg.plugins.plugin import blame
from dynvcg.plugins.sources import Sources
from dynvcg.results.folder import ARRIVALS, TRACE, Folder
from dynvcg.results.logs import ArrivalLog, trace_table, write_part
from dynvcg.results.result import RunResult
from dynvcg.results.tables import run_tables
from dynvcg.roles.records import Progress
from dynvcg.scenario.dumping import dumps
from dynvcg.scenario.scenario import Scenario

log = logging.getLogger("dynvcg")


@dataclass(frozen=True)
class Job:
    """A run and how far it has come: the content of a checkpoint on disk."""

    name: str
    scenario: str  # as TOML, with every table written out
    setup: Setup
    options: Options
    checkpoint: Checkpoint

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
    """Check everything, and warn if the seller will learn nothing."""
    setup = prepare(scenario)
    if options.trace and options.trace.start >= setup.rounds:
        raise InputError(f"the trace starts after the last of {setup.rounds:,} rounds")
    if options.realtime and setup.mechanism.build().offline:
        raise InputError(
            "an offline mechanism doesn't use the rounds' bids, so it has no real time"
        )
    if reason := too_short(setup):
        log.warning("%s", reason)
    coalitions = setup.coalitions()
    for seat, player in enumerate(setup.players):
        alone = player.coalition and len(coalitions[player.coalition]) == 1
        if alone or (player.strategy.label == "ring" and not player.coalition):
            name = scenario.model.auction.bidders[seat]
            log.warning("Bidder %r has no allies: give several the same `coalition`.", name)
    with blame(scenario.source):
        return Job(scenario.name, dumps(scenario), setup, options, opening(setup))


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
    auction, observer = setup.model.auction, Observer()
    arrivals = ArrivalLog(auction, folder) if folder and options.realtime else None
    if folder:
        observer.checkpoint = lambda at: checkpoints.store(
            folder.work_folder, at.round, replace(job, checkpoint=at)
        )
        observer.trace = lambda end, stage: write_part(
            folder, TRACE, end, trace_table(auction, stage.take_traces())
        )
    with progress_bar(setup.rounds, "rounds", progress) as show, _noting_ctrl_c() as pressed:

        def watch(news: Progress) -> None:
            if pressed:
                raise KeyboardInterrupt
            show(news.round)
            if arrivals:
                arrivals.add(news.arrivals, news.round, last=news.round == setup.rounds)

        observer.progress = watch
        card = play(setup, options, job.checkpoint, observer)
    mechanism = setup.mechanism.build()
    summary = {
        "scenario": job.name,
        "mechanism": setup.mechanism.label,
        "seed": setup.seed,
        "missed_bids": "zero" if setup.missing_is_zero else "ignore",
        "strategies": {
            name: player.strategy.label
            for name, player in zip(auction.bidders, setup.players, strict=True)
        },
        "truthful": [n for n, p in zip(auction.bidders, setup.players, strict=True) if p.truthful],
        "declared": {"offline": mechanism.offline, **asdict(mechanism.promises())},
        "stake": stake(setup.model, card.benchmark.welfare),
        **card.summary(),
    }
    timings = {
        **{
            key: getattr(options, key)
            for key in ("backend", "window", "bidders_per_actor", "realtime")
        },
        "from_round": job.checkpoint.round,
        "seconds": time.perf_counter() - began,
        **asdict(observer.timings),
        "versions": checkpoints.versions(),
    }
    return RunResult(summary, run_tables(card, setup.model), job.scenario, timings)
