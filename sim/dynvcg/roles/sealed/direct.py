"""Rounds in lockstep, where all roles are in one process: a compiled loop in place of messages.

It calls the same steps of the market, the seller and the bidders, so results are the same. It
pauses only for users' code.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import NamedTuple

import numpy as np

from dynvcg.jit import compiled_loop, inlined
from dynvcg.model.draws import next_state, uniform, value_of
from dynvcg.model.market import Bools, Floats, Ints
from dynvcg.roles.market import Market
from dynvcg.roles.sealed.bidder import SealedBidder, planned_rounds
from dynvcg.roles.sealed.book import Book, rank, set_prices, settle
from dynvcg.roles.sealed.turns import Turns
from dynvcg.strategies.compiled_learners import (
    Memory,
    can_compile,
    learner_at,
    lend_generators,
    return_generators,
    shared_memory,
)


class Seats(NamedTuple):
    """The bidders' own data, side by side."""

    knows_draw: bool
    keys: Ints  # [n], and the next three as in `Values.tables`, by units won
    two_point: Bools  # [n]
    base: Floats  # [n, S, U + 1]
    size: Floats
    marginal: Floats
    learners: Ints  # the seats whose strategies are compiled
    in_python: Ints  # the seats whose strategies are called in Python
    asked: Ints  # both
    tabled: Ints  # the other seats
    tables: Floats  # [rounds, n, S, U]: their bids
    table_starts: Ints  # [n]: the round of each table's first row; -1 if it has only that one
    missed: Bools  # [rounds, n], or with no rows if all links are perfect
    # In this round:
    values: Floats  # [n·U]: what the asked bidders know
    sent: Floats  # [n·U]
    won_values: Floats  # [n]
    drawn: Floats  # [n]: see `SealedBidder.drawn`


class _Outcome(NamedTuple):
    """What the built-in learners read of an `Outcome`."""

    state: int
    value: float


class _Result(NamedTuple):
    """What the built-in learners read of a `Result`."""

    state: int
    won: int
    price: float
    next_state: int
    rival_bids: Floats


class DirectSales:
    """Plays rounds from `now` to the end of its stretch."""

    def __init__(
        self, book: Book, market: Market, bidders: Sequence[SealedBidder], now: int
    ) -> None:
        market.catch_up(now)
        for bidder in bidders:
            bidder.catch_up(now)
        self._book, self._market, self._bidders = book, market, bidders
        n, states, most = book.totals.won.shape
        present = [seat for seat, one in enumerate(bidders) if one.is_present(now)]
        learners = [s for s in present if can_compile(bidders[s].strategy) and bidders[s].demand]
        tabled = [seat for seat in present if bidders[seat].has_tables]
        asked = sorted(set(present).difference(tabled))
        in_python = {seat: bidders[seat] for seat in sorted(set(asked).difference(learners))}
        self._learners = [bidders[seat].strategy for seat in learners]
        self._memory = shared_memory(self._learners, book.terms)
        self._longest = planned_rounds(n, states, most)
        self._lossy = [s for s, one in enumerate(bidders) if not one.setup.network.is_perfect]
        self._table_stops = dict.fromkeys(tabled, 0)
        by_units = np.zeros((3, n, states, most + 1))
        for seat, bidder in enumerate(bidders):
            own = (table.reshape(states, -1) for table in bidder.values.tables[1:])
            tables = [*(table[:, bidder.setup.alone] for table in own), bidder.marginal]
            by_units[:, seat, :, : bidder.demand + 1] = tables
        self._seats = seats = Seats(
            knows_draw=bidders[0].setup.knows_draw,
            keys=np.array([bidder.setup.keys[0] for bidder in bidders]),
            two_point=np.array([bidder.values.tables[0] for bidder in bidders]),
            base=by_units[0],
            size=by_units[1],
            marginal=by_units[2],
            learners=np.array(learners, int),
            in_python=np.array([*in_python], int),
            asked=np.array(asked, int),
            tabled=np.array(tabled, int),
            tables=np.empty((self._longest, n, states, most)),
            table_starts=np.zeros(n, np.int64),
            missed=np.zeros((self._longest * bool(self._lossy), n), np.bool_),
            values=np.zeros(n * most),
            sent=np.full(n * most, np.nan),
            won_values=np.zeros(n),
            drawn=np.zeros(n),
        )
        self._turns = Turns(in_python, book, seats.values, seats.sent, seats.won_values)
        self._sales: Iterator[int] = iter(())
        self._left = range(0)  # the rounds that this paused loop can still play

    def play(
        self,
        episode: int,
        start: int,
        stop: int,
        end: int,
        set_own_prices: Callable[[int, int, int], None],
        guard: Callable[[], AbstractContextManager[None]],
    ) -> int:
        """Play these rounds of an episode that stops at `end`. Returns the next state."""
        book, seats, market = self._book, self._seats, self._market
        for seat, bidder in enumerate(self._bidders):
            seats.drawn[seat] = bidder.drawn
            if bidder.has_notes:
                with bidder.harness.guard(start):
                    bidder.hear_notes(episode)
        lend_generators(self._learners, self._memory)
        while start < stop:
            if start == self._left.start and self._left:  # starting a loop is slow, so go on
                sales: Iterator[int] = chain([market.state], self._sales)
            else:
                self._left = range(start, self._prepare(start, end if self._turns else stop, end))
                facts = market.cumulative, market.key, market.state, start, self._left.stop
                sales = self._sales = _sales(book, seats, self._memory, *facts, bool(self._turns))
            until = min(stop, self._left.stop)
            prices = None if book.terms.known_price else set_own_prices
            with guard():
                market.state = self._turns.play(sales, range(start, until), prices)
            start, self._left = until, range(until, self._left.stop)
        return_generators(self._learners, self._memory)
        for bidder, drawn in zip(self._bidders, seats.drawn.tolist(), strict=True):
            bidder.drawn = drawn
        return market.state

    def _prepare(self, start: int, stop: int, end: int) -> int:
        """Fetch the tables and the losses from this round on. Returns how far they reach."""
        seats = self._seats
        for seat, table_stop in self._table_stops.items():
            if table_stop <= start:
                with (bidder := self._bidders[seat]).harness.guard(start):
                    first, self._table_stops[seat], bids = bidder.table(start, end)
                seats.tables[: len(bids), seat, :, : bidder.demand] = bids
                seats.table_starts[seat] = first if len(bids) > 1 else -1
        stop = min([stop, *self._table_stops.values()])
        for seat in self._lossy:
            stop = min(stop, start + self._longest)
            seats.missed[: stop - start, seat] = self._bidders[seat].missed(start, stop - start)
        return stop


