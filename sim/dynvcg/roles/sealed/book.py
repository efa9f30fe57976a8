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
from dynvcg.roles.budgets import Budgets


class Totals(NamedTuple):
    """The totals of an episode, or a part of one. For speed, only rare things are counted."""

    rows: Ints  # [S, R]: how often each row of the kernel was used
    won: Ints  # [n, S, U]: how often each bidder won a first unit, a second, ...
    payments: Floats  # [n]
    bid_sums: Floats  # [S, n·U]
    missing: Ints  # [S, n·U]: the rounds without a bid for that unit
    silent: Ints  # [n]: the rounds without any bid
    clipped: Ints  # [n]

    def held(self) -> Ints:
        """[n, S, U + 1]: how often each bidder won each number of units."""
        met = np.broadcast_to(self.rows.sum(axis=1)[:, None], (*self.won.shape[:2], 1))
        return -np.diff(self.won, prepend=met, append=0)

    def bids(self, demand: Ints) -> Floats:
        """[2, n, S, U]: the number of bids for each unit, and their sum."""
        n, states, most = self.won.shape
        due = self.rows.sum(axis=1)[:, None] * (np.arange(most) < demand[:, None]).ravel()
        both = np.array([due - self.missing, self.bid_sums])
        return both.reshape(2, states, n, most).swapaxes(1, 2)

    def deliveries(self, demand: Ints) -> Ints:
        """[n, DELIVERY_KINDS]"""
        on_time = self.rows.sum() * (demand > 0) - self.silent
        return np.column_stack([on_time, 0 * on_time, self.silent, self.clipped])


class Book(NamedTuple):
    terms: SaleTerms
    value_range: tuple[float, float]
    keys: tuple[int, int]  # of the streams that break ties, and that choose the kernel's row
    depth: int  # how many of the highest bids are needed
    rows: KernelRows
    demand: Ints  # [n]: the most units that each bidder takes; 0 while she is absent
    has_budgets: bool
    left: Floats  # [n]: of each budget, as in `Budgets`
    out_from: Ints
    bids: Floats  # [n·U]: NaN where there is none
    seats: Ints  # [n·U]: whose they are; -1 where none is due
    heap: Ints  # [n·U]: positions in `bids`
    ranked: Floats  # [depth]: the highest bids
    bidders: Ints  # [depth]: who made them
    prices: Floats  # [K]: by rank
    sold: Ints  # [1]: units
    won: Ints  # [n]
    paid: Floats  # [n]
    rival_bids: Floats  # [n, U + 1]: see `Result`
    totals: Totals


def new_book(
    lots: Lots,
    terms: SaleTerms,
    rows: int,
    value_range: tuple[float, float],
    keys: tuple[int, int],
    budgets: Budgets,
) -> Book:
    """An empty book. `rows` is the number of rows that the kernel has for each state."""
    demand = np.array([len(own) - 1 for own in lots.alone])
    n, most, states = len(demand), lots.most, len(terms.reserve)
    depth = lots.units + (most if terms.tells_bid_to_win else 1) if terms.known_price else n * most

    def whole(*shape: int) -> Any:
        return np.zeros(shape, np.int64)

    low, high = value_range
    return Book(
        # Copies, as Ray's arrays are read-only, and numba would compile again for those.
        terms=terms._replace(reserve=terms.reserve.copy()),
        rows=KernelRows(*map(np.array, lots.rows)),
        value_range=(float(low), float(high)),
        keys=keys,
        depth=depth,
        demand=demand,
        has_budgets=len(budgets.limited) > 0,
        left=budgets.left,
        out_from=budgets.out_from,
        bids=np.full(n * most, np.nan),
        seats=whole(n * most),
        heap=whole(n * most),
        ranked=np.zeros(depth),
        bidders=whole(depth),
        prices=np.zeros(lots.units),
        sold=whole(1),
        won=whole(n),
        paid=np.zeros(n),
        rival_bids=np.zeros((n, most + 1)),
        totals=Totals(
            rows=whole(states, rows),
            won=whole(n, states, most),
            payments=np.zeros(n),
            bid_sums=np.zeros((states, n * most)),
            missing=whole(states, n * most),
            silent=whole(n),
            clipped=whole(n),
        ),
    )


def expect(book: Book, demand: Ints) -> None:
    """From now on, each bidder bids for this many units."""
    due = np.arange(book.totals.won.shape[2]) < demand[:, None]
    book.demand[:], book.bids[:] = demand, np.nan
    book.seats[:] = np.where(due, np.arange(len(demand))[:, None], -1).ravel()


@inlined
def rank(book: Book, t: int, state: int) -> int:
    """Count the bids, and rank the highest that reach the reserve. Returns how many are ranked."""
    bids, heap, sums = book.bids, book.heap, book.totals.bid_sums[state]
    low, high = book.value_range
    for place in range(book.sold[0]):
        book.won[book.bidders[place]], book.paid[book.bidders[place]] = 0, 0.0
    usual = not book.has_budgets
    for at in range(len(bids)):
        usual &= (low <= bids[at]) & (bids[at] <= high) | (book.seats[at] < 0)
    if not usual:
        for seat in range(len(book.demand)):
            _admit(book, state, seat)
    # The heap keeps the highest bids so far. Once it is full, their lowest is on top.
    count, needed = 0, book.terms.reserve[state]
    for at in range(len(bids)):
        bid = bids[at]
        sums[at] += 0.0 if np.isnan(bid) else bid
        if bid >= needed:
            if count < book.depth:
                heap[count], count = at, count + 1
                if count < book.depth:
                    continue
                _heapify(book, t, count)
            elif _beats(book, t, at, heap[0]):
                heap[0] = at
                _sink(book, t, 0, count)
            needed = bids[heap[0]]
    if count < book.depth:
        _heapify(book, t, count)
    for place in range(count - 1, -1, -1):
        book.ranked[place], book.bidders[place] = bids[heap[0]], book.seats[heap[0]]
        heap[0] = heap[place]
        _sink(book, t, 0, place)
    return count


@inlined
def _admit(book: Book, state: int, seat: int) -> None:
    """Count her missing bids, and make the others fit the value range and, together, her budget."""
    bids, totals, (low, high), left = book.bids, book.totals, book.value_range, book.left[seat]
    first, came, clipped = seat * totals.won.shape[2], False, False
    for at in range(first, first + book.demand[seat]):
        if np.isnan(bids[at]):
            totals.missing[state, at] += 1
            continue
        came, clipped = True, clipped or not low <= bids[at] <= high
        bids[at] = min(max(bids[at], low), high, left)
        left -= max(bids[at], 0.0)
        bids[at] = bids[at] if book.left[seat] > 0 else np.nan
    totals.silent[seat] += not came and book.demand[seat] > 0
    totals.clipped[seat] += clipped


@inlined
def _heapify(book: Book, t: int, size: int) -> None:
    for parent in range(size // 2 - 1, -1, -1):
        _sink(book, t, parent, size)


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
    book.sold[0] = sold
    for place in range(sold):
        seat = book.bidders[place]
        price = min(book.prices[place], book.left[seat])  # a user's rule may exceed her bid
        totals.won[seat, state, book.won[seat]] += 1
        totals.payments[seat] += price
        book.won[seat] += 1
        book.paid[seat] += price
        book.left[seat] -= price
        if book.left[seat] == 0:
            book.out_from[seat] = t + 1
    if book.terms.tells_bid_to_win:
        for seat in range(len(book.won)):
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
