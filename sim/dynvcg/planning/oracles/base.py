"""What every oracle answers. An allocation's *total* is Σ_i values[i, b_i] + by_total[units sold].

Values may have any sign and shape, also for bundle 0. Those beyond a list's end are ignored.
"""

from abc import ABC, abstractmethod

import numpy as np

from dynvcg.model.items import Items
from dynvcg.model.market import Floats, Ints

NOBODY = -1  # the seat to leave out, for the market with all bidders


def fold(items: Items, values: Floats, reserve: Floats, ahead: Floats) -> tuple[Floats, Floats]:
    """An oracle's `values` and `by_total`, whose total is the welfare plus the future's value.

    It takes the bidders' values [..., n, B], the seller's value of each unit that she keeps
    [..., I], and the value of the future under each rule [..., R].
    """
    per_unit, by_total = items.moves.split(ahead)
    values = values - items.worth(reserve) + per_unit[..., None] * items.sizes
    return values, by_total + (reserve @ items.supply)[..., None]


def packed(table: Floats) -> Floats:
    """The table in one memory layout, so that a function of it is compiled only once."""
    return np.ascontiguousarray(table, np.float64)


class Oracle(ABC):
    """Finds allocations of these items. The same question always gets the same answer."""

    def __init__(self, items: Items) -> None:
        self.items = items

    @abstractmethod
    def best(self, values: Floats, by_total: Floats) -> Ints:
        """[m, n]: the best allocations for [m, n, B] and [m, U + 1]. Ties go to selling less."""

    @abstractmethod
    def given(self, values: Floats, by_total: Floats) -> Floats:
        """[n, B]: the best total in which each bidder gets each bundle; −∞ beyond her list."""

    def best_without(self, seats: Ints, values: Floats, reserve: Floats, ahead: Floats) -> Ints:
        """[m, S, n]: the best allocations in m markets. In each, one seat's values are 0.

        `values` [S, n, B], `reserve` [S, I] and `ahead` [m, S, R] are as in `fold`.
        """
        present = np.arange(values.shape[1]) != seats[:, None]
        return np.array(
            [
                self.best(*fold(self.items, values * mask[:, None], reserve, future))
                for mask, future in zip(present, ahead, strict=True)
            ]
        )
