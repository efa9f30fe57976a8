"""A lie written as a few rules. An audit searches these, and gives each one that it finds so."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le, Len

from dynvcg.errors import InputError, did_you_mean
from dynvcg.limits import MAX_DELAY
from dynvcg.model.market import Auction, Bools, Floats, Ints
from dynvcg.strategies.base import Bid, Outcomes, Strategy
from dynvcg.strategies.builtin import Share

MAX_RULES = 200


@dataclass(frozen=True)
class Rule:
    """Where, when and how she departs from the truth."""

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    # Where. With no states, in all. With no bundles or allocations, wherever she has a stake.
    states: tuple[str, ...] = ()
    bundles: tuple[Annotated[int, Ge(0)], ...] = ()  # her numbers in `receives`; 0 is nothing
    allocations: tuple[str, ...] = ()
    # When, as shares of the run.
    start: Share = 0.0
    stop: Share = 1.0
    # How.
    bid: float | None = None
    factor: float | None = None  # times her mean value
    withhold: bool = False
    delay: Annotated[int, Ge(0), Le(MAX_DELAY)] = 0  # rounds

    def __post_init__(self) -> None:
        amounts = (self.bid is not None) + (self.factor is not None) + self.withhold
        if amounts > 1 or not (amounts or self.delay):
            raise ValueError("a rule needs one of `bid`, `factor` and `withhold`, or `delay`")
        if self.start >= self.stop:
            raise ValueError("a rule's `stop` must be after its `start`")

    def applies(self, auction: Auction, seat: int, stakes: Bools) -> Bools:
        """[S, A]: where the rule applies to the bidder in this seat."""
        columns = _named(self.allocations, auction.actions, "allocation")
        if self.bundles:
            if auction.receives is None:
                raise InputError("`bundles` needs a public `receives`: name `allocations`")
            columns |= np.isin(auction.receives[seat], self.bundles)
        rows = _named(self.states or auction.states, auction.states, "state")[:, None]
        return rows & (columns if self.bundles or self.allocations else stakes)


class Stretch(NamedTuple):
    """What she does from one round until the next stretch. The tables are [S, A]."""

    start: int
    bids: Floats  # NaN where she bids her value
    withheld: Bools
    delays: Ints


@dataclass
class Lie(Strategy):
    """Bids her value, except where one of her `rules` applies. The last such rule decides."""

    name = "lie"
    stationary = True
    rules: Annotated[tuple[Rule, ...], Len(max_length=MAX_RULES)] = ()

    def __post_init__(self) -> None:
        self.stationary = not any(rule.delay for rule in self.rules)

    def start(self) -> None:
        starts = sorted({0, *self.switching_rounds()} - {self.horizon})
        self.stretches = [self._stretch(start) for start in starts]

    def switching_rounds(self) -> list[int]:
        return [self._round(share) for rule in self.rules for share in (rule.start, rule.stop)]

    def bid_many(self, outcomes: Outcomes) -> Floats | Bid:
        rounds, bids = outcomes.round, outcomes.value
        withheld, delays = np.zeros(len(bids), np.bool_), np.zeros(len(bids), np.int64)
        edges = [*rounds.searchsorted([stretch.start for stretch in self.stretches]), len(bids)]
        for stretch, first, stop in zip(self.stretches, edges, edges[1:], strict=False):
            if first < stop:
                part = slice(first, stop)
                lies = outcomes.lookup(stretch.bids)[part]
                bids[part] = np.where(np.isnan(lies), bids[part], lies)
                withheld[part] = outcomes.lookup(stretch.withheld)[part]
                if not self.stationary:
                    delays[part] = outcomes.lookup(stretch.delays)[part]
        if self.stationary:
            return Bid(bids, withhold=withheld) if withheld.any() else bids
        return Bid(bids, delays, withheld)

    def report(self, table: Floats) -> Floats:
        """What she does in the first round."""
        _, bids, withheld, _ = self.stretches[0]
        return np.where(withheld, 0.0, np.where(np.isnan(bids), table, bids))

    def _round(self, share: float) -> int:
        return round(share * self.horizon)

    def _stretch(self, start: int) -> Stretch:
        shape = self.rewards.shape
        bids, withheld, delays = np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, int)
        for rule in self.rules:
            where = rule.applies(self.auction, self.seat, self.stakes)
            if not self._round(rule.start) <= start < self._round(rule.stop):
                continue
            amount = rule.bid if rule.factor is None else rule.factor * self.rewards[where]
            if amount is not None:
                bids[where] = np.clip(amount, *self.auction.value_range)
            if amount is not None or rule.withhold:
                withheld[where] = rule.withhold
            if rule.delay:
                delays[where] = rule.delay
        return Stretch(start, bids, withheld, delays)


def _named(wanted: tuple[str, ...], names: tuple[str, ...], kind: str) -> Bools:
    for name in sorted(set(wanted).difference(names)):
        raise InputError(f"there is no {kind} {name!r}: {did_you_mean(name, names)}")
    chosen = set(wanted)
    return np.array([name in chosen for name in names])
