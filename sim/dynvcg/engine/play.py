"""Play a setup to its end, recovering from the loss of any role."""

import logging
import math
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module

from dynvcg.engine.cast import Stage, new_cast, saved_cast
from dynvcg.engine.options import BACKENDS, Options
from dynvcg.engine.setup import Setup
from dynvcg.errors import RoleLostError
from dynvcg.mechanisms.offline import Solution, solve
from dynvcg.results.scorecard import Scorecard
from dynvcg.roles.records import Progress
from dynvcg.roles.saving import UnsavableError
from dynvcg.threads import one_blas_thread

log = logging.getLogger("dynvcg")
LOCAL = Options("local", checkpoint_every=math.inf)
RETRIES = 5  # recoveries from any one checkpoint
_SLICE = 1.0  # seconds between looks at the seller
_SAVING_SHARE = 0.02  # of the time, at most, goes to checkpoints
_TRACE_ROWS = 1 << 19  # in memory at once


@dataclass(frozen=True)
class Checkpoint:
    """A run between two frames. Before the first round there are no roles to save."""

    round: int
    scorecard: bytes
    roles: list[bytes] | None = None


@dataclass
class Timings:
    """Seconds spent, in this process's part of a run."""

    start_up: float = 0.0
    playing: float = 0.0  # planning and checkpoints included
    planning: float = 0.0
    saving: float = 0.0
    checkpoints: int = 0
    recoveries: int = 0


def _ignore(*_: object) -> None:
    pass


@dataclass
class Observer:
    """What to do as a run goes. A recovery repeats the calls since the last checkpoint."""

    progress: Callable[[Progress], None] = _ignore
    checkpoint: Callable[[Checkpoint], None] = _ignore
    trace: Callable[[int, Stage], None] = _ignore  # with the round that ends a part
    timings: Timings = field(default_factory=Timings)


def opening(setup: Setup, benchmark: Solution | None = None) -> Checkpoint:
    """The checkpoint before the first round. Offline VCG is solved unless it is given."""
    if benchmark is None:
        with one_blas_thread():
            benchmark = solve(setup.model)
    return Checkpoint(0, pickle.dumps(Scorecard(setup.model, benchmark, setup.coalitions())))


def play(
    setup: Setup,
    options: Options = LOCAL,
    start: Checkpoint | None = None,
    observer: Observer | None = None,
) -> Scorecard:
    """Play from `start`, or from the first round, and score the run."""
    return _Run(setup, options, start or opening(setup), observer or Observer()).finish()


@dataclass
class _Run:
    setup: Setup
    options: Options
    checkpoint: Checkpoint
    observer: Observer
    failures: int = 0  # since that checkpoint

    def finish(self) -> Scorecard:
        setup, options, timings = self.setup, self.options, self.observer.timings
        began = time.perf_counter()
        backend = import_module(BACKENDS[options.backend])
        with backend.session(options):
            while True:
                roles = self.checkpoint.roles
                cast = saved_cast(setup, options, roles) if roles else new_cast(setup, options)
                try:
                    with backend.open_stage(cast, options) as stage:
                        timings.start_up = timings.start_up or time.perf_counter() - began
                        if (scorecard := self._play_on(stage)) is not None:
                            timings.playing = time.perf_counter() - began - timings.start_up
                            return scorecard
                except RoleLostError as error:
                    self._consider_recovery(error)

    def _consider_recovery(self, error: RoleLostError) -> None:
        if self.options.realtime:
            raise error
        self.failures += 1
        since = f"round {self.checkpoint.round:,}"
        if self.failures > RETRIES:
            gave_up = f"Gave up after {RETRIES} recoveries from {since}."
            raise RoleLostError(f"{error} {gave_up}") from None
        log.warning("%s Recovering from %s.", error, since)
        self.observer.timings.recoveries += 1

    def _play_on(self, stage: Stage) -> Scorecard | None:
        """Play to the end, or to a checkpoint from which to go on with a new stage."""
        options, observer, rounds = self.options, self.observer, self.setup.rounds
        scorecard: Scorecard = pickle.loads(self.checkpoint.scorecard)
        at = self.checkpoint.round
        wait = math.inf if options.realtime else options.checkpoint_every
        save_at = time.monotonic() + wait
        while at < rounds:
            until = self._next_stop(at)
            progress = stage.advance(until, min(_SLICE, max(save_at - time.monotonic(), 0.01)))
            at = progress.round
            scorecard.add(progress)
            observer.timings.planning += progress.planning_seconds
            if at == until and at - 1 in options.trace:
                observer.trace(at, stage)
            observer.progress(progress)
            if at < rounds and time.monotonic() >= save_at:
                cost = self._save(stage, at, scorecard)
                save_at = time.monotonic() + max(wait, cost / _SAVING_SHARE)
                if self.checkpoint.round == at and stage.outgrown():
                    log.warning("Nodes have joined. Spreading over them from round %s.", f"{at:,}")
                    return None
        return scorecard

    def _next_stop(self, at: int) -> int:
        """The end of the run, or the next edge of a trace's parts."""
        trace, rounds = self.options.trace, self.setup.rounds
        if not trace or at >= trace.stop:
            return rounds
        part = max(_TRACE_ROWS // len(self.setup.players), 1)
        edge = trace.start if at < trace.start else at + part - (at - trace.start) % part
        return min(edge, trace.stop, rounds)

    def _save(self, stage: Stage, at: int, scorecard: Scorecard) -> float:
        """Take a checkpoint. Returns the seconds that it took."""
        began = time.perf_counter()
        try:
            self.checkpoint = Checkpoint(at, pickle.dumps(scorecard), stage.save())
        except UnsavableError as error:
            log.warning("The run goes on without further checkpoints, because %s", error)
            return math.inf
        self.failures = 0
        self.observer.checkpoint(self.checkpoint)
        cost = time.perf_counter() - began
        self.observer.timings.saving += cost
        self.observer.timings.checkpoints += 1
        return cost
