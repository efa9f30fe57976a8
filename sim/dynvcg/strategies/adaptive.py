"""Strategies that change their reports from one episode to the next."""

from dataclasses import dataclass

import numpy as np

from dynvcg.model.market import Floats
from dynvcg.strategies.base import Episode
from dynvcg.strategies.builtin import Share, Tabular


class Steering(Tabular):
    """Bids whatever moves the seller's mean of all her bids so far to a `target`."""

    needs_learning_seller = True

    def start(self) -> None:
        self.bids = self.rewards.copy()
        self._counts, self._sums = np.zeros_like(self.rewards), np.zeros_like(self.rewards)

    def values_changed(self) -> None:
        """Her next `target` follows the new values."""

    def target(self, episode: Episode) -> Floats:
        """The [S, A] means that she wants the seller to hold after the next episode."""
        raise NotImplementedError

    def end_episode(self, episode: Episode) -> None:
        self._counts += episode.visits
        self._sums += episode.visits * self.bids
        target = self.target(episode)
        shortfall = target * self._counts - self._sums
        expected = np.maximum(episode.visits, self._counts / episode.number).clip(min=1)
        self.bids = np.clip(target + shortfall / expected, *self.auction.value_range)


@dataclass
class Spiteful(Steering):
    """Raises her reports by `step` of the range where she loses, and lowers them where she wins."""

    name = "spiteful"
    step: Share = 0.02

    def start(self) -> None:
        super().start()
        self.markup = np.zeros(len(self.rewards))

    def target(self, episode: Episode) -> Floats:
        won = 2 * (episode.visits * self.stakes).sum(axis=1) > episode.visits.sum(axis=1)
        self.markup = np.clip(self.markup + self.step * np.where(won, -5, 1), 0, 1)
        raised = self.rewards + self.auction.span * self.markup[:, None] * self.stakes
        return np.minimum(raised, self.auction.value_range[1])


@dataclass
class Adaptive(Steering):
    """Scales her reported means by `step` at a time, and reverses when her utility falls."""

    name = "adaptive"
    step: Share = 0.05

    def start(self) -> None:
        super().start()
        self.factor, self.direction = 1.0, -1
        self.before = -np.inf

    def target(self, episode: Episode) -> Floats:
        # A change shows in prices and allocations two episodes on. The first episode is free.
        if episode.number % 2 == 0:
            if episode.utility < self.before:
                self.direction = -self.direction
            self.before = episode.utility
            self.factor = min(max(self.factor + self.direction * self.step, 0.0), 2.0)
        return np.clip(self.factor * self.rewards, *self.auction.value_range)
