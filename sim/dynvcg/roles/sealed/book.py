"""The seller's book of bids, and the sale itself. Every way of playing rounds uses these steps.

1. Write the round's bids into `bids`.
2. `rank` them.
3. Set `prices`: with `set_prices`, or by a user's rule.
4. `settle`.
"""

from typing import Any, NamedTuple

import numpy as np

from dynvcg.jit import inlined
from dynvcg.mechanisms.sealed import SaleTerms, unit_price
from dynvcg.model.draws import uniform
from dynvcg.model.lots import KernelRows, Lots
from dynvcg.model.market import Floats, Ints
from dynvcg.roles.records import DELIVERY_KINDS

_ON_TIME, _LOST, _CLIPPED = map(DELIVERY_KINDS.index, ("on_time", "lost", "clipped"))


class Totals(NamedTuple):
    """Of one episode."""

    rows: Ints  # [S, R]: how often each row of the kernel was used
    held: Ints  # [n, S, U + 1]: how often each bidder won each number of units
    payments: Floats  # [n]
    bids: Floats  # [n, S, U, 2]: the number of bids for each unit, and their sum
    deliveries: Ints  # [n, DELIVERY_KINDS]


class Book(NamedTuple):
    terms: SaleTerms
    value_range: tuple[float, float]
    keys: tuple[int, int]  # of the streams that break ties, and that choose the kernel's row
    depth: int  # how many of the highest bids are needed
    rows: KernelRows
    demand: Ints  # [n]: the most units that each bidder takes
    bids: Floats  # [n·U]: NaN where there is none
    heap: Ints  # [n·U]: positions in `bids`
    ranked: Floats  # [depth]: the highest bids
    bidders: Ints  # [depth]: who made them
    prices: Floats  # [K]: by rank
    won: Ints  # [n]
    paid: Floats  # [n]
    rival_bids: Floats  # [n, U + 1]: see `Result`
    totals: Totals


def new_book(
    lots: Lots, terms: SaleTerms, rows: int, value_range: tuple[float, float], keys: tuple[int, int]
) -> Book:
    """`rows` is the number of rows that the kernel has for each state."""
    demand = np.array([len(own) - 1 for own in lots.alone])
    n, most, states = len(demand), lots.most, len(terms.reserve)
    depth = lots.units + (most if terms.tells_bid_to_win else 1) if terms.known_price else n * most

    def whole(*shape: int) -> Any:
        return np.zeros(shape, np.int64)

    counts = whole(states, rows), whole(n, states, most + 1)
    totals = Totals(*counts, np.zeros(n), np.zeros((n, states, most, 2)), whole(n, 4))
    low, high = map(float, value_range)
    # Copies, as Ray's arrays are read-only, and numba would compile again for those.
    terms, kernel_rows = terms._replace(reserve=terms.reserve.copy()), map(np.array, lots.rows)
    facts = terms, (low, high), keys, depth, KernelRows(*kernel_rows), demand
    ranking = np.full(n * most, np.nan), whole(n * most), np.zeros(depth), whole(depth)
    results = np.zeros(lots.units), whole(n), np.zeros(n), np.zeros((n, most + 1))
    return Book(*facts, *ranking, *results, totals)


@inlined
def rank(book: Book, t: int, state: int) -> int:
    """Count the bids, and rank the highest that reach the reserve. Returns how many are ranked."""
    bids, heap, totals, (low, high) = book.bids, book.heap, book.totals, book.value_range
    size, most, reserve = 0, totals.bids.shape[2], book.terms.reserve[state]
    for seat in range(len(book.demand)):
        came = clipped = False
        for unit in range(book.demand[seat]):
            at = seat * most + unit
            bid = bids[at]
            if not np.isnan(bid):
                if bid < low or bid > high:
                    bid, clipped = min(max(bid, low), high), True
                    bids[at] = bid
                totals.bids[seat, state, unit, 0] += 1
                totals.bids[seat, state, unit, 1] += bid
                came, heap[size] = True, at
                size += bid >= reserve
        totals.deliveries[seat, _ON_TIME if came or not book.demand[seat] else _LOST] += 1
        if clipped:
            totals.deliveries[seat, _CLIPPED] += 1
    count = min(size, book.depth)  # the heap keeps the highest so far, with their lowest on top
    for parent in range(count // 2 - 1, -1, -1):
        _sink(book, t, parent, count)
    for j in range(count, size):
        if _beats(book, t, heap[j], heap[0]):
            heap[0] = heap[j]
            _sink(book, t, 0, count)
    for place in range(count - 1, -1, -1):
        book.ranked[place], book.bidders[place] = bids[heap[0]], heap[0] // most
        heap[0] = heap[place]
        _sink(book, t, 0, place)
    return count


@inlined
def _sink(book: Book, t: int, parent: int, size: int) -> None:
    """Move an entry of the heap down, until those below it beat it."""
    heap = book.heap
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        child += child + 1 < size and _beats(book, t, heap[child], heap[child + 1])
        if not _beats(book, t, heap[parent], heap[child]):
            return
        heap[parent], heap[child], parent = heap[child], heap[parent], child


@inlined
def _beats(book: Book, t: int, one: int, other: int) -> bool:
    if book.bids[one] != book.bids[other]:
        return bool(book.bids[one] > book.bids[other])
    first = t * len(book.bids)
    return uniform(book.keys[0], first + one) > uniform(book.keys[0], first + other)


@inlined
def set_prices(book: Book, state: int, count: int) -> None:
    """Under a built-in rule. `count` bids are ranked."""
    sold = min(count, book.terms.units)
    losing = book.ranked[sold] if count > sold else book.terms.reserve[state]
    for place in range(sold):
        bid, lowest = book.ranked[place], book.ranked[sold - 1]
        book.prices[place] = unit_price(book.terms.weights, bid, lowest, losing)


@inlined
def settle(book: Book, t: int, state: int, count: int) -> int:
    """Set each bidder's result, and add to the totals. Returns the kernel's row for this sale."""
    totals, sold = book.totals, min(count, book.terms.units)
    for seat in range(len(book.won)):
        book.won[seat], book.paid[seat] = 0, 0.0
    for place in range(sold):
        book.won[book.bidders[place]] += 1
        book.paid[book.bidders[place]] += book.prices[place]
    for seat in range(len(book.won)):
        totals.held[seat, state, book.won[seat]] += 1
        totals.payments[seat] += book.paid[seat]
        if book.terms.tells_bid_to_win:
            _set_rival_bids(book, seat, count)
    row = _kernel_row(book, t, sold)
    totals.rows[state, row] += 1
    return row


@inlined
def _set_rival_bids(book: Book, seat: int, count: int) -> None:
    """Her first unit must beat the K-th highest rival bid, her second the one above it, ..."""
    rivals, demand, unit = book.rival_bids[seat], book.demand[seat], book.terms.units
    for j in range(demand + 1):
        rivals[j] = -np.inf
    for place in range(count):
        if book.bidders[place] != seat and unit > 0:
            unit -= 1
            rivals[min(unit, demand)] = book.ranked[place]


@inlined
def _kernel_row(book: Book, t: int, sold: int) -> int:
    tags, sums, rows = book.rows
    if not len(sums):
        place = int(uniform(book.keys[1], t) * book.terms.units)
        return int(tags[book.bidders[place]]) if place < sold else 0
    total, low, high = 0, 0, len(sums) - 1
    for place in range(sold):
        total += tags[book.bidders[place]]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if sums[middle] < total else (low, middle)
    return int(rows[low])
