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
from dynvcg.mechanisms.offline import welfare_tables
from dynvcg.mechanisms.posterior.beliefs import (
    Arms,
    KernelPosterior,
    ValuePosterior,
    borrowed_transitions,
)
from dynvcg.mechanisms.posterior.prices import Accounts, round_prices
from dynvcg.mechanisms.schedules import Geometric, Schedule, ScheduledMechanism
from dynvcg.model.market import Floats, Ints
from dynvcg.model.occupancy import occupancy
from dynvcg.model.possible import Possible
from dynvcg.planning.planner import Planner

# Draws lie only these shares as far from the mean as true ones, which would explore too much.
SPREAD, SPREAD_WITHOUT = 0.45, 0.8  # for the policy, and for the policies without a bidder
COSTLY = 1.5  # an allocation is explored less if its noise is under this many times its shortfall
EARLY = 1000  # added to N in `explore`, because the draws explore enough at first
UNIFORM = 0.05  # in a state met N times, any allocation is tried with probability this / √N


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

        # The best policy for the posterior means, with everyone and without each bidder.
        means = arms.tables(values.mean)
        everyone = means.sum(axis=0)
        [best], [self._bias] = self._solve(mean_kernel, everyone[None])
        holds = means[:, range(len(best)), best].any(axis=1)
        matter = np.flatnonzero(holds | (means.min(axis=(1, 2)) < 0))  # others change no policy
        biases = np.tile(self._bias, (1 + arms.bidders, 1))
        if len(matter):
            biases[1 + matter] = self._solve(mean_kernel, everyone - means[matter])[1]
        lost = self._shortfalls(mean_kernel, welfare_tables(self._own, means), biases)

        # Policy: the draws' best ones, and sometimes one that is best without a bidder.
        # Those borrow no transitions, so an allocation that is unlike the others gets tried.
        separate = self.believe_kernel(evidence.transitions, 0.0)
        moves = self._noise(
            np.array([kernel.deviation(self._bias), separate.deviation(self._bias)])
        )
        drawn = values.mean + self._noise(values.deviation[None])
        left_out = np.resize(
            self._view.rng.permutation(matter) if len(matter) else -1, self._draws // 2
        )
        drawn[self._draws :] *= arms.owners != left_out.repeat(2)[:, None, None]
        actions = self._solve(mean_kernel, arms.welfare(drawn) + moves)[0]
        noise = np.sqrt(arms.welfare(values.variance[None])[0] + separate.variance(self._bias))
        worth = np.minimum(
            np.divide(noise, COSTLY * lost[0], out=np.ones(noise.shape), where=lost[0] > 0), 1
        )
        worth[range(len(best)), best] = 0
        policy = self._mix(actions[: self._draws], actions[self._draws :], worth, visits)

        # Prices. Bidding low at the end can't lower the cap on what earlier rounds cost.
        self._proven = np.maximum(self._proven, values.mean - 3 * values.deviation)
        bids = arms.tables(np.maximum(values.average_bid, self._proven))
        costs = round_prices(
            arms.bundles, np.where(self._possible.mask, lost[0], np.inf), lost[1:], bids
        )
        rounds = np.array([visits, occupancy(mean_kernel, policy)])  # so far, and in a coming one
        owed, per_round = np.einsum("isa,ksa->ki", costs, rounds)
        length = self.phases(evidence.episode + 1, evidence.rounds).stationary
        prices = self._accounts.charge(owed, per_round, length)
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

    def _solve(self, kernel: Floats, values: Floats) -> tuple[Ints, Floats]:
        """The best actions [m, S] and their bias [m, S], for the bidders' totals [m, S, A]."""
        rewards = self._possible.fill_rewards(self._own + values)
        planner = Planner(*rewards.shape[:2])
        planner.biases[:] = self._bias
        rho = planner.solve(kernel, kernel, rewards, delta=0.0).occupancies
        return rho.argmax(axis=2), planner.biases

    def _shortfalls(self, kernel: Floats, welfare: Floats, biases: Floats) -> Floats:
        """[m, S, A]: how much worse each allocation is than the best, for m tables of welfare."""
        later = biases @ kernel.reshape(-1, len(kernel)).T
        totals = self._possible.fill_rewards(welfare) + later.reshape(welfare.shape)
        return np.asarray(totals.max(axis=2, keepdims=True) - totals)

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
