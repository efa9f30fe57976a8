"""A lie written as a few rules. An audit searches these, and gives each one that it finds so."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, NamedTuple, cast

import numpy as np
from annotated_types import Ge, Le, Len

from dynvcg.errors import InputError, did_you_mean
from dynvcg.limits import MAX_DELAY
from dynvcg.model.market import Auction, Bools, Floats, Ints
from dynvcg.plugins.settings import converted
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
        if (self.bid is not None) + (self.factor is not None) + self.withhold > 1:
            raise ValueError("a rule may have only one of `bid`, `factor` and `withhold`")
        if not (self.sets_amount or self.delay):
            raise ValueError("a rule needs `bid`, `factor`, `withhold` or `delay`")
        if self.start >= self.stop:
            raise ValueError("a rule's `stop` must be after its `start`")

    @property
    def sets_amount(self) -> bool:
        return self.bid is not None or self.factor is not None or self.withhold

    def applies(self, auction: Auction, seat: int, stakes: Bools) -> Bools:
        """[S, A]: where the rule applies to the bidder in this seat."""
        columns = _named(self.allocations, auction.actions, "allocation")
        if self.bundles:
            if auction.receives is None:
                raise InputError("`bundles` needs a public `receives`: name `allocations`")
            columns |= np.isin(auction.receives[seat], self.bundles)
        rows = _named(self.states or auction.states, auction.states, "state")[:, None]
        return rows & (columns if self.bundles or self.allocations else stakes)


class Period(NamedTuple):
    """What she does from one round until the next period. The tables are [S, A]."""

    start: int
    bids: Floats  # NaN where she bids her value
    withheld: Bools
    delays: Ints


@dataclass
class Lie(Strategy):
    """Bids her value, except where one of her `rules` applies. The last such rule decides."""

    name = "lie"
    stationary = True
    rules: Annotated[tuple[Any, ...], Len(max_length=MAX_RULES)] = ()  # Rules, or their keys

    def __post_init__(self) -> None:
        self.rules = tuple(_read(number, rule) for number, rule in enumerate(self.rules, 1))
        self.stationary = not any(rule.delay for rule in self.rules)

    def start(self) -> None:
        starts = sorted({0, *self.switching_rounds()} - {self.horizon})
        self.periods = [self._period(start) for start in starts]

    values_changed = start

    def switching_rounds(self) -> list[int]:
        return [self._round(share) for rule in self.rules for share in (rule.start, rule.stop)]

    def bid_many(self, outcomes: Outcomes) -> Floats | Bid:
        rounds, bids = outcomes.round, outcomes.value
        withheld, delays = np.zeros(len(bids), np.bool_), np.zeros(len(bids), np.int64)
        edges = [*rounds.searchsorted([period.start for period in self.periods]), len(bids)]
        for period, first, stop in zip(self.periods, edges, edges[1:], strict=False):
            if first < stop:
                part = slice(first, stop)
                lies = outcomes.lookup(period.bids)[part]
                bids[part] = np.where(np.isnan(lies), bids[part], lies)
                withheld[part] = outcomes.lookup(period.withheld)[part]
                if not self.stationary:
                    delays[part] = outcomes.lookup(period.delays)[part]
        if self.stationary:
            return Bid(bids, withhold=withheld) if withheld.any() else bids
        return Bid(bids, delays, withheld)

    def report(self, table: Floats) -> Floats:
        """A withheld bid is reported as 0."""
        for number, rule in enumerate(self.rules, 1):
            if rule.delay or (rule.start, rule.stop) != (0, 1):
                raise InputError(
                    f"rule {number}: an offline mechanism takes one report before the first round, "
                    "so remove `start`, `stop` and `delay`"
                )
        _, bids, withheld, _ = self.periods[0]
        return np.where(withheld, 0.0, np.where(np.isnan(bids), table, bids))

    def _round(self, share: float) -> int:
        return round(share * self.horizon)

    def _period(self, start: int) -> Period:
        shape = self.rewards.shape
        bids, withheld, delays = np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, int)
        for number, rule in enumerate(self.rules, 1):
            try:
                where = rule.applies(self.auction, self.seat, self.stakes)
            except InputError as error:
                raise InputError(f"rule {number}: {error}") from None
            if not self._round(rule.start) <= start < self._round(rule.stop):
                continue
            amount = rule.bid if rule.factor is None else rule.factor * self.rewards[where]
            if amount is not None:
                bids[where] = np.clip(amount, *self.auction.value_range)
            if rule.sets_amount:
                withheld[where] = rule.withhold
            if rule.delay:
                delays[where] = rule.delay
        return Period(start, bids, withheld, delays)


def _read(number: int, written: object) -> Rule:
    if isinstance(written, Rule):
        return written
    if not isinstance(written, Mapping):
        raise InputError(f"lie, rule {number}: expected a table, such as {{ factor = 0.8 }}")
    keys = [field.name for field in fields(Rule)]
    for key in (key for key in written if key not in keys):
        raise InputError(f"lie, rule {number}: unknown key {key!r}: {did_you_mean(key, keys)}")
    try:
        return cast(Rule, converted(written, Rule))
    except ValueError as error:
        first = cast(Any, error).errors()[0]  # pydantic's error; it is too slow to import here
        place = "".join(f", {key} = {written[key]!r:.80}" for key in first["loc"][1:2])
        cause = first["msg"].removeprefix("Value error, ").replace("tuple", "list")
        raise InputError(f"lie, rule {number}{place}: {cause}") from None


def _named(wanted: tuple[str, ...], names: tuple[str, ...], kind: str) -> Bools:
    for name in sorted(set(wanted).difference(names)):
        raise InputError(f"there is no {kind} {name!r}: {did_you_mean(name, names)}")
    chosen = set(wanted)
    return np.array([name in chosen for name in names])
