"""Where IHMDP-VCG must end: VCG on the true kernel, among the policies that keep the floor δ.

No run is played here, and the LPs are solved by HiGHS, not by the mechanism's own planner.
"""

import numpy as np

import dynvcg
from dynvcg.mechanisms.ihmdp import IhmdpVcg
from dynvcg.planning.highs import OccupancyLP

STEPS = 1000  # into which a run is divided when a bidder's rule changes with time


class Limit:
    """The averages per round that the runs of a scenario tend to, as they grow longer."""

    def __init__(self, scenario):
        self.model, self.offline = dynvcg.load(scenario).model, dynvcg.solve(scenario)
        epsilon = scenario["mechanism"].get("epsilon", IhmdpVcg.epsilon)
        delta = epsilon * self.model.alpha / len(self.model.auction.actions)
        self.lp = OccupancyLP(self.model.kernel, self.model.kernel, delta)
        self.total = self.model.seller_rewards + self.model.rewards.sum(axis=0)
        self.welfare = self.best(self.total)
        without = [self.best(self.total - values) for values in self.model.rewards]
        self.utilities = self.welfare - np.array(without)

    def best(self, rewards):
        return np.vdot(self.lp.maximise(rewards), rewards)

    def regrets(self):
        """Welfare's, the seller's and the bidders', when all are truthful."""
        welfare = self.offline.welfare - self.welfare
        bidders = self.offline.utilities.sum() - self.utilities.sum()
        return np.array([welfare, welfare - bidders, bidders])

    def gain(self, seat, lie):
        """What one bidder gains by a lie, among truthful rivals.

        Her bids don't change the best welfare without her, so she gains what true welfare gains.
        The seller plans with the mean of all her bids so far, in each state and allocation.
        """
        values = self.model.rewards[seat]
        steps = STEPS if "fraction" in lie else 1
        believed, visits, sums = mean_bids(lie, values, 0), 0, 0
        for step in range(steps):
            rho = self.lp.maximise(self.total - values + believed)
            visits += rho
            sums += rho * mean_bids(lie, values, step / steps)
            believed = sums / visits
        return np.vdot(visits / steps, self.total) - self.welfare


def mean_bids(lie, values, elapsed):
    """Her mean bids [S, A] when the share `elapsed` of the run is over."""
    match lie["name"]:
        case "shade" | "overbid":
            return np.minimum(lie["factor"] * values, 1)
        case "sandbagger":
            return values * (elapsed >= lie["fraction"])
        case "late-switching":
            return values * (lie["factor"] if elapsed >= lie["fraction"] else 1)
    raise ValueError(f"no closed form for {lie['name']}")
