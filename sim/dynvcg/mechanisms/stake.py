"""Measure a market's gains from trade. Limits and tolerances are given as shares of them."""

from dataclasses import replace

import numpy as np

from dynvcg.model.items import ItemModel
from dynvcg.model.market import Floats, Model
from dynvcg.model.possible import Possible
from dynvcg.planning.items import optimise_items
from dynvcg.planning.known import as_kernel, optimise
from dynvcg.planning.oracles.choosing import exact_oracle


def stake(model: Model, best_welfare: float) -> float:
    """The gains from trade per round: the best welfare, less the best of the seller alone.

    It doesn't change with `value_range`, with an allocation that nobody would choose, or with
    what anyone gets whatever happens. Where the bidders add nothing, it is their largest mean
    value or, if they have none, the spread of the seller's own rewards.
    """
    parts = _unlisted_parts(model) if isinstance(model, ItemModel) else _listed_parts(model)
    values, alone, spread = parts
    least, most = values.min(axis=(1, 2)), values.max(axis=(1, 2))
    certain = np.clip(0, least, most)  # each bidder gets at least this, or loses at least this
    gains, largest = abs(best_welfare - certain.sum() - alone), (most - least).max()
    if gains > 1e-9 * max(abs(best_welfare), largest):
        return float(gains)
    return float(largest or spread)


def _listed_parts(model: Model) -> tuple[Floats, float, float]:
    """The bidders' values, the best welfare of the seller alone, and the spread of her rewards."""
    possible = Possible(model.seller_rewards)
    own, values = possible.fill_rewards(model.seller_rewards), possible.fill_rewards(model.rewards)
    alone = optimise(as_kernel(model.kernel), own[None]).gains[0, 0] if own.any() else 0.0
    return values, alone, np.ptp(own)


def _unlisted_parts(model: ItemModel) -> tuple[Floats, float, float]:
    items, reserve = model.auction.items, model.seller_rewards
    if not reserve.any():
        return model.rewards, 0.0, 0.0
    oracle = exact_oracle(items)
    alone = optimise_items(oracle, replace(model, rewards=np.zeros_like(model.rewards))).gain
    if model.rewards.any():  # the spread is not used then, and can be hard to compute
        return model.rewards, alone, 0.0
    worth, nothing = items.worth(reserve), np.zeros((len(reserve), items.moves.units + 1))
    extremes = np.stack([oracle.best(sign * worth, nothing) for sign in (1, -1)], axis=1)
    return model.rewards, alone, np.ptp(model.kept_value(extremes))
