"""A strategy that plays a policy in the poster's order: the meaning of observations and actions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynvcg.model.market import Floats
from dynvcg.strategies.adaptive import Steering
from dynvcg.strategies.base import Episode, Outcomes

Vector = NDArray[np.float32]


def observation_size(states: int) -> int:
    return 3 + 2 * states


def read_markups(action: ArrayLike, states: int) -> Floats:
    """The markup for each state."""
    markup = np.asarray(action, np.float64)
    if markup.shape not in ((), (1,), (states,)) or np.isnan(markup).any():
        raise ValueError(f"an action is one number or {states}, one a state, not {action!r:.80}")
    return np.full(states, markup.clip(-1, 1))


class Agent(Steering):
    """Before each episode, turns an observation into an action. Define `act`.

    An action is a markup from −1 to 1 for each state, or one for all. She steers the seller's
    estimate towards (1 + markup) times her mean values, in each state from the first markup other
    than 0. Until then she bids her values there, exactly as `truthful` does.

    An observation lies in [−1, 1], and is all 0 before the first episode. It holds the share of
    the run that has passed; the last episode's value and payment per round, over the width of the
    value range; for each state, the share of its rounds in which she received something; and
    the last action.
    """

    def act(self, observation: Vector) -> ArrayLike:
        """The action for the next episode."""
        raise NotImplementedError(f"{type(self).__name__} must define act(observation)")

    def start(self) -> None:
        super().start()
        self.observation: Vector = np.zeros(observation_size(len(self.rewards)), np.float32)
        self.ended: Episode | None = None
        self._played = self.own_limits.joins
        self._steered = np.zeros(self.rewards.shape, bool)  # where a markup has not always been 0
        self._decide()

    def bid_many(self, outcomes: Outcomes) -> Floats:
        planned: Floats = outcomes.lookup(self.bids)
        if self._steered.all():
            return planned
        bids = np.where(outcomes.lookup(self._steered), planned, outcomes.value)
        # `end_episode` counts the planned bids, and later steering needs the true total.
        np.add.at(self._sums, (outcomes.state, outcomes.allocation), bids - planned)
        return bids

    def end_episode(self, episode: Episode) -> None:
        self.ended = episode
        self._played += episode.rounds
        scale = episode.rounds * self.auction.span
        won = (episode.visits * self.stakes).sum(axis=1) / np.maximum(episode.visits.sum(axis=1), 1)
        totals = self._played / self.horizon, episode.value / scale, episode.paid / scale
        self.observation = np.concatenate([totals, won, self._markup], dtype=np.float32).clip(-1, 1)
        self._decide()

    def take(self, action: ArrayLike) -> None:
        """Set the next episode's bids. Once for each observation."""
        self._markup = read_markups(action, len(self.rewards))
        self._steered[self._markup != 0] = True
        ended, self.ended = self.ended, None
        if ended is None:
            self.bids = self._report()
        else:
            super().end_episode(ended)

    def target(self, episode: Episode) -> Floats:
        return self._report()

    def _report(self) -> Floats:
        report: Floats = (1 + self._markup[:, None]) * self.rewards
        return report.clip(*self.auction.value_range)

    def _decide(self) -> None:
        if self._played < self.horizon:
            self.take(self.act(self.observation))
