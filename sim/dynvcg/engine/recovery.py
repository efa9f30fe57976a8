"""Play a run to its end with checkpoints, and go on from the last one if a role is lost."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

from dynvcg.engine.backend import backend_class
from dynvcg.engine.options import Options
from dynvcg.engine.run import Checkpoint, Run
from dynvcg.engine.setup import Setup
from dynvcg.engine.warm_up import warm_up
from dynvcg.errors import RoleLostError
from dynvcg.results.scorecard import Scorecard
from dynvcg.roles.records import StepResult
from dynvcg.roles.saving import UnsavableError

log = logging.getLogger("dynvcg")
RETRIES = 5  # recoveries from any one checkpoint
_STEP_SECONDS = 1.0
_SAVING_SHARE = 0.02  # of the time, at most, goes to checkpoints


@dataclass
class Timings:
    """Seconds spent, in this process's part of a run."""

    start_up: float = 0.0
    playing: float = 0.0  # planning and checkpoints included
    planning: float = 0.0
    saving: float = 0.0
    checkpoints: int = 0
    recoveries: int = 0


@dataclass
class RecoveringRun:
    """A `Run` that starts again from its last checkpoint when a role is lost.

    `on_step` is then called again for the steps since that checkpoint.
    """

    setup: Setup
    options: Options
    checkpoint: Checkpoint | None
    on_step: Callable[[StepResult], None]
    on_checkpoint: Callable[[Checkpoint], None]
    timings: Timings = field(default_factory=Timings)
    _failures: int = 0  # since the last checkpoint

    def finish(self) -> Scorecard:
        timings, began = self.timings, time.perf_counter()
        with backend_class(self.options).session(self.options):
            if self.options.realtime:
                warm_up(self.setup, self.options)
            while True:
                try:
                    with closing(Run(self.setup, self.options, self.checkpoint)) as run:
                        timings.start_up = timings.start_up or time.perf_counter() - began
                        self._play(run)
                        timings.playing = time.perf_counter() - began - timings.start_up
                    if run.finished:
                        return run.scorecard
                except RoleLostError as error:
                    self._allow_recovery(error)

    def _play(self, run: Run) -> None:
        """Play to the end, or to a checkpoint after which the run should move to new nodes."""
        wait = math.inf if self.options.realtime else self.options.checkpoint_every
        save_at = time.monotonic() + wait
        while not run.finished:
            seconds = min(_STEP_SECONDS, max(save_at - time.monotonic(), 0.01))
            progress = run.step(self.setup.rounds, seconds)
            self.timings.planning += progress.planning_seconds
            self.on_step(progress)
            if not run.finished and time.monotonic() >= save_at:
                took = self._save(run)
                save_at = time.monotonic() + max(wait, took / _SAVING_SHARE)
                if took < math.inf and run.backend.outgrown():
                    at = f"{run.round:,}"
                    log.warning("Nodes have joined. Spreading over them from round %s.", at)
                    return

    def _save(self, run: Run) -> float:
        """Take a checkpoint. Returns the seconds that it took, or infinity if it is impossible."""
        began = time.perf_counter()
        try:
            self.checkpoint = run.checkpoint()
        except UnsavableError as error:
            log.warning("The run goes on without further checkpoints, because %s", error)
            return math.inf
        self._failures = 0
        self.on_checkpoint(self.checkpoint)
        took = time.perf_counter() - began
        self.timings.saving += took
        self.timings.checkpoints += 1
        return took

    def _allow_recovery(self, error: RoleLostError) -> None:
        if self.options.realtime:
            raise error
        self._failures += 1
        since = f"round {self.checkpoint.round if self.checkpoint else 0:,}"
        if self._failures > RETRIES:
            gave_up = f"Gave up after {RETRIES} recoveries from {since}."
            raise RoleLostError(f"{error} {gave_up}") from None
        log.warning("%s Recovering from %s.", error, since)
        self.timings.recoveries += 1
