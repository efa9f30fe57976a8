"""The records that the seller keeps of frames and episodes, and those that the driver gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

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


@dataclass(eq=False)
class EpisodeRecord:
    """An episode, or a part of one."""

    number: int
    start: int
    ends_episode: bool
    rounds: int
    mixing: int  # rounds
    visits: Ints  # [S, A], or [n, S, B] in an unlisted market
    prices: Floats  # [n]: of an average round in the stationary phase
    payments: Floats  # [n]: in all
    notes: Mapping[str, float]
    figures: Mapping[str, Floats] = field(default_factory=dict)  # more columns [n] by bidder
    drawn: Floats | None = None  # [n]: her values, if they are scored on the draws; else NaN

    def followed_by(self, later: "EpisodeRecord") -> "EpisodeRecord":
        """Two parts as one, for the score. It has the later part's notes, visits and draws."""
        rounds, mixing = self.rounds + later.rounds, self.mixing + later.mixing
        payments, figures = self.payments + later.payments, dict(later.figures)
        for name, column in self.figures.items():
            both = np.array([column, later.figures[name]])
            weights = np.array([[self.rounds], [later.rounds]]) * ~np.isnan(both)
            total = weights.sum(axis=0)
            figures[name] = np.nansum(both * weights, axis=0) / np.where(total, total, np.nan)
        prices = payments / (rounds - mixing) if rounds > mixing else later.prices
        totals: dict[str, Any] = {
            "rounds": rounds,
            "mixing": mixing,
            "payments": payments,
            "prices": prices,
        }
        return replace(later, start=self.start, figures=figures, **totals)


@dataclass(frozen=True, eq=False)
class Learned:
    """The seller's policy and estimates when the run ends."""

    policy: Floats  # of the last episode: [S, A], or each bundle's probability [n, S, B]
    mean_bids: Floats  # [n, S, A or B]; NaN where none has counted
    spent: Floats  # [n]: of each budget, or NaN
    out_from: Ints  # [n]: the first round that she could not pay for, or `NEVER`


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
