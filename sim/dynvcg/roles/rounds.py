"""The poster's round, as the seller plays it: one round after another, or by their counts.

An episode's terms are fixed, so its rounds can be played many at a time, as a *frame*.
"""

from abc import ABC, abstractmethod

import numpy as np

from dynvcg.model.market import Ints
from dynvcg.model.path_counts import worth_halving
from dynvcg.protocol.messages import CountRounds, CutRequest
from dynvcg.roles.clocks import Clock
from dynvcg.roles.inbox import Inbox
from dynvcg.roles.ledger import Ledger
from dynvcg.roles.menus import Menu

_LONGEST_WALK = 1 << 27  # rounds in a counted frame that the market walks: about a second


class RoundPlayer(ABC):
    """Plays the rounds of an episode. The seller has one for the whole run."""

    def __init__(self, menu: Menu, inbox: Inbox) -> None:
        self.menu, self.inbox = menu, inbox

    def open(self, clock: Clock) -> None:  # noqa: B027
        """Called before the first round."""

    @abstractmethod
    def play(self, clock: Clock, ledger: Ledger, start: int, until: int, end: int) -> int:
        """Play from `start` to about `until`, in an episode that stops at `end`.

        Returns the round that comes next. Results must not depend on `until`.
        """


class EachRound(RoundPlayer):
    """A frame has a column entry for each round."""

    def play(self, clock: Clock, ledger: Ledger, start: int, until: int, end: int) -> int:
        stop = min(until, end)
        # 1. State, and 2. allocation: in each state, the market draws one from her policy.
        for path in clock.paths(ledger.terms.policy, self.menu.moves, start, stop):
            # 3. Price: each bidder is told the rounds, and what she pays for them.
            frames, bills = ledger.charge(path, end)
            # 4. Bid: each bidder reports her values. Her bids count once they have arrived.
            self.inbox.add(clock.ask(frames, bills))
            # 5. Transition: the seller counts which state followed each allocation.
            self.menu.count(path)
        return stop


class ByCounts(RoundPlayer):
    """A frame holds only counts. It ends wherever a rule changes, so that its rounds are alike."""

    _cuts: Ints

    def open(self, clock: Clock) -> None:
        answers = clock.send([CutRequest()] * clock.seats)
        self._cuts = np.unique(np.concatenate([self.inbox.cuts(), *(a.rounds for a in answers)]))

    def play(self, clock: Clock, ledger: Ledger, start: int, until: int, end: int) -> int:
        policy, stop = ledger.terms.policy, self._stop(start, end, len(ledger.terms.policy))
        mixing = ledger.mixing_rounds(start, stop - start)
        path = clock.count(CountRounds(start, stop - start, mixing, policy, self.menu.moves))
        bills = ledger.charge_counts(path, start, last=stop == end)
        self.inbox.add_totals(ledger.episode, bills, clock.send(bills))
        self.menu.count(path)
        return stop

    def _stop(self, start: int, end: int, states: int) -> int:
        stop = min(end, int(self._cuts[self._cuts.searchsorted(start, "right")]))
        return stop if worth_halving(stop - start, states) else min(stop, start + _LONGEST_WALK)
