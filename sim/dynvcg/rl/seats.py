"""The strategies that fill an environment's seats, one for each order of a round.

Each waits for `step` to bring her actions. She extends the class that plays a trained policy, so
that a policy bids in a run as it did in training. She is given only her own bidder's data.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dynvcg.engine.setup import Setup
from dynvcg.model.market import Floats
from dynvcg.rl.agent import Agent, observation_size, read_markups
from dynvcg.rl.sealed_agent import SealedAgent, observation_bounds, read_bids
from dynvcg.roles.bidder import Bidder
from dynvcg.roles.sealed.bidder import SealedBidder
from dynvcg.strategies.base import Outcome

Array = NDArray[Any]
Bounds = tuple[Array, Array]  # the lowest and the highest entries
Info = dict[str, Any]


class AgentSeat(Protocol):
    @staticmethod
    def bounds(setup: Setup, seat: int) -> tuple[Bounds, Bounds]:
        """The bounds of her observations, and those of her actions."""

    @staticmethod
    def step_end(now: int) -> int | None:
        """The round before which a step from `now` stops. None is the episode's end."""

    def look(self, bidder: Any, now: int, state: int) -> Array:
        """Her observation before this round."""

    def read(self, action: Any) -> Any:
        """The action as `take` needs it. Raises ValueError if it is wrong, and changes nothing."""

    def take(self, action: Any) -> None:
        """Set her bids for the next step."""

    def reward(self) -> tuple[float, Info]:
        """The last step's reward and information: 0 and none, if she had no part in it."""


class EpisodeSeat(Agent):
    """In the poster's order, a step is one of the seller's episodes."""

    @staticmethod
    def bounds(setup: Setup, seat: int) -> tuple[Bounds, Bounds]:
        states = len(setup.model.auction.states)
        seen, markups = np.ones(observation_size(states), np.float32), np.ones(states, np.float32)
        return (-seen, seen), (-markups, markups)

    @staticmethod
    def step_end(now: int) -> None:
        return None

    def look(self, bidder: Bidder, now: int, state: int) -> Array:
        return self.observation.copy()

    def read(self, action: Any) -> Floats:
        return read_markups(action, len(self.rewards))

    def reward(self) -> tuple[float, Info]:
        if (episode := self.ended) is None:
            return 0.0, {}
        info = {"rounds": episode.rounds, "utility": episode.utility}
        return (episode.value - episode.paid) / self.horizon, info

    def _decide(self) -> None:
        pass


class SaleSeat(SealedAgent):
    """Under sealed bids, a step is one round."""

    @staticmethod
    def bounds(setup: Setup, seat: int) -> tuple[Bounds, Bounds]:
        assert setup.sealed is not None
        auction, units = setup.model.auction, len(setup.sealed.lots.alone[seat]) - 1
        low, high = (np.full(units, end, np.float64) for end in auction.value_range)
        return observation_bounds(units, len(auction.states), auction.span), (low, high)

    @staticmethod
    def step_end(now: int) -> int:
        return now + 1

    def look(self, bidder: SealedBidder, now: int, state: int) -> Array:
        self._values = bidder.unit_values(now, state)
        return self._observation(now, state, self._values)

    def read(self, action: Any) -> list[float] | None:
        return read_bids(action, len(self._values))

    def take(self, action: list[float] | None) -> None:
        self._bids, self._result = iter(action or ()), None

    def bid(self, outcome: Outcome) -> float | None:
        return next(self._bids, None)

    def reward(self) -> tuple[float, Info]:
        if (result := self._result) is None:
            return 0.0, {}
        return sum(self._values[: result.won]) - result.price, {
            key: getattr(result, key) for key in result.__slots__
        }
