"""What the seller tells the driver."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dynvcg.model.market import Floats, Ints

FATES = ("on_time", "late", "lost", "clipped")  # of bids; the first three add up to the rounds


@dataclass(frozen=True, eq=False)
class EpisodeRecord:
    number: int
    mixing: int  # rounds
    visits: Ints  # [S, A]
    prices: Floats  # [n]: of an average round in the stationary phase
    payments: Floats  # [n]: in all
    notes: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Learned:
    """Where the seller stands when the run ends."""

    policy: Floats  # [S, A], of the last episode
    mean_bids: Floats  # [n, S, A]; NaN where none has counted


@dataclass(frozen=True, eq=False)
class Progress:
    """What happened since the driver last asked."""

    round: int
    episodes: list[EpisodeRecord]
    fates: dict[int, Ints]  # [n, FATES] to add, by the episode of the bids
    arrivals: list[dict[str, Any]]  # in real time only
    planning_seconds: float
    learned: Learned | None  # at the end only
