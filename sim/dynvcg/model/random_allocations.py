"""Random allocations in an unlisted market. Every bundle of every bidder has a chance."""

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.items import Items
from dynvcg.model.market import Ints


def random_menu(items: Items, rng: np.random.Generator, states: int, entries: int) -> Ints:
    """[S, J, n]: in a random order, each bidder gets a random bundle, if it is still there.

    A crowd would always take every unit, and the seller would never see what selling less does. So
    every second allocation keeps a random number of units back.
    """
    picks = rng.integers(items.counts, size=(states * entries, len(items.counts)))
    orders = rng.random(picks.shape).argsort(axis=1)
    left = np.tile(items.supply, (len(picks), 1))
    _drop_what_is_gone(picks, orders, items.bundles, items.wanted, left)
    _sell_less(picks[::2], orders[::2], items, rng)
    return picks.reshape(states, entries, -1)


def _sell_less(picks: Ints, orders: Ints, items: Items, rng: np.random.Generator) -> None:
    """Keep the first winners in each order, up to a random share of the units that were sold."""
    rows = np.arange(len(picks))[:, None]
    sold = items.sizes[orders, picks[rows, orders]].cumsum(axis=1)
    picks[rows, orders] *= sold <= rng.integers(sold[:, -1:] + 1)


@compiled
def _drop_what_is_gone(picks: Ints, orders: Ints, bundles: Ints, wanted: Ints, left: Ints) -> None:
    for row in range(len(picks)):
        for seat in orders[row]:
            bundle = bundles[wanted[seat, picks[row, seat]]]
            for item, units in enumerate(bundle):
                if units > left[row, item]:
                    picks[row, seat] = 0
            if picks[row, seat]:
                for item, units in enumerate(bundle):
                    left[row, item] -= units
