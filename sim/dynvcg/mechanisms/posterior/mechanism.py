"""Learn dynamic VCG by posterior sampling.

After each episode the seller draws markets from her posterior, and solves each. She plays the
average of their best policies. A price rests on the best policy without the payer, so she sometimes
plays such a policy too. `accounts.py` has the prices.
"""

# ruff: noqa: RUF009  (a schedule is frozen, so it is safe as a default)

from dataclasses import dataclass

import numpy as np

from dynvcg.mechanisms.base import Disclosure, Evidence, Promises, SellerView, Terms
from dynvcg.mechanisms.constants import NonNegative, Positive
from dynvcg.mechanisms.posterior.accounts import Accounts
from dynvcg.mechanisms.posterior.beliefs import (
    Arms,
    KernelPosterior,
    ValuePosterior,
    borrowed_transitions,
)
from dynvcg.mechanisms.schedules import Geometric, Schedule, ScheduledMechanism
from dynvcg.model.market import Floats, Ints
from dynvcg.model.occupancy import occupancy
from dynvcg.model.possible import Possible
from dynvcg.planning.planner import Planner

# Draws lie only these shares as far from the mean as true ones, which would explore too much.
SPREAD, SPREAD_WITHOUT = 0.45, 0.8  # for the policy, and for the policies without a bidder
UNIFORM = 0.05  # in a state met N times, any allocation is tried with probability this / √N


@dataclass
class PosteriorVcg(ScheduledMechanism):
    needs_bid_squares = True
    episode_scale: Positive = 0.4
    schedule: Schedule = Geometric()
    explore: NonNegative = 0.4  # in a state met N times, explore with probability this / N^(1/3)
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
        self._bias = np.zeros(len(view.auction.states))
        self._draws = 2 * min(max(500 // len(self._bias), 2), 16)  # solving costs S³ for each

    def first_terms(self, disclosure: Disclosure | None) -> Terms:
        """Allocate uniformly at random, and charge nothing."""
        return Terms(
            self._uniform, np.zeros(self._arms.bidders), _notes(self._view.auction.span, 1)
        )

    def update(self, evidence: Evidence) -> Terms:
        arms, visits = self._arms, evidence.transitions.sum(axis=2)
        values = ValuePosterior.of(evidence, arms, self._view.auction.value_range)
        kernel = self.believe_kernel(
            evidence.transitions, borrowed_transitions(evidence.transitions)
        )
        mean_kernel = self._possible.fill_kernel(kernel.mean)

        # The best policy for the posterior means, and each bidder's contribution to it.
        means = arms.tables(values.mean)
        everyone = means.sum(axis=0)
        [welfare], [best], [self._bias] = self._solve(mean_kernel, everyone[None])
        holds = means[:, range(len(best)), best].any(axis=1)
        matter = np.flatnonzero(holds | (means.min(axis=(1, 2)) < 0))  # the others contribute 0
        contributions = np.zeros(arms.bidders)
        contributions[matter] = welfare - self._solve(mean_kernel, everyone - means[matter])[0]

        # Policy: the draws' best ones, and sometimes one that is best without a bidder.
        # Those borrow no transitions, so an allocation that is unlike the others gets tried.
        separate = self.believe_kernel(evidence.transitions, 0.0)
        moves = self._noise(
            np.array([kernel.deviation(self._bias), separate.deviation(self._bias)])
        )
        drawn = values.mean + self._noise(values.deviation[None])
        left_out = np.resize(self._view.rng.permutation(matter), self._draws // 2).repeat(2)
        drawn[self._draws :] *= arms.owners != left_out[:, None, None]
        actions = self._solve(mean_kernel, arms.welfare(drawn) + moves)[1]
        policy = self._mix(actions[: self._draws], actions[self._draws :], best, visits)

        # Prices: each bidder keeps her contribution, and pays the rest of what she bids.
        length = self.phases(evidence.episode + 1, evidence.rounds).stationary
        coming = occupancy(mean_kernel, policy)
        received = np.einsum("isa,sa->i", arms.tables(values.average_bid), visits)
        expected = np.einsum("isa,sa->i", means, coming)
        total = (
            received.sum() + length * expected.sum() + np.vdot(visits + length * coming, self._own)
        )
        regret = float(welfare - total / (evidence.rounds + length))
        prices = self._accounts.next_prices(
            evidence.rounds, length, received, expected, contributions, regret
        )
        spread = np.sqrt(kernel.mean * (1 - kernel.mean) * kernel.variance_share[..., None])
        widths = (4 * table.sum() / max(table.size, 1) for table in (values.deviation, spread))
        return Terms(policy, prices, _notes(*widths))

    def believe_kernel(self, transitions: Ints, prior: Ints | float) -> KernelPosterior:
        return KernelPosterior.of(transitions, prior)

    def _noise(self, deviation: Floats) -> Floats:
        """Normal noise for both sets of draws, from a table of deviations for each or for both."""
        shape = deviation.shape[1:]
        half = self._view.rng.standard_normal((self._draws // 2, 1, *shape))
        spreads = np.outer([SPREAD, SPREAD_WITHOUT], [1, -1])  # every second draw is mirrored
        noise: Floats = spreads[:, None, :, None, None] * deviation[:, None, None] * half
        return noise.reshape(2 * self._draws, *shape)

    def _solve(self, kernel: Floats, values: Floats) -> tuple[Floats, Ints, Floats]:
        """The best welfare [m], actions [m, S] and bias [m, S] for total values [m, S, A]."""
        rewards = self._possible.fill_rewards(self._own + values)
        planner = Planner(*rewards.shape[:2])
        planner.biases[:] = self._bias
        rho = planner.solve(kernel, kernel, rewards, delta=0.0).occupancies
        return np.einsum("msa,msa->m", rho, rewards), rho.argmax(axis=2), planner.biases

    def _shares(self, actions: Ints) -> Floats:
        """[S, A]: the average of m policies, each given as its actions [S]."""
        states, count = self._own.shape
        pairs = (actions + np.arange(states) * count).ravel()
        shares = np.bincount(pairs, minlength=self._own.size).reshape(states, count) / len(actions)
        return self._possible.restrict(shares)

    def _mix(self, played: Ints, explored: Ints, best: Ints, visits: Ints) -> Floats:
        others = self._shares(explored) * (self._shares(best[None]) == 0)
        found, met = others.sum(axis=1, keepdims=True), visits.sum(axis=1, keepdims=True) + 1.0
        chance = np.minimum(self.explore / np.cbrt(met), 1) * (found > 0)
        policy = (1 - chance) * self._shares(played) + chance * others / np.where(found, found, 1)
        mixed: Floats = policy + UNIFORM / np.sqrt(met) * (self._uniform - policy)
        return mixed


def _notes(reward_width: float, kernel_width: float) -> dict[str, float]:
    widths = {"kernel_width": kernel_width, "reward_width": reward_width}
    return widths | {"delta": 0, "restarts": 0, "fallbacks": 0}
