"""Bidders who learn by trial, in each state, which share of their value to bid.

A local run compiles these methods (see `compiled_learners.py`), so they use only plain loops, and
keep what they learn in arrays.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le, Lt

from dynvcg.errors import InputError
from dynvcg.mechanisms.sealed import unit_price
from dynvcg.model.market import Floats, Ints
from dynvcg.strategies.base import Episode, Outcome, Outcomes, Result, Strategy
from dynvcg.strategies.builtin import Share

NonNegative = Annotated[float, Ge(0)]


@dataclass
class Learner(Strategy):
    """Bids one of `levels` shares of her value, from `lowest` to `highest`.

    Define `choose` and `learn`. Under sealed bids she chooses in every round. Against a seller who
    sets terms for whole episodes, she chooses once for each episode after a random first one.
    """

    stationary = True  # within an episode, if there are no results to observe
    levels: Annotated[int, Ge(2), Le(1000)] = 19
    lowest: NonNegative = 0.05
    highest: NonNegative = 0.95

    def choose(self, state: int) -> int:
        """The level to bid."""
        raise NotImplementedError("a Learner must define choose(state)")

    def learn(self, state: int, next_state: int) -> None:
        """Update `scores` from `payoffs`, which has NaN for the levels that she can't judge."""
        raise NotImplementedError("a Learner must define learn(state, next_state)")

    def start(self) -> None:
        if self.lowest >= self.highest:
            raise InputError("`highest` must be above `lowest`")
        states, terms = len(self.rewards), self.sale_terms
        self.shares = np.linspace(self.lowest, self.highest, self.levels).round(12)
        self.scores = np.zeros((states, self.levels))
        self.chances = np.ones((states, self.levels))  # of the last random choice
        self.payoffs = np.zeros(self.levels)  # as shares of `scale`
        self.scale = float(abs(self.rewards).max()) or 1.0
        self.chosen = np.zeros(states, np.int64)
        self.steps = np.zeros(states, np.int64)  # her choices so far
        self.values = np.zeros(terms.units if terms else 0)  # of the units in this round
        self.asked = np.zeros(1, np.int64)  # how many units that is
        self._last: list[tuple[Ints, Floats]] = []  # her choices in the last two episodes
        if terms is None:  # a draw in `bid` would make counts take her for a random strategy
            self.chosen[:], self.steps[:] = self.rng.integers(self.levels, size=states), 1
            self.chances /= self.levels

    def bid(self, outcome: Outcome) -> float:
        state, unit = outcome.state, self.asked[0]
        if self.sale_terms is not None:
            if unit == 0:
                self.decide(state)
            self.values[unit], self.asked[0] = outcome.value, unit + 1
        return float(self.shares[self.chosen[state]] * outcome.value)

    def bid_many(self, outcomes: Outcomes) -> Floats:
        """Without sealed bids, her shares are fixed within an episode."""
        return outcomes.value * self.shares[self.chosen].take(outcomes.state)

    def decide(self, state: int) -> None:
        self.chosen[state] = self.choose(state)
        self.steps[state] += 1

    def observe(self, result: Result) -> None:
        terms, utility = self.sale_terms, -result.price
        assert terms is not None
        informed = terms.tells_bid_to_win and terms.known_price
        if informed:
            for level in range(self.levels):
                self.payoffs[level] = self.imagine(level, result) / self.scale
        else:
            for level in range(self.levels):
                self.payoffs[level] = np.nan
            for unit in range(result.won):
                utility += self.values[unit]
            self.payoffs[self.chosen[result.state]] = utility / self.scale
        self.asked[0] = 0
        self.learn(result.state, result.next_state)

    def imagine(self, level: int, result: Result) -> float:
        """Her utility, had she bid at this level. A tie is won half of the time."""
        terms, share, units = self.sale_terms, self.shares[level], self.asked[0]
        rivals = result.rival_bids
        assert terms is not None and rivals is not None
        reserve, won, tied, total = terms.reserve[result.state], 0, 0, 0.0
        while won < units and share * self.values[won] >= max(rivals[won], reserve):
            tied += share * self.values[won] == rivals[won]
            won += 1
        for count in range(max(won - tied, 1), won + 1):
            lowest = share * self.values[count - 1]
            for unit in range(count, units + 1):
                lowest = min(lowest, rivals[unit]) if rivals[unit] >= reserve else lowest
            losing = max(reserve, rivals[count - 1])
            losing = max(losing, share * self.values[count]) if count < units else losing
            for unit in range(count):
                value = self.values[unit]
                total += value - unit_price(terms.weights, share * value, lowest, losing)
        return total / (1 + tied)

    def end_episode(self, episode: Episode) -> None:
        """This episode's terms follow from her bids in the last, so those get the credit."""
        if self.sale_terms is not None:
            return
        self._last = [*self._last[-1:], (self.chosen.copy(), self.chances.copy())]
        for state in range(len(self.steps)):
            if len(self._last) > 1:
                self.chosen[state], self.chances[state] = (part[state] for part in self._last[0])
                self.payoffs[:] = np.nan
                self.payoffs[self.chosen[state]] = episode.utility / self.scale
                self.learn(state, state)
            self.decide(state)

    def best(self, state: int) -> int:
        """The level with the highest score."""
        scores, best, top = self.scores[state], 0, -np.inf
        for level in range(self.levels):
            if scores[level] > top:
                best, top = level, scores[level]
        return best

    def draw(self, state: int, rate: float, uniform: float) -> int:
        """Draw a level in proportion to exp(rate × score), mixed with a share of uniform chances.

        The chances are left in `chances`.
        """
        scores, chances, total = self.scores[state], self.chances[state], 0.0
        top = scores[self.best(state)]
        for level in range(self.levels):
            chances[level] = math.exp(rate * (scores[level] - top))
            total += chances[level]
        left, drawn = self.rng.random(), 0
        for level in range(self.levels):
            chances[level] = (1 - uniform) * chances[level] / total + uniform / self.levels
            drawn = level if left >= 0 else drawn
            left -= chances[level]
        return drawn


