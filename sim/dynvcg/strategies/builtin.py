"""Strategies with a fixed rule.

The seller learns mean bids only, so each rule is stated by what it does to the mean.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from dynvcg.errors import InputError
from dynvcg.model.market import Floats
from dynvcg.strategies.base import Bid, Episode, Outcomes, Strategy

Share = Annotated[float, Ge(0), Le(1)]


class Truthful(Strategy):
    """Bids her value."""

    name = "truthful"
    stationary = True

    def bid_many(self, outcomes: Outcomes) -> Floats:
        return outcomes.value

    def report(self, table: Floats) -> Floats:
        return table


@dataclass
class Shade(Strategy):
    """Bids `factor` times her value."""

    name = "shade"
    stationary = True
    factor: Share = 0.8

    def bid_many(self, outcomes: Outcomes) -> Floats:
        return self.factor * outcomes.value

    def report(self, table: Floats) -> Floats:
        return self.factor * table


class Tabular(Strategy):
    """Bids from the table `bids`, whatever value she draws. It starts as her report."""

    stationary = True

    def start(self) -> None:
        self.bids = np.asarray(self.report(self.rewards), dtype=np.float64)

    values_changed = start

    def bid_many(self, outcomes: Outcomes) -> Any:
        return outcomes.lookup(self.bids)


@dataclass
class Overbid(Tabular):
    """Bids `factor` times her mean value, as far as the range allows."""

    name = "overbid"
    factor: Annotated[float, Ge(1)] = 1.25

    def report(self, table: Floats) -> Floats:
        return np.clip(self.factor * table, *self.auction.value_range)


@dataclass
class Constant(Tabular):
    """Bids `amount` for anything that she receives; by default, half the top of the range."""

    name = "constant"
    amount: float | None = None

    def report(self, table: Floats) -> Floats:
        amount = self.auction.value_range[1] / 2 if self.amount is None else self.amount
        return np.where(self.stakes, amount, 0.0)


@dataclass
class Misreport(Tabular):
    """Bids the entries of `table`, by state and allocation."""

    name = "misreport"
    table: list[list[float]]

    def report(self, table: Floats) -> Floats:
        states, actions = table.shape
        if [len(row) for row in self.table] != [actions] * states:
            raise InputError(f"`table` needs {states} rows (states) of {actions} (allocations)")
        return np.array(self.table)


@dataclass
class Noisy(Strategy):
    """For anything that she receives, mixes her value with `weight` of a uniformly random bid."""

    name = "noisy"
    stationary = True
    weight: Share = 0.3

    def start(self) -> None:
        self.weights = self.weight * self.stakes

    values_changed = start

    def bid_many(self, outcomes: Outcomes) -> Floats:
        bids = self.rng.random(len(outcomes))
        bids *= self.auction.span
        bids += self.auction.value_range[0]
        bids -= outcomes.value
        bids *= outcomes.lookup(self.weights)
        bids += outcomes.value
        return bids

    def report(self, table: Floats) -> Floats:
        return table + self.weights * (sum(self.auction.value_range) / 2 - table)


@dataclass
class Sandbagger(Strategy):
    """Bids 0 for the first `fraction` of the run, so that the seller learns it without her."""

    name = "sandbagger"
    stationary = True
    fraction: Share = 0.03

    def switching_rounds(self) -> list[int]:
        return [round(self.fraction * self.horizon)]

    def bid_many(self, outcomes: Outcomes) -> Floats:
        return np.where(outcomes.round < self.switching_rounds()[0], 0.0, outcomes.value)


@dataclass
class LateSwitching(Strategy):
    """Is truthful for the first `fraction` of the run, then bids `factor` times her value."""

    name = "late-switching"
    stationary = True
    fraction: Share = 0.5
    factor: Share = 0.5

    def switching_rounds(self) -> list[int]:
        return [round(self.fraction * self.horizon)]

    def bid_many(self, outcomes: Outcomes) -> Floats:
        early = outcomes.round < self.switching_rounds()[0]
        return np.where(early, outcomes.value, self.factor * outcomes.value)


@dataclass
class Withholder(Strategy):
    """Sends no bid for what she receives in the `fraction` of states that she values least."""

    name = "withholder"
    stationary = True
    fraction: Share = 0.5

    def start(self) -> None:
        order = np.argsort(self.rewards.max(axis=1), kind="stable")
        self.silent = self.stakes.copy()
        self.silent[order[int(np.ceil(self.fraction * len(order))) :]] = False

    values_changed = start

    def bid_many(self, outcomes: Outcomes) -> Bid:
        return Bid(outcomes.value, withhold=outcomes.lookup(self.silent))

    def report(self, table: Floats) -> Floats:
        return np.where(self.silent, 0.0, table)


class Ring(Strategy):
    """In each state, only the member of her coalition who values it most bids; the rest bid 0."""

    name = "ring"
    stationary = True
    needs_allies = True

    def start(self) -> None:
        self.active = np.ones_like(self.rewards)

    def end_episode(self, episode: Episode) -> None:
        self.active[:] = 1  # unless she hears from an ally who is still there

    def share(self) -> Floats:
        best: Floats = self.rewards.max(axis=1)
        return best

    def hear(self, notes: Mapping[str, Any]) -> None:
        me = self.auction.bidders[self.seat]
        claims = {**notes, me: self.share()}
        members = sorted(claims)  # all must break ties alike
        chosen = np.argmax([claims[member] for member in members], axis=0)
        self.active[:] = (chosen == members.index(me))[:, None]

    def bid_many(self, outcomes: Outcomes) -> Any:
        return outcomes.value * outcomes.lookup(self.active)

    def report(self, table: Floats) -> Floats:
        return table * self.active
