"""Exploration floors: how often, at least, a learning mechanism tries each allocation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dynvcg.mechanisms.constants import Constants, Fraction, Positive
from dynvcg.model.market import Floats, Ints
from dynvcg.plugins.base import Pluggable


class Floor(Pluggable):
    """A floor on the occupancy measure inside the LPs, on the policies after them, or both."""

    kind = "floor"
    homes = (__name__,)
    uses_delta: ClassVar[bool] = False  # whether the floor depends on `constants.delta`

    def delta(self, constants: Constants, rounds: int) -> float:
        """The least ρ(s, a) that the LPs allow."""
        return 0.0

    def explore(self, policies: Floats, visits: Ints) -> Floats:
        """The policies [n + 1, S, A] to play, given the LPs' and the visits [S, A] so far."""
        return policies


@dataclass(frozen=True)
class Fixed(Floor):
    """The poster's shrunk polytope: ρ(s, a) ≥ δ for ever."""

    name = "fixed"
    uses_delta = True

    def delta(self, constants: Constants, rounds: int) -> float:
        return constants.delta


@dataclass(frozen=True)
class Falling(Floor):
    """δ until round `after`, then falling like t^(−1/3)."""

    name = "falling"
    uses_delta = True
    after: Positive = 100_000.0
    power: Fraction = 1 / 3

    def delta(self, constants: Constants, rounds: int) -> float:
        return float(constants.delta * (self.after / max(self.after, rounds)) ** self.power)


@dataclass(frozen=True)
class PerState(Floor):
    """In a state visited N times, allocate at random with probability `scale` / N^(1/3).

    Unlike δ, this is feasible however rare a state is. The plans without a bidder explore in
    the same way, so a losing bidder pays nothing for exploration. Bids don't affect it.
    """

    name = "per-state"
    scale: Positive = 0.45
    power: Fraction = 1 / 3

    def explore(self, policies: Floats, visits: Ints) -> Floats:
        state_visits = 1.0 + visits.sum(axis=1, keepdims=True)
        chance = np.minimum(1.0, self.scale / state_visits**self.power)
        mixed: Floats = (1 - chance) * policies + chance / visits.shape[1]
        return mixed
