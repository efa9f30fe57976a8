"""Posterior sampling in a market whose allocations are listed."""

import numpy as np

from dynvcg.mechanisms.base import Evidence, SellerView
from dynvcg.mechanisms.posterior.beliefs import (
    Arms,
    KernelPosterior,
    ValuePosterior,
    borrowed_transitions,
)
from dynvcg.mechanisms.posterior.plan import MeanPlan
from dynvcg.mechanisms.posterior.sampling import (
    HOPE,
    Decision,
    Outlook,
    Policy,
    highest_bound,
    mix,
    worth_exploring,
)
from dynvcg.model.market import Bools, Floats, Ints
from dynvcg.model.occupancy import occupancy
from dynvcg.model.possible import Possible

# Draws lie only these shares as far from the mean as true ones, which would explore too much.
SPREAD, SPREAD_WITHOUT = 0.45, 0.8  # for the policy, and for the policies without a bidder
_SPREADS = np.outer([SPREAD, SPREAD_WITHOUT], [1, -1]).reshape(2, 1, 2, 1, 1)  # in mirrored pairs


class ListedSampler:
    def __init__(self, view: SellerView, outlook: Outlook, explore: float, pool: bool) -> None:
        self._outlook, self._explore = outlook, explore
        self._arms = Arms(view.auction, pool)
        self.see(view)
        self._proven: Floats | float = -np.inf  # the highest lower bound so far on each mean bid
        self._bias = np.zeros(len(view.auction.states))
        states, actions = view.auction.shape  # a draw costs S³, and few allocations need few
        self._draws = 2 * min(max(500 // states, 2), 8 if actions <= 5 else 16)

    def see(self, view: SellerView) -> None:
        self._view, own = view, view.among_present()[1]
        self._possible = Possible(own)
        self._own = self._possible.fill_rewards(own)
        self._uniform = self._possible.mask / self._possible.mask.sum(axis=1, keepdims=True)

    def first_policy(self) -> Policy:
        return Policy(self._uniform)

    def decide(self, evidence: Evidence, newcomers: Bools, kept: float) -> Decision:
        transitions, visits = evidence.transitions, evidence.transitions.sum(axis=2)
        values = ValuePosterior.of(evidence, self._arms, self._view.auction.value_range)
        values = values.only(self._view.present[self._arms.owners])
        kernel = separate = self._kernel(transitions, 0.0)
        if (borrowed := borrowed_transitions(transitions)) is not None:
            kernel = self._kernel(transitions, borrowed)
        plan = MeanPlan(self._arms, self._own, self._possible, values.mean, kernel.mean, self._bias)
        self._bias = plan.bias

        # Exploring borrows no transitions, so an allocation that is unlike the others gets tried.
        variance = separate.variance(plan.bias)
        shared = variance if kernel is separate else kernel.variance(plan.bias)
        moves = np.sqrt([shared * kernel.variance_share, variance * separate.variance_share])
        drawn = self._draw_values(values, plan.pivotal)
        drawn[: self._draws // 2] += HOPE * values.deviation * newcomers[self._arms.owners]
        actions = plan.best_actions(drawn, self._noise(moves))
        noise = np.sqrt(self._arms.welfare(values.variance[None])[0] + variance)
        worth = worth_exploring(noise, plan.shortfalls)
        worth[range(len(worth)), plan.best] = 0
        played, explored = map(self._shares, (actions[: self._draws], actions[self._draws :]))
        policy = mix(played, explored, self._uniform, worth, visits.sum(axis=1), self._explore)

        # Bidding low at the end can't lower the cap on what earlier rounds cost.
        self._proven = highest_bound(self._proven, values.mean - 3 * values.deviation, kept)
        costs = plan.round_prices(np.maximum(values.average_bid, self._proven))
        coming = occupancy(plan.kernel, policy)[None]
        return Decision(Policy(policy), costs, coming, values.width, kernel.width)

    def _kernel(self, transitions: Ints, prior: Ints | float) -> KernelPosterior:
        kernel = KernelPosterior.of(transitions, prior)
        mean, kept = self._outlook(kernel.mean, transitions.sum(axis=(1, 2), dtype=np.float64))
        return KernelPosterior(mean, kernel.variance_share * kept**2)

    def _draw_values(self, values: ValuePosterior, pivotal: Ints) -> Floats:
        """[2 × draws, S, K]. In the second half, each pair of draws leaves out one bidder."""
        drawn = values.mean + self._noise(values.deviation[None])
        if len(pivotal):
            turns = np.arange(self._draws) // 2 % len(pivotal)
            left_out = self._view.rng.permutation(pivotal)[turns]
            drawn[self._draws :] *= self._arms.owners != left_out[:, None, None]
        return drawn

    def _noise(self, deviation: Floats) -> Floats:
        """Normal noise for both sets of draws, from a table of deviations for each or for both."""
        shape = deviation.shape[1:]
        half = self._view.rng.standard_normal((self._draws // 2, 1, *shape))
        noise: Floats = _SPREADS * deviation[:, None, None] * half
        return noise.reshape(2 * self._draws, *shape)

    def _shares(self, actions: Ints) -> Floats:
        """[S, A]: the average of m policies, each given as its actions [S]."""
        states, count = self._own.shape
        pairs = (actions + np.arange(states) * count).ravel()
        shares = np.bincount(pairs, minlength=self._own.size).reshape(states, count) / len(actions)
        return self._possible.restrict(shares)
