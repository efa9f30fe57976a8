"""The sealed-bid round, as the seller plays it.

Where a sale moves the market or a bidder observes it, each round needs the one before, and so
travels alone: in *lockstep*. Otherwise many rounds travel together, as a frame.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynvcg.jit import compiled_loop
from dynvcg.mechanisms.harness import MechanismHarness
from dynvcg.mechanisms.sealed import Sale, SaleTerms
from dynvcg.model.lots import Lots
from dynvcg.model.market import Floats, Ints
from dynvcg.protocol.messages import BLOCK, Closing, Move, Offer, Open, Receipt, Sales
from dynvcg.roles.budgets import Budgets
from dynvcg.roles.clocks import Clock
from dynvcg.roles.records import EpisodeRecord, Learned
from dynvcg.roles.sealed.book import Book, expect, new_book, rank, set_prices, settle
from dynvcg.roles.seller import Part, RoundPlayer, SellerSetup

_MOST_BIDS = 1 << 20  # in a frame
_LOCKSTEP_ROUNDS = 128  # with messages, before the seller looks at the time


@dataclass(frozen=True, eq=False)
class SealedSetup(SellerSetup):
    lots: Lots
    terms: dict[int, SaleTerms]  # by the first round of each stretch
    rows: int  # of the kernel, for each state
    keys: tuple[int, int]


class SealedRounds(RoundPlayer):
    def __init__(self, setup: SealedSetup, harness: MechanismHarness) -> None:
        self._setup, self._harness = setup, harness
        self._budgets = Budgets(setup.budgets)
        value_range = setup.view.auction.value_range
        self.book = new_book(
            setup.lots, setup.terms[0], setup.rows, value_range, setup.keys, self._budgets
        )
        self._demand = self.book.demand.copy()
        self._state = 0
        self._all_bids = np.zeros((2, *self.book.totals.won.shape))
        self._last_visits: Any = 0  # for each state, in the last episode that met it
        self._delivery_counts: dict[int, Ints] = {}

    def open(self, clock: Clock) -> None:
        answers = list(clock.send([Open()] * clock.seats))
        self._lockstep = self._setup.lots.sales_move or any(a.observes for a in answers)

    def begin(self, clock: Clock, part: Part) -> Part:
        if terms := self._setup.terms.get(part.start):
            self.book.terms.reserve[:] = terms.reserve
            expect(self.book, self._demand * part.conditions.present)
        broke = part.conditions.present & self._budgets.solvent() & (self.book.left == 0)
        self._budgets.out_from[broke] = part.start
        return part

    def play(self, clock: Clock, part: Part, start: int, until: int) -> int:
        episode, end, stop = part.episode, part.stop, min(until, part.stop)
        if self._lockstep and (
            direct := clock.direct_sales(self.book, start, part.conditions.stop)
        ):
            self._state = direct.play(
                episode.number, start, stop, end, self.set_own_prices, self._harness.pricing
            )
            return stop
        stop = min(stop, start + _LOCKSTEP_ROUNDS) if self._lockstep else stop
        longest = 1 if self._lockstep else self._frame_length(clock)
        results: list[Sales | None] = [None] * clock.seats
        while start < stop:
            count = clock.rounds_due(start, min(start + longest, stop))
            # 1. State. If sales don't move the market, the coming states are known already.
            states = np.array([self._state]) if self._lockstep else self._move(clock, start, count)
            # 2. Bid: each bidder hears her last results, and bids for each unit that she wants.
            coming = states[:count]
            offers = [
                Offer(episode.number, end, start, coming[: count * here], self._lockstep, last)
                for here, last in zip(part.conditions.present.tolist(), results, strict=True)
            ]
            bids = clock.gather_bids(offers, count, self._setup.lots.most)
            # 3. Sale: the highest bids win, and the rule sets their prices.
            won, paid, rival_bids, row = self._sell(start, coming, bids)
            # 4. Transition.
            states = self._move(clock, start, 1, row) if self._lockstep else states
            results = [
                Sales(start, states, *own) for own in zip(won, paid, rival_bids, strict=True)
            ]
            start += count
        clock.tell(results)
        return stop

    def set_own_prices(self, t: int, state: int, count: int) -> None:
        """Ask a user's rule for the prices, once `count` bids are ranked."""
        book = self.book
        bids, reserve = book.ranked[:count].tolist(), float(book.terms.reserve[state])
        if sold := min(count, book.terms.units):
            losing = bids[sold] if count > sold else reserve
            sale = Sale(t, state, bids, sold, reserve, bids[sold - 1], losing)
            book.prices[:sold] = self._harness.prices(sale)

    def end(self, clock: Clock, part: Part) -> EpisodeRecord:
        lots, totals, number = self._setup.lots, self.book.totals, part.episode.number
        held, bids = totals.held(), totals.bids(self.book.demand)
        visits = totals.rows.copy() if lots.is_listed else held
        payments = self._budgets.payable(totals.payments)
        self._budgets.charge(payments)
        own = (own[:, : len(bundles)] for own, bundles in zip(visits, lots.held, strict=True))
        seen = [visits] * clock.seats if lots.is_listed else own
        receipts = (
            Receipt(told if here else 0 * told, paid, part.ends_episode)
            for told, paid, here in zip(
                seen, payments.tolist(), part.conditions.present, strict=True
            )
        )
        answers = clock.tell([Closing(number, part.stop, receipt) for receipt in receipts])
        drawn = np.array([answer.drawn if answer else np.nan for answer in answers])
        counts, sums = bids.sum(axis=(2, 3))
        rounds = part.stop - part.start
        figures = {
            "mean_bid": sums / np.where(counts > 0, counts, np.nan),
            "units": held.sum(axis=1) @ np.arange(lots.most + 1) / rounds,
        }
        record = EpisodeRecord(
            number=number,
            start=part.start,
            ends_episode=part.ends_episode,
            rounds=rounds,
            mixing=0,
            visits=visits,
            prices=payments / rounds,
            payments=payments,
            notes={},
            figures=figures,
            drawn=drawn,
        )
        deliveries = totals.deliveries(self.book.demand)
        self._delivery_counts[number] = self._delivery_counts.get(number, 0) + deliveries
        self._all_bids += bids
        self._last_visits = np.where(visits.any(axis=-1, keepdims=True), visits, self._last_visits)
        for total in totals:
            total[:] = 0
        return record

    def take_delivery_counts(self) -> dict[int, Ints]:
        taken, self._delivery_counts = self._delivery_counts, {}
        return taken

    def learned(self) -> Learned:
        """How often each allocation was made lately, and each bundle's sum of mean bids."""
        lots, visits = self._setup.lots, self._last_visits
        counts, sums = self._all_bids
        by_unit = sums / np.where(counts > 0, counts, np.nan)
        bids = np.pad(by_unit.cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
        if lots.is_listed:
            bids = np.take_along_axis(bids, np.array(lots.held)[:, None], axis=2)
        policy = visits / np.maximum(visits.sum(axis=-1, keepdims=True), 1)
        return Learned(policy, bids, self._budgets.spent(), self._budgets.out_from)

    def _frame_length(self, clock: Clock) -> int:
        most = min(BLOCK // self._setup.lots.most, _MOST_BIDS // len(self.book.bids))
        # Rows whose length is a power of 2 would compete for the same lines of the CPU's cache.
        return max(min(most - most // 67, clock.window), 1)

    def _move(self, clock: Clock, start: int, count: int, row: int = 0) -> Any:
        """The states of these rounds, and of the next."""
        (path,) = clock.market.send([Move(start, count, row)]).get()
        self._state = int(path.states[-1])
        return path.states

    def _sell(self, start: int, states: Ints, bids: Floats) -> tuple[Any, Any, Any, int]:
        """Each bidder's columns of results, and the kernel's row after the last sale."""
        book, (n, most, count) = self.book, bids.shape
        won, paid = np.zeros((n, count), np.int32), np.zeros((n, count))
        rival_bids = np.empty((n, count * book.terms.tells_bid_to_win, most + 1))
        states, row = np.array(states, np.int64), np.zeros(1, np.int64)
        flat = bids.reshape(n * most, count)
        with self._harness.pricing():
            for j, ranked in _sales(book, start, states, flat, won, paid, rival_bids, row):
                self.set_own_prices(start + j, int(states[j]), ranked)
        return won, paid, rival_bids, int(row[0])


@compiled_loop
def _sales(
    book: Book,
    start: int,
    states: Ints,
    bids: Floats,
    won: Ints,
    paid: Floats,
    rival_bids: Floats,
    row: Ints,
) -> Iterator[tuple[int, int]]:
    """Sell in each round of a frame. It pauses where a user's rule must set the prices."""
    for j in range(len(states)):
        for at in range(len(bids)):
            book.bids[at] = bids[at, j]
        count = rank(book, start + j, states[j])
        if book.terms.known_price:
            set_prices(book, states[j], count)
        else:
            yield j, count
        row[0] = settle(book, start + j, states[j], count)
        for place in range(book.sold[0]):
            seat = book.bidders[place]
            won[seat, j], paid[seat, j] = book.won[seat], book.paid[seat]
        for seat in range(len(won) * book.terms.tells_bid_to_win):
            for unit in range(rival_bids.shape[2]):
                rival_bids[seat, j, unit] = book.rival_bids[seat, unit]
