"""Adaptive pacing (Balseiro and Gur, 2019): spread a budget over a stay by shading all bids."""

import math
from dataclasses import dataclass

from dynvcg.mechanisms.constants import Positive
from dynvcg.model.market import Floats
from dynvcg.strategies.base import Episode, Outcome, Outcomes, Result, Strategy


@dataclass
class Pacer(Strategy):
    """Bids her value over 1 + μ, and raises μ while she spends faster than her budget allows."""

    name = "pacer"
    stationary = True  # within an episode, if there are no results to observe
    rate: Positive = 1.0  # multiplies the steps of μ

    def start(self) -> None:
        joins, leaves, self.left = self.own_limits
        self.stay = self.rounds_left = max(min(leaves, self.horizon) - joins, 1)
        self.multiplier = 0.0  # μ

    def bid(self, outcome: Outcome) -> float:
        return outcome.value / (1 + self.multiplier)

    def bid_many(self, outcomes: Outcomes) -> Floats:
        return outcomes.value / (1 + self.multiplier)

    def observe(self, result: Result) -> None:
        self.adjust(result.price, 1)

    def end_episode(self, episode: Episode) -> None:
        if self.sale_terms is None:
            self.adjust(episode.paid, episode.rounds)

    def adjust(self, paid: float, rounds: int) -> None:
        allowed = self.left / self.rounds_left * rounds
        self.left, self.rounds_left = self.left - paid, max(self.rounds_left - rounds, 1)
        if 0 < allowed < math.inf:
            change = self.rate * math.sqrt(rounds / self.stay) * (paid / allowed - 1)
            self.multiplier = max((1 + self.multiplier) * (1 + min(max(change, -0.5), 1)) - 1, 0)
