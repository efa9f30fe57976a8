"""Call users' strategies in turn, between the steps of the compiled loop in `direct.py`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from sys import getrefcount
from typing import Any

import numpy as np

from dynvcg.errors import StrategyError
from dynvcg.model.market import Floats
from dynvcg.roles.sealed.bidder import SealedBidder
from dynvcg.roles.sealed.book import Book
from dynvcg.strategies.base import Outcome, Result
from dynvcg.time_limits import OutOfTime, TimeLimit


class Turns:
    """Calls the strategies of `bidders`, which is by seat. The arrays are those of `Seats`."""

    def __init__(
        self,
        bidders: Mapping[int, SealedBidder],
        book: Book,
        values: Floats,
        sent: Floats,
        won_values: Floats,
    ) -> None:
        self._bidders, self._book, self._sent = bidders, book, sent
        # Python reads single numbers far faster from a memoryview than from an array.
        self._views: list[Any] = [a.data for a in (values, sent, book.won, won_values, book.paid)]
        self._most = most = book.totals.won.shape[2]
        self._by_unit, self._on_arrays, self._observers = [], [], []
        for seat, bidder in bidders.items():
            strategy, harness = bidder.strategy, bidder.harness
            if harness.on_arrays:
                self._on_arrays.append((seat, harness.scope.switching(bidder.bids)))
            else:
                bid, units = harness.scope.switching(strategy.bid), bidder.setup.alone[1:].tolist()
                self._by_unit += [(seat, bid, seat * most + j, a) for j, a in enumerate(units)]
            if bidder.observes:
                observe = harness.scope.switching(strategy.observe)
                self._observers.append((seat, observe, seat * most))
        # One timer serves all. It interrupts whoever is running, which is mostly the slowest.
        limits = [bidder.setup.time_limit for bidder in bidders.values()] or [TimeLimit()]
        self._limit = replace(limits[0], total=sum(limit.total for limit in limits))
        self._built_in = all(bidder.setup.strategy.built_in for bidder in bidders.values())

    def __len__(self) -> int:
        return len(self._bidders)

    def play(
        self, sales: Iterator[int], rounds: range, prices: Callable[[int, int, int], None] | None
    ) -> int:
        """Play the rounds of `sales`. Returns the state that follows them."""
        if not (self._bidders or prices):
            return list(sales)[-1]
        values, sent, won, won_values, paid = self._views
        by_unit, on_arrays, observers = self._by_unit, self._on_arrays, self._observers
        step, tells = sales.__next__, self._book.terms.tells_bid_to_win
        # These two are filled again and again, unless a strategy has kept one.
        outcome, result = object.__new__(Outcome), object.__new__(Result)
        not_kept = getrefcount(outcome)
        t, seat, state = rounds.start, -1, step()
        to_win = rivals = None
        try:
            with nullcontext() if self._built_in else self._users_code(lambda: (t, seat)):
                for t in rounds:
                    for seat, bid, at, allocation in by_unit:
                        outcome.round = t
                        outcome.state = state
                        outcome.allocation = allocation
                        outcome.value = values[at]
                        outcome.price = 0.0
                        answer = bid(outcome)
                        if getrefcount(outcome) > not_kept:
                            outcome = object.__new__(Outcome)
                        if type(answer) is not float or answer != answer:
                            answer = self._bidders[seat].harness.prompt_bid(answer, t)
                        sent[at] = answer
                    for seat, ask in on_arrays:
                        (bids,) = ask(np.array([t]), np.array([state]))
                        self._sent[seat * self._most :][: len(bids)] = bids
                    if prices:
                        seat = -1
                        prices(t, state, step())
                    before, state = state, step()
                    for seat, observe, at in observers:
                        if tells:
                            rivals = self._book.rival_bids[seat]
                            to_win, rivals = self._bidders[seat].told(before, rivals)
                        amount = sent[at]
                        result.round = t
                        result.state = before
                        result.bid = amount if amount == amount else None
                        result.won = won[seat]
                        result.value = won_values[seat]
                        result.price = paid[seat]
                        result.next_state = state
                        result.bid_to_win = to_win
                        result.rival_bids = rivals
                        observe(result)
                        if getrefcount(result) > not_kept:
                            result = object.__new__(Result)
        except StrategyError:
            raise
        except (Exception, SystemExit, OutOfTime) as error:
            if seat < 0:
                raise
            raise self._bidders[seat].harness.failure_in(t, error) from None
        return state

    @contextmanager
    def _users_code(self, progress: Callable[[], object]) -> Iterator[None]:
        with ExitStack() as stack:
            for bidder in self._bidders.values():
                stack.enter_context(bidder.harness.scope.shared())
            with self._limit.enforced(progress):
                yield
