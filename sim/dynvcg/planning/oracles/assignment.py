"""Every bundle is a single unit: an assignment problem, solved by successive longest paths.

A bidder's *place* is 0 if she gets nothing, and otherwise 1 + her item. An edge from one place to
another has the largest gain from moving one bidder along it. The longest path from place 0 to an
item with a free unit turns the best sale of k units into the best sale of k + 1. So one pass
answers every `by_total`, and an item with many units is still one place.
"""

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.items import Items
from dynvcg.model.market import Floats, Ints
from dynvcg.planning.oracles.base import Oracle, packed

_TIE = 1e-13  # a share of the largest value


class Assignment(Oracle):
    def __init__(self, items: Items) -> None:
        super().__init__(items)
        self._places = (items.bundles @ np.arange(1, len(items.names) + 1))[items.wanted]

    def best(self, values: Floats, by_total: Floats) -> Ints:
        places = np.empty(values.shape[:2], np.int64)
        for table, (own, extra) in enumerate(zip(packed(values), by_total, strict=True)):
            _, totals, sales, tie = _sales(own, self._places, self.items.supply)
            totals += extra[: len(totals)]
            places[table] = sales[np.argmax(totals >= totals.max() - tie)]
        allocations = np.zeros_like(places)
        tables, seats = np.nonzero(places)
        allocations[tables, seats] = (self._places[seats] == places[tables, seats, None]).argmax(1)
        return allocations

    def given(self, values: Floats, by_total: Floats) -> Floats:
        """Move the bidder, and repair the sale along the longest path back to her old place."""
        worth, totals, sales, tie = _sales(packed(values), self._places, self.items.supply)
        totals += by_total[: len(totals)]
        best, seats = np.full(worth.shape, -np.inf), np.arange(len(worth))
        for sold, places in enumerate(sales):
            # With a constant `by_total`, one move changes the best number sold by at most 1.
            if np.ptp(by_total) or abs(sold - totals.argmax()) <= 1:
                moves = worth - worth[seats, places, None]
                repairs = _longest_paths(moves, places, self.items.supply, tie)
                np.maximum(best, totals[sold] + moves + repairs[:-1, places].T, out=best)
        return np.where(self.items.listed, best[seats[:, None], self._places], -np.inf)


@compiled
def _sales(values: Floats, places: Ints, supply: Ints) -> tuple[Floats, Floats, Ints, float]:
    """The values by place, the best total and places for each number sold, and the tolerance."""
    bidders, width = len(values), len(supply) + 1
    worth, tie = np.full((bidders, width), -np.inf), 0.0
    for seat in range(bidders):
        for bundle in range(values.shape[1]):
            if bundle == 0 or places[seat, bundle]:
                worth[seat, places[seat, bundle]] = values[seat, bundle]
                tie = max(tie, _TIE * abs(values[seat, bundle]))
    waiting = np.empty((width, bidders))  # the gain from each bidder who has nothing yet
    for seat in range(bidders):
        for place in range(width):
            waiting[place, seat] = worth[seat, place] - worth[seat, 0]
    most = min(bidders, supply.sum())
    totals, sales = np.full(most + 1, worth[:, 0].sum()), np.zeros((most + 1, bidders), np.int32)
    edges, movers = np.full((width, width), -np.inf), np.zeros((width, width), np.int64)
    free, winners, newcomer = supply.copy(), np.empty(most, np.int64), 0
    for sold in range(most):
        for place in range(1, width):
            if movers[0, place] == newcomer:
                movers[0, place] = _first_largest(waiting[place])
                edges[0, place] = waiting[place, movers[0, place]]
        gain, place, previous = _longest_path(edges, free, tie)
        if not place:
            return worth, totals[: sold + 1], sales[: sold + 1], tie
        free[place - 1] -= 1
        totals[sold + 1], changed = totals[sold] + gain, np.zeros(width, np.bool_)
        for seat in winners[:sold]:
            sales[sold + 1, seat] = sales[sold, seat]
        while place:
            newcomer = movers[previous[place], place]
            sales[sold + 1, newcomer], changed[place], edges[place] = place, True, -np.inf
            place = previous[place]
        winners[sold], waiting[:, newcomer] = newcomer, -np.inf
        for seat in winners[: sold + 1]:
            here = sales[sold + 1, seat]
            for place in range(1, width if changed[here] else 0):
                if worth[seat, place] - worth[seat, here] > edges[here, place]:
                    edges[here, place] = worth[seat, place] - worth[seat, here]
                    movers[here, place] = seat
    return worth, totals, sales, tie


@compiled
def _first_largest(gains: Floats) -> int:
    """This is quicker than argmax, which also looks for NaN."""
    best, top = 0, gains[0]
    for seat in range(len(gains)):
        if gains[seat] > top:
            best, top = seat, gains[seat]
    return best


@compiled
def _longest_path(edges: Floats, free: Ints, tie: float) -> tuple[float, int, Ints]:
    """Bellman–Ford from place 0. Returns the gain, the end or 0, and each place's previous one."""
    gains, previous = edges[0].copy(), np.zeros(len(edges), np.int64)
    pending = gains > -np.inf
    while pending.any():
        for here in range(1, len(edges)):
            if pending[here]:
                pending[here] = False
                for place in range(1, len(edges)):
                    if gains[here] + edges[here, place] > gains[place] + tie:
                        gains[place] = gains[here] + edges[here, place]
                        previous[place], pending[place] = here, True
    end = 0
    for place in range(1, len(edges)):
        if free[place - 1] and gains[place] > gains[end]:
            end = place
    return gains[end], end, previous


@compiled
def _longest_paths(moves: Floats, places: Ints, supply: Ints, tie: float) -> Floats:
    """Floyd–Warshall. Through a last, extra place, a path takes a free unit and frees another."""
    spare = len(supply) + 1
    paths, free = np.full((spare + 1, spare + 1), -np.inf), supply.copy()
    for seat, here in enumerate(places):
        for place in range(spare):
            paths[here, place] = max(paths[here, place], moves[seat, place])
        if here:
            free[here - 1] -= 1
    for place in range(1, spare):
        paths[spare, place] = 0.0
        paths[place, spare] = 0.0 if free[place - 1] else -np.inf
    for place in range(spare):
        paths[place, place] = 0.0
    for through in range(spare + 1):
        for here in range(spare + 1):
            for place in range(spare + 1):
                if paths[here, through] + paths[through, place] > paths[here, place] + tie:
                    paths[here, place] = paths[here, through] + paths[through, place]
    return paths
