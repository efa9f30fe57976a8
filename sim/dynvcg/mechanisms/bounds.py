"""Confidence intervals for transition probabilities, and for mean bids scaled to [0, 1]."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import log

import numpy as np

from dynvcg.jit import compiled
from dynvcg.mechanisms.constants import Constants, NonNegative
from dynvcg.model.market import Floats
from dynvcg.plugins.base import Pluggable


class Bounds(Pluggable, ABC):
    """Both methods return (low, high), shaped as `means`. The learner clips them to [0, 1]."""

    kind = "bounds"
    homes = (__name__,)

    @abstractmethod
    def transitions(
        self, constants: Constants, episode: int, means: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        """Intervals around the frequencies [S, A, S] seen in `counts` [S, A, 1] visits."""

    @abstractmethod
    def rewards(
        self, constants: Constants, episode: int, means: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        """Intervals around the means [n, S, A] of `counts` [n, S, A] bids."""


@dataclass(frozen=True)
class Bernstein(Bounds):
    """Empirical Bernstein for the kernel, and Hoeffding for the bids."""

    name = "bernstein"
    variance_term: NonNegative = 2.0
    range_term: NonNegative = 14 / 3
    reward_term: NonNegative = 2.0

    def transitions(
        self, constants: Constants, episode: int, means: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        level = log(constants.pairs * episode / constants.zeta)
        return _bernstein(means, counts, level, self.variance_term, self.range_term)

    def rewards(
        self, constants: Constants, episode: int, means: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        level = log(constants.pairs * episode * max(1, constants.bidders) / constants.zeta)
        return _hoeffding(means, counts, self.reward_term * level)


@dataclass(frozen=True)
class Chernoff(Bounds):
    """Every μ with N·KL(mean, μ) ≤ ln(2 √N / ζ'), where ζ is split evenly over all intervals.

    A variable in [0, 1] has no larger a moment generating function than a Bernoulli one with its
    mean. Bernoulli likelihood ratios, mixed over a Beta(½, ½) prior, therefore form a
    supermartingale, and by Ville's inequality these intervals hold at all times at once.
    """

    name = "kl"

    def transitions(
        self, constants: Constants, episode: int, means: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        return self.rewards(constants, episode, means, counts)

    def rewards(
        self, constants: Constants, episode: int, means: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        intervals = constants.pairs * (constants.states + constants.bidders)
        level = log(2 * intervals / constants.zeta)
        ends = _kl_intervals(means.reshape(counts.size, -1), counts.ravel(), level)
        return ends[0].reshape(means.shape), ends[1].reshape(means.shape)


@compiled
def _hoeffding(means: Floats, counts: Floats, level: float) -> tuple[Floats, Floats]:
    low, high = np.empty(means.shape), np.empty(means.shape)
    for at, mean in np.ndenumerate(means):
        radius = np.sqrt(level / np.maximum(1.0, counts[at]))
        low[at], high[at] = mean - radius, mean + radius
    return low, high


@compiled
def _bernstein(
    means: Floats, counts: Floats, level: float, variance_term: float, range_term: float
) -> tuple[Floats, Floats]:
    low, high = np.empty(means.shape), np.empty(means.shape)
    for s, a in np.ndindex(means.shape[:2]):
        rate = level / max(1.0, counts[s, a, 0] - 1)
        for t, mean in enumerate(means[s, a]):
            radius = variance_term * np.sqrt(mean * rate) + range_term * rate
            low[s, a, t], high[s, a, t] = mean - radius, mean + radius
    return low, high


@compiled
def _kl_intervals(means: Floats, counts: Floats, level: float) -> tuple[Floats, Floats]:
    low, high = np.zeros(means.shape), np.ones(means.shape)
    for row, count in enumerate(counts):
        if count > 0:
            budget = (level + 0.5 * np.log(count)) / count
            for column, mean in enumerate(means[row]):
                low[row, column] = 1 - _kl_upper(1 - mean, budget)
                high[row, column] = _kl_upper(mean, budget)
    return low, high


@compiled
def _kl_upper(mean: float, budget: float) -> float:
    """The largest μ with KL(mean, μ) ≤ budget. Newton's method approaches it from above."""
    if mean <= 0:
        return float(-np.expm1(-budget))
    if mean >= 1:
        return 1.0
    rest = 1 - mean
    entropy = -mean * np.log(mean) - rest * np.log(rest)
    mu: float = min(  # three upper bounds on μ, from simpler lower bounds on KL
        mean + budget + np.sqrt(budget * (budget + 2 * mean)),
        mean + np.sqrt(2 * budget * rest),
        1 - np.exp(-(budget + entropy) / rest),
    )
    while mean < mu < 1:
        excess = -mean * np.log(mu) - rest * np.log(1 - mu) - entropy - budget
        step = excess * mu * (1 - mu) / (mu - mean)
        mu -= max(step, 0.0)
        if step <= 0.02 * min(mu - mean, 1 - mu) + 1e-15:
            break
    return mu
