"""When each episode of a run starts and ends. This is fixed before the first round."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynvcg.errors import InputError
from dynvcg.mechanisms.base import BaseMechanism
from dynvcg.model.market import Ints

NEVER = 1 << 61  # a round that no run reaches
MAX_EPISODES = 10**6
MAX_ROWS = 2 * 10**7  # of the table with a row for each episode and bidder


class PlannedEpisode(NamedTuple):
    """An episode's rounds as planned. The run may end before `stop`."""

    number: int  # from 1
    start: int
    priced_from: int  # the first round after the mixing phase
    stop: int
    next_stop: int  # where the following episode stops


@dataclass(frozen=True, eq=False)
class Calendar:
    """All episodes that begin before the horizon, and one more."""

    priced_from: Ints
    stops: Ints

    @classmethod
    def of(cls, mechanism: BaseMechanism, horizon: int, bidders: int) -> "Calendar":
        most = min(MAX_EPISODES, MAX_ROWS // bidders)
        edges: list[tuple[int, int]] = []
        start = stop = 0
        while start < horizon:
            start, number = stop, len(edges) + 1
            if number > most and start < horizon:
                raise InputError(
                    f"the run would have over {most:,} episodes, the limit with this many bidders. "
                    f"Lower `rounds` to {start:,}, or make them longer (built-in: a larger "
                    "`episode_scale`, or a longer `memory` if there is one)"
                )
            phases = mechanism.phases(number, start) if start < NEVER else (0, 1)
            if not isinstance(phases, Iterable):
                raise InputError(f"`phases` must return Phases(mixing, stationary), not {phases!r}")
            mixing, stationary = phases
            if mixing < 0 or stationary < 1:
                raise InputError(f"episode {number} has phases of {mixing} and {stationary} rounds")
            stop = min(start + int(mixing) + int(stationary), NEVER)
            edges.append((min(start + int(mixing), NEVER), stop))
        return cls(*np.array(edges, np.int64).T.copy())

    def episode(self, number: int) -> PlannedEpisode:
        start = int(self.stops[number - 2]) if number > 1 else 0
        stop, next_stop = self.stops[number - 1 : number + 1].tolist()
        return PlannedEpisode(number, start, int(self.priced_from[number - 1]), stop, next_stop)
