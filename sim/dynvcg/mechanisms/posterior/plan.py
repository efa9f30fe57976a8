"""Offline VCG on the posterior means, for a market whose allocations are listed."""

import numpy as np

from dynvcg.mechanisms.offline import welfare_tables
from dynvcg.mechanisms.posterior.beliefs import Arms
from dynvcg.mechanisms.posterior.prices import round_prices
from dynvcg.model.market import Floats, Ints
from dynvcg.model.possible import Possible
from dynvcg.planning.planner import Planner


class MeanPlan:
    """The best policy with everyone, and without each bidder. `bias` is a first guess."""

    def __init__(
        self,
        arms: Arms,
        own: Floats,
        possible: Possible,
        values: Floats,
        kernel: Floats,
        bias: Floats,
    ) -> None:
        self._arms, self._own, self._possible = arms, own, possible
        self.kernel, self.bias = possible.fill_kernel(kernel), bias
        means = arms.tables(values)
        welfare = possible.fill_rewards(welfare_tables(own, means))
        [self.best], [self.bias] = self._solve(welfare[:1])
        holds = means[:, range(len(own)), self.best].any(axis=1)
        # Leaving out any other bidder changes no policy.
        self.pivotal = np.flatnonzero(holds | (means.min(axis=(1, 2)) < 0))
        biases = self.bias[None].repeat(len(welfare), axis=0)
        if len(self.pivotal):
            biases[1 + self.pivotal] = self._solve(welfare[1 + self.pivotal])[1]
        totals = welfare + (biases @ self.kernel.reshape(-1, len(own)).T).reshape(welfare.shape)
        lost = totals.max(axis=2, keepdims=True) - totals
        self.shortfalls: Floats = np.where(possible.mask, lost[0], np.inf)  # [S, A]
        self._without = lost[1:]

    def best_actions(self, values: Floats, bonus: Floats) -> Ints:
        """[m, S]: the best policies for other values of the arms [m, S, K], plus `bonus`."""
        rewards = self._own + self._arms.welfare(values) + bonus
        return self._solve(self._possible.fill_rewards(rewards))[0]

    def round_prices(self, bids: Floats) -> Floats:
        """[n, S, A]: what a round costs each bidder, given the arms' mean bids [S, K]."""
        bundles, tables = self._arms.bundles, self._arms.tables(bids)
        return round_prices(bundles, self.shortfalls, self._without, tables)

    def _solve(self, rewards: Floats) -> tuple[Ints, Floats]:
        planner = Planner(*rewards.shape[:2])
        planner.biases[:] = self.bias
        rho = planner.solve(self.kernel, self.kernel, rewards, delta=0.0).occupancies
        return rho.argmax(axis=2), planner.biases
