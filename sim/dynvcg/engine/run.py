"""One run, played a step at a time.

Commands, matches, resumed runs, replays, checks and the RL environment are all loops around it.
"""

import math
import pickle
from dataclasses import dataclass, replace

from dynvcg.engine.backend import backend_class
from dynvcg.engine.options import Options
from dynvcg.engine.setup import Setup
from dynvcg.engine.wiring import wire
from dynvcg.results.scorecard import Scorecard
from dynvcg.roles.records import StepResult
from dynvcg.time_limits import TimeLimit

LOCAL = Options("local")
_TRACE_ROWS = 1 << 19  # in memory at once


@dataclass(frozen=True)
class Checkpoint:
    """A run between two steps."""

    round: int
    scorecard: bytes
    roles: list[bytes]


class Run:
    """Starts at the first round, or at a checkpoint. On Ray, `close` it afterwards.

    `limit` bounds the total time of each user's strategy.
    """

    def __init__(
        self,
        setup: Setup,
        options: Options = LOCAL,
        start: Checkpoint | None = None,
        limit: TimeLimit | None = None,
    ) -> None:
        self.setup, self._trace = setup, options.trace
        self.round = start.round if start else 0
        self.scorecard: Scorecard = (
            pickle.loads(start.scorecard)
            if start
            else Scorecard(setup.model.auction, setup.coalitions())
        )
        self.scorecard.measure_against(setup.stretches, setup.benchmark)
        roles = wire(setup, options, limit or TimeLimit(), start.roles if start else None)
        self.backend = backend_class(options)(roles, options)

    @property
    def finished(self) -> bool:
        return self.round == self.setup.rounds

    def step(self, until: int | None = None, seconds: float = math.inf) -> StepResult:
        """Play to the end of the next episode, or else to round `until`, and score the episodes.

        It stops early after about `seconds`, and wherever a part of the trace is complete.
        """
        edge = self._next_trace_edge()
        progress = self.backend.advance(
            edge if until is None else min(until, edge), seconds, until is None
        )
        self.round = progress.round
        self.scorecard.add(progress)
        if self.round == edge and self.round - 1 in self._trace:
            return replace(progress, traces=self.backend.take_traces())
        return progress

    def finish(self) -> Scorecard:
        """Play all the remaining rounds."""
        while not self.finished:
            self.step(self.setup.rounds, seconds=60.0)  # an actor must answer now and then
        return self.scorecard

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.round, pickle.dumps(self.scorecard), self.backend.save())

    def close(self) -> None:
        self.backend.close()

    def _next_trace_edge(self) -> int:
        """The round where the trace starts or one of its parts ends, or else the run's end."""
        at, trace, rounds = self.round, self._trace, self.setup.rounds
        if not trace or at >= trace.stop:
            return rounds
        part = max(_TRACE_ROWS // len(self.setup.players), 1)
        edge = trace.start if at < trace.start else at + part - (at - trace.start) % part
        return min(edge, trace.stop, rounds)
