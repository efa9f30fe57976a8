"""A strategy that plays a policy under sealed bids: the meaning of observations and actions."""

from math import isnan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynvcg.errors import InputError
from dynvcg.model.market import Floats
from dynvcg.strategies.base import Bid, Outcomes, Result, Strategy


def observation_bounds(units: int, states: int, span: float) -> tuple[Floats, Floats]:
    """The lowest and the highest observation, for a bidder who would take this many units."""
    most = max(units, 1)
    high = np.array([*[span] * units, *[1] * (states + 1), span, most, most * span, span], float)
    low = -high
    low[units:-4] = low[-3] = 0
    return low, high


def read_bids(action: Any, units: int) -> list[float] | None:
    """The bid for each unit, or None for no bid."""
    if action is None:
        return None
    given = np.asarray(action)
    if given.dtype.kind in "iuf" and given.shape in ((), (1,), (units,)):
        bids: list[float] = given.ravel().tolist()
        if not any(map(isnan, bids)):
            return bids if len(bids) == units else bids * units
    raise ValueError(
        f"an action is a bid for each unit ({units} here), one bid for all, or None for no bid, "
        f"not {action!r:.80}"
    )


class SealedAgent(Strategy):
    """Before each sealed-bid sale, turns an observation into her bids. Define `act`.

    An observation holds what each unit would add to her value; for each state, 1 if the market is
    in it; and the share of the run that has passed. Four entries about the last sale follow: her
    bid for the first unit, the units that she won, her payment, and the bid to win. Each is 0 if
    there was none, or if she isn't told.
    """

    def act(self, observation: Floats) -> ArrayLike | None:
        """A bid for each unit, one bid for all, or None for no bid."""
        raise NotImplementedError(f"{type(self).__name__} must define act(observation)")

    def start(self) -> None:
        if self.sale_terms is None:
            raise InputError(
                "a SealedAgent bids before each sale. Choose a mechanism such as first-price, "
                "or extend Agent"
            )
        self._result: Result | None = None
        self._span = float(self.auction.span)

    def bid_many(self, outcomes: Outcomes) -> ArrayLike | Bid:
        """She observes results, so these are the units of a single round."""
        now = int(outcomes.round[0]), int(outcomes.state[0]), outcomes.value.tolist()
        bids = read_bids(self.act(self._observation(*now)), len(outcomes))
        return Bid(outcomes.value, withhold=True) if bids is None else bids

    def observe(self, result: Result) -> None:
        self._result = result

    def _observation(self, now: int, state: int, values: list[float]) -> Floats:
        units, span = len(values), self._span
        seen = [*values, *[0.0] * len(self.rewards), now / self.horizon, 0.0, 0.0, 0.0, 0.0]
        seen[units + state] = 1.0
        if last := self._result:
            bid, to_win = _within(last.bid or 0.0, span), _within(last.bid_to_win or 0.0, span)
            seen[-4:] = bid, last.won, _within(last.price, units * span), to_win
        return np.array(seen)


def _within(amount: float, limit: float) -> float:
    return limit if amount > limit else -limit if amount < -limit else amount
