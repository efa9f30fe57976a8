"""Learn dynamic VCG by posterior sampling.

After each episode the seller draws markets from her posterior, and solves each. She plays the
average of their best policies. A price rests on the best policy without the payer, so she sometimes
plays such a policy too. `prices.py` has the prices.
"""

# ruff: noqa: RUF009  (a schedule is frozen, so it is safe as a default)

from dataclasses import dataclass

import numpy as np

from dynvcg.mechanisms.base import Disclosure, Evidence, Promises, SellerView, Terms
from dynvcg.mechanisms.constants import NonNegative, Positive
from dynvcg.mechanisms.posterior.beliefs import (
    Arms,
    KernelPosterior,
    ValuePosterior,
    borrowed_transitions,
)
from dynvcg.mechanisms.posterior.plan import Plan
from dynvcg.mechanisms.posterior.prices import Accounts
from dynvcg.mechanisms.schedules import Geometric, Schedule, ScheduledMechanism
from dynvcg.model.market import Floats, Ints
from dynvcg.model.occupancy import occupancy
from dynvcg.model.possible import Possible

# Draws lie only these shares as far from the mean as true ones, which would explore too much.
SPREAD, SPREAD_WITHOUT = 0.45, 0.8  # for the policy, and for the policies without a bidder
COSTLY = 1.5  # an allocation is explored less if its noise is under this many times its shortfall
EARLY = 1000  # added to N in `explore`, because the draws explore enough at first
UNIFORM = 0.05  # in a state met N times, any allocation is tried with probability this / √N
_SPREADS = np.outer([SPREAD, SPREAD_WITHOUT], [1, -1]).reshape(2, 1, 2, 1, 1)  # in mirrored pairs


@dataclass
class PosteriorVcg(ScheduledMechanism):
    needs_bid_squares = True
    episode_scale: Positive = 0.4
    schedule: Schedule = Geometric()
    explore: NonNegative = 0.4  # in a state met N times, explore about this / N^(1/3) of the time
    pool: bool = True  # whether to use the public `receives` table

    def promises(self) -> Promises:
        return Promises(tends_to_vcg=True)

    def prepare(self, view: SellerView) -> None:
        super().prepare(view)
        self._view, self._arms = view, Arms(view.auction, self.pool)
        self._possible = Possible(view.seller_rewards)
        self._own = self._possible.fill_rewards(view.seller_rewards)
        self._uniform = self._possible.mask / self._possible.mask.sum(axis=1, keepdims=True)
        self._accounts = Accounts(len(view.auction.bidders))
        self._proven: Floats | float = -np.inf  # the highest lower bound so far on each mean bid
        self._bias = np.zeros(len(view.auction.states))
        states, actions = view.auction.shape  # a draw costs S³, and few allocations need few
        self._draws = 2 * min(max(500 // states, 2), 8 if actions <= 5 else 16)

    def first_terms(self, disclosure: Disclosure | None) -> Terms:
        """Allocate uniformly at random, and charge nothing."""
        return Terms(
            self._uniform, np.zeros(self._arms.bidders), _notes(self._view.auction.span, 1)
        )

    def update(self, evidence: Evidence) -> Terms:
        transitions, visits = evidence.transitions, evidence.transitions.sum(axis=2)
        values = ValuePosterior.of(evidence, self._arms, self._view.auction.value_range)
        kernel = separate = self.believe_kernel(transitions, 0.0)
        if (borrowed := borrowed_transitions(transitions)) is not None:
            kernel = self.believe_kernel(transitions, borrowed)
        plan = Plan(self._arms, self._own, self._possible, values.mean, kernel.mean, self._bias)
        self._bias = plan.bias

        # Exploring borrows no transitions, so an allocation that is unlike the others gets tried.
        variance = separate.variance(plan.bias)
        shared = variance if kernel is separate else kernel.variance(plan.bias)
        moves = np.sqrt([shared * kernel.variance_share, variance * separate.variance_share])
        actions = plan.best_actions(self._draw_values(values, plan.pivotal), self._noise(moves))
        noise = np.sqrt(self._arms.welfare(values.variance[None])[0] + variance)
        worth = noise / np.maximum(COSTLY * plan.shortfalls, noise + 1e-300)
        worth[range(len(worth)), plan.best] = 0
        policy = self._mix(actions[: self._draws], actions[self._draws :], worth, visits)

        # Bidding low at the end can't lower the cap on what earlier rounds cost.
        self._proven = np.maximum(self._proven, values.mean - 3 * values.deviation)
        costs = plan.round_prices(np.maximum(values.average_bid, self._proven))
        rounds = np.array([visits, occupancy(plan.kernel, policy)])  # so far, and in a coming one
        owed, per_round = np.einsum("isa,ksa->ki", costs, rounds)
        length = self.phases(evidence.episode + 1, evidence.rounds).stationary
        prices = self._accounts.charge(owed, per_round, length)
        return Terms(policy, prices, _notes(values.width, kernel.width))

    def believe_kernel(self, transitions: Ints, prior: Ints | float) -> KernelPosterior:
        return KernelPosterior.of(transitions, prior)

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

    def _mix(self, played: Ints, explored: Ints, worth: Floats, visits: Ints) -> Floats:
        """The policy. `worth` [S, A] scales how often each allocation is explored."""
        others = self._shares(explored) * (worth > 0)
        found, met = others.sum(axis=1, keepdims=True), visits.sum(axis=1, keepdims=True) + 1.0
        chances = (
            np.minimum(self.explore / np.cbrt(met + EARLY), 1)
            * worth
            * others
            / np.where(found, found, 1)
        )
        policy = (1 - chances.sum(axis=1, keepdims=True)) * self._shares(played) + chances
        mixed: Floats = policy + UNIFORM / np.sqrt(met) * (self._uniform - policy)
        return mixed


def _notes(reward_width: float, kernel_width: float) -> dict[str, float]:
    widths = {"kernel_width": kernel_width, "reward_width": reward_width}
    return widths | {"delta": 0, "restarts": 0, "fallbacks": 0}
