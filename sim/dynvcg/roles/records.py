"""The records that the seller keeps of frames and episodes, and those that the driver gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from dynvcg.mechanisms.calendar import PlannedEpisode
from dynvcg.model.market import Floats, Ints
from dynvcg.protocol.messages import Bids

DELIVERY_KINDS = ("on_time", "late", "lost", "clipped")  # the first three add up to the rounds


class Frame(NamedTuple):
    """Consecutive rounds that the bidders were asked about."""

    episode: PlannedEpisode
    start: int
    pairs: Ints
    visits: Ints  # [S·A]: how often each pair is among them


Delivery: TypeAlias = tuple[int, Frame, Bids]  # a bidder's seat, and her bids for a frame
Trace: TypeAlias = list[dict[str, Any]]  # one bidder's recorded columns, a block at a time


@dataclass(frozen=True, eq=False)
class EpisodeRecord:
    number: int
    rounds: int
    mixing: int  # rounds
    visits: Ints  # [S, A], or [n, S, B] in an unlisted market
    prices: Floats  # [n]: of an average round in the stationary phase
    payments: Floats  # [n]: in all
    notes: Mapping[str, float]
    figures: Mapping[str, Floats] = field(default_factory=dict)  # more columns [n] by bidder
    drawn: Floats | None = None  # [n]: her values, if they are scored on the draws; else NaN


@dataclass(frozen=True, eq=False)
class Learned:
    """The seller's policy and estimates when the run ends."""

    policy: Floats  # of the last episode: [S, A], or each bundle's probability [n, S, B]
    mean_bids: Floats  # [n, S, A or B]; NaN where none has counted


@dataclass(frozen=True, eq=False)
class StepResult:
    """What happened in one step of a run."""

    round: int
    episodes: list[EpisodeRecord]
    delivery_counts: dict[int, Ints]  # [n, DELIVERY_KINDS] to add, by the episode of the bids
    arrivals: list[dict[str, Any]]  # in real time only
    planning_seconds: float
    learned: Learned | None  # at the end only
    traces: list[Trace] = field(default_factory=list)  # by bidder, when a part is complete
