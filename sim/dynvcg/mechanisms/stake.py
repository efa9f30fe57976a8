"""Measure a market's gains from trade. Limits and tolerances are given as shares of them."""

import numpy as np

from dynvcg.model.market import Model
from dynvcg.model.possible import Possible
from dynvcg.planning.known import optimise


def stake(model: Model, best_welfare: float) -> float:
    """The gains from trade per round: the best welfare, less the best of the seller alone.

    It doesn't change with `value_range`, with an allocation that nobody would choose, or with
    what anyone gets whatever happens. Where the bidders add nothing, it is their largest mean
    value or, if they have none, the spread of the seller's own rewards.
    """
    possible = Possible(model.seller_rewards)
    own, values = possible.fill_rewards(model.seller_rewards), possible.fill_rewards(model.rewards)
    least, most = values.min(axis=(1, 2)), values.max(axis=(1, 2))
    certain = np.clip(0, least, most)  # each bidder gets at least this, or loses at least this
    alone = optimise(model.kernel, own[None]).gains[0, 0] if own.any() else 0.0
    gains, largest = abs(best_welfare - certain.sum() - alone), (most - least).max()
    if gains > 1e-9 * max(abs(best_welfare), largest):
        return float(gains)
    return float(largest or np.ptp(own))