@compiled_loop
def _sales(
    book: Book,
    seats: Seats,
    memory: Memory,
    cumulative: Floats,
    key: int,
    state: int,
    start: int,
    stop: int,
    pauses: bool,
) -> Iterator[int]:
    """Yields the first state. In each round, it yields the number of ranked bids if a user's rule
    must price them, and the next state if it `pauses` or the round is the last."""
    _show_values(book, seats, start, state)
    yield state
    for t in range(start, stop):
        _collect_bids(book, seats, memory, t, t - start, state)
        count = rank(book, t, state)
        if book.terms.known_price:
            set_prices(book, state, count)
        else:
            yield count
        following = next_state(cumulative, key, t, state, settle(book, t, state, count))
        _give_results(book, seats, memory, t, state, following)
        state = following
        _show_values(book, seats, t + 1, state)
        if pauses or not book.terms.known_price or t + 1 == stop:
            yield state


@inlined
def _draw(seats: Seats, seat: int, t: int, state: int, units: int) -> float:
    base, size = seats.base[seat, state, units], seats.size[seat, state, units]
    return value_of(seats.two_point[seat], base, size, uniform(seats.keys[seat], t))


@inlined
def _show_values(book: Book, seats: Seats, t: int, state: int) -> None:
    for seat in seats.asked:
        for unit in range(book.demand[seat]):
            mean = seats.marginal[seat, state, unit + 1]
            value = _draw(seats, seat, t, state, 1) if seats.knows_draw else mean
            seats.values[seat * seats.tables.shape[3] + unit] = value


@inlined
def _collect_bids(book: Book, seats: Seats, memory: Memory, t: int, j: int, state: int) -> None:
    most = seats.tables.shape[3]
    for seat in seats.tabled:
        row = t - seats.table_starts[seat] if seats.table_starts[seat] >= 0 else 0
        for unit in range(book.demand[seat]):
            seats.sent[seat * most + unit] = seats.tables[row, seat, state, unit]
    for number in range(len(seats.learners)):
        seat, learner = seats.learners[number], learner_at(memory, number)
        for at in range(seat * most, seat * most + book.demand[seat]):
            seats.sent[at] = learner.bid(_Outcome(state, seats.values[at]))
    for at in range(len(book.bids)):
        missed = len(seats.missed) > 0 and seats.missed[j, book.seats[at]]
        book.bids[at] = np.nan if missed else seats.sent[at]


@inlined
def _give_results(
    book: Book, seats: Seats, memory: Memory, t: int, state: int, following: int
) -> None:
    for seat in seats.in_python:
        seats.won_values[seat] = _draw(seats, seat, t, state, book.won[seat])
    if seats.knows_draw:
        for seat in book.bidders[: book.sold[0]]:  # each has won one unit
            seats.drawn[seat] += _draw(seats, seat, t, state, 1)
    for number in range(len(seats.learners)):
        seat = seats.learners[number]
        result = _Result(state, book.won[seat], book.paid[seat], following, book.rival_bids[seat])
        learner_at(memory, number).observe(result)
