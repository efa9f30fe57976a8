"""The constants that the parts of a learning mechanism share."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le, Lt

from dynvcg.errors import InputError
from dynvcg.mechanisms.base import SellerView

Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Gt(0), Le(1)]
Risk = Annotated[float, Gt(0), Lt(1)]


@dataclass(frozen=True)
class Constants:
    states: int  # S
    actions: int  # A
    bidders: int  # n
    alpha: float  # α: no transition is less likely than this
    delta: float  # δ: the least share of rounds for each state and allocation
    zeta: float  # ζ: the probability that a confidence set misses the truth
    episode_scale: float

    @property
    def pairs(self) -> int:
        return self.states * self.actions

    @classmethod
    def checked(
        cls,
        view: SellerView,
        alpha: float | None,
        delta: float | None,
        epsilon: float,
        zeta: float,
        episode_scale: float,
    ) -> "Constants":
        """Compute α and δ if they are None, and raise InputError if either is too large."""
        states, actions = view.auction.shape
        if view.alpha <= 0:
            raise InputError(
                "market.transitions has zeros, but learning online needs every transition to have "
                "a probability of at least some α > 0. Set market.smoothing (0.1, say) to mix in "
                "a uniform move, or use the mechanism offline-vcg"
            )
        alpha = view.alpha if alpha is None else alpha
        if alpha * states > 1 + 1e-12:
            raise InputError(
                f"mechanism.alpha = {alpha:g} is impossible: with {states} states it can be at "
                f"most {1 / states:.6g}"
            )
        delta = epsilon * alpha / actions if delta is None else delta
        if not 0 < delta * states * actions <= 1 + 1e-12:
            raise InputError(
                f"mechanism.delta = {delta:g} is infeasible: {states * actions} pairs of state and "
                f"allocation can't each get that share of the rounds. Up to α/A = "
                f"{alpha / actions:.6g} is always feasible"
            )
        return cls(states, actions, len(view.auction.bidders), alpha, delta, zeta, episode_scale)
