"""How much is at stake in a market. Limits and tolerances are shares of it."""

import numpy as np

from dynvcg.model.market import Model
from dynvcg.model.occupancy import occupancy
from dynvcg.model.possible import Possible
from dynvcg.planning.known import optimise


def stake(model: Model, best_welfare: float) -> float:
    """The gains from trade per round: the best welfare, less the best of the seller alone.

    It doesn't change with `value_range`, with a constant added to the seller's rewards, or with
    an allocation that nobody would choose. Where the bidders add nothing, it is their largest
    mean value or, if they have none, what random allocation would lose.
    """
    possible = Possible(model.seller_rewards)
    own = possible.fill_rewards(model.seller_rewards)
    alone = optimise(model.kernel, own[None]).gains[0, 0] if own.any() else 0.0
    largest_value = np.abs(model.rewards).max(initial=0, where=possible.mask)
    gains = abs(best_welfare - alone)
    if gains > 1e-9 * max(abs(best_welfare), largest_value):
        return float(gains)
    return float(largest_value) or cost_of_random_allocation(model, best_welfare)


def cost_of_random_allocation(model: Model, best_welfare: float) -> float:
    """The welfare per round that is lost by choosing among the allocations uniformly."""
    welfare = model.seller_rewards + model.rewards.sum(axis=0)
    uniform = occupancy(model.kernel, np.full(welfare.shape, 1 / welfare.shape[1]))
    average = np.vdot(uniform, Possible(model.seller_rewards).fill_rewards(welfare))
    return max(best_welfare - float(average), 0.0)