@dataclass
class QLearner(Learner):
    """Learns the long-run value of each bid, and nearly always makes the best one."""

    name = "q-learner"
    rate: Share = 0.05
    discount: Annotated[float, Ge(0), Lt(1)] = 0.99
    explore: Share = 0.025  # the chance of a random bid, at first
    decay: NonNegative = 0.0002  # after t choices in a state, it is e^(−decay × t) times that
    initial: float = 100.0  # each bid's first score; 1 is her highest value

    def start(self) -> None:
        super().start()
        self.scores += self.initial

    def choose(self, state: int) -> int:
        draw = self.rng.random()  # the first test saves most calls of `exp`
        if draw < self.explore and draw < self.explore * math.exp(-self.decay * self.steps[state]):
            return int(self.rng.random() * self.levels)
        return self.best(state)

    def learn(self, state: int, next_state: int) -> None:
        scores, future = self.scores[state], self.scores[next_state, self.best(next_state)]
        for level in range(self.levels):
            if not math.isnan(self.payoffs[level]):
                target = self.payoffs[level] + self.discount * future
                scores[level] += self.rate * (target - scores[level])


@dataclass
class Hedge(Learner):
    """Prefers the bids that would have earned most so far. She must be told the bid to win."""

    name = "hedge"
    needs_bid_to_win = True
    rate: NonNegative = 1.0  # multiplies the usual √(8 ln(levels) / t)

    def choose(self, state: int) -> int:
        rate = self.rate * math.sqrt(8 * math.log(self.levels) / (self.steps[state] + 1))
        return self.draw(state, rate, 0.0)

    def learn(self, state: int, next_state: int) -> None:
        for level in range(self.levels):
            self.scores[state, level] += self.payoffs[level]


@dataclass
class Exp3(Learner):
    """As `hedge`, but she judges a bid only by the rounds in which she made it."""

    name = "exp3"
    rate: NonNegative = 1.0  # multiplies the usual √(ln(levels) / (levels × t))

    def choose(self, state: int) -> int:
        usual = math.sqrt(math.log(self.levels) / (self.levels * (self.steps[state] + 1)))
        return self.draw(state, self.rate * usual, min(1.0, self.levels * usual))

    def learn(self, state: int, next_state: int) -> None:
        level = self.chosen[state]
        self.scores[state, level] += self.payoffs[level] / self.chances[state, level]
