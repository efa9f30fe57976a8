"""IHMDP-VCG, by Leon and Etesami: learn dynamic VCG online, in a market that never resets.

Episode k plays one policy. Its mixing phase is free and its stationary phase is priced. Then the
seller updates her confidence sets, her policy and her prices, in that order.
"""

# ruff: noqa: RUF009  (the parts are frozen, so they are safe as defaults)

from dataclasses import dataclass

import numpy as np

from dynvcg.errors import InputError
from dynvcg.mechanisms.base import (
    Disclosure,
    Evidence,
    Promises,
    SellerView,
    Terms,
)
from dynvcg.mechanisms.bounds import Bernstein, Bounds
from dynvcg.mechanisms.constants import Fraction
from dynvcg.mechanisms.floors import Fixed, Floor
from dynvcg.mechanisms.learner import Beliefs, Learner
from dynvcg.mechanisms.offline import welfare_tables
from dynvcg.mechanisms.prices import Plans, PosterPrice, PriceRule
from dynvcg.mechanisms.schedules import ScheduledMechanism
from dynvcg.model.market import Floats
from dynvcg.model.occupancy import induced_policy
from dynvcg.planning.planner import Planner


@dataclass
class IhmdpVcg(ScheduledMechanism):
    """The poster's algorithm."""

    name = "ihmdp-vcg"
    bounds: Bounds = Bernstein()
    floor: Floor = Fixed()
    price: PriceRule = PosterPrice()
    optimism: Fraction = 1.0  # the share of each confidence interval that the LPs may use
    pool: bool = True  # whether bids for the same bundle in `receives` share one estimate

    def promises(self) -> Promises:
        # ε is promised only where it sets the floor δ.
        uses_epsilon = self.delta is None and self.floor.uses_delta
        return Promises(
            epsilon=self.epsilon if uses_epsilon else None,
            tends_to_vcg=self.price.tends_to_vcg,
            overcharges=self.price.overcharges,
            faster="fast-vcg",
        )

    def prepare(self, view: SellerView) -> None:
        super().prepare(view)
        c = self.constants
        self.learner = Learner(view, c, self.bounds, self.pool, forgets=self.memory is not None)
        self._evidence: Evidence | None = None  # of the last update
        self.planner = Planner(c.bidders + 1, c.states)

    def check_kernel(self, kernel: Floats) -> None:
        """Refuse a δ that no policy can meet."""
        c = self.constants
        delta, safe = self.floor.delta(c, 0), kernel.min() / c.actions
        if self.delta is None or delta <= safe:
            return
        met = Planner(1, c.states).solve(kernel, kernel, np.zeros((1, *kernel.shape[:2])), delta)
        if met.delta < delta:
            raise InputError(
                f"mechanism.delta = {self.delta:g} is infeasible: no policy gives every state and "
                f"allocation of this market that share of the rounds. "
                f"{max(met.delta, safe):.6g} is feasible"
            )

    def first_terms(self, disclosure: Disclosure | None) -> Terms:
        """Allocate uniformly at random, and charge nothing."""
        c = self.constants
        notes = _notes(self.learner.prior(), self.floor.delta(c, 0), fallbacks=0)
        possible = self.learner.possible.mask
        return Terms(possible / possible.sum(axis=1, keepdims=True), np.zeros(c.bidders), notes)

    def update(self, evidence: Evidence) -> Terms:
        # Confidence sets: 𝒫 for the kernel, and lower and upper bounds ř, r̂ for the rewards.
        self._evidence = evidence
        beliefs = self.believe(evidence)

        # Policy: over the shrunk polytope Δ_δ(𝒫), q̂ maximises ⟨q, R̂⟩ and q̂_−i ⟨q, R̂_−i⟩.
        box = beliefs.kernel.narrowed(self.optimism)
        upper_rewards = beliefs.rewards.narrowed(self.optimism).high
        optimistic_welfare = welfare_tables(beliefs.seller_rewards, upper_rewards)
        delta = self.floor.delta(self.constants, evidence.rounds)
        best = self.planner.solve(box.low, box.high, optimistic_welfare, delta)
        policies = self.floor.explore(induced_policy(best.occupancies), beliefs.visits)

        # Prices: p_i = ⟨q̂_−i, R̂_−i⟩ − ⟨q̂, Ř_−i⟩, under the poster's rule.
        prices = self.price.prices(beliefs, Plans(best.occupancies, policies))
        policy = self.learner.possible.restrict(policies[0])
        return Terms(policy, prices, _notes(beliefs, best.delta, best.fallbacks))

    def revise(self, view: SellerView, evidence: Evidence, disclosure: Disclosure | None) -> Terms:
        """Beyond the poster: plan again, with the last update's confidence sets."""
        self.learner.see(view)
        return self.update(self._evidence) if self._evidence else self.first_terms(None)

    def believe(self, evidence: Evidence) -> Beliefs:
        """The confidence sets to plan with, after adding the evidence."""
        return self.learner.update(self._fading(evidence))


def _notes(beliefs: Beliefs, delta: float, fallbacks: int) -> dict[str, float]:
    return {
        "kernel_width": beliefs.kernel.width,
        "reward_width": beliefs.rewards.width,
        "delta": delta,
        "restarts": beliefs.restarts,
        "fallbacks": fallbacks,
    }
