"""The poster's round, as the seller plays it: one round after another, or by their counts.

An episode's terms are fixed, so its rounds can be played many at a time, as a *frame*.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from dynvcg.mechanisms.base import Disclosure, Evidence
from dynvcg.mechanisms.harness import MechanismHarness
from dynvcg.model.market import Bools, Floats, Ints
from dynvcg.model.path_counts import worth_halving
from dynvcg.protocol.messages import CountRounds, CutRequest, Open, ReportRequest
from dynvcg.roles.budgets import Budgets
from dynvcg.roles.clocks import Clock
from dynvcg.roles.inbox import Inbox
from dynvcg.roles.ledger import Ledger
from dynvcg.roles.mean_bids import MeanBids
from dynvcg.roles.menus import menu_for
from dynvcg.roles.records import EpisodeRecord, Learned
from dynvcg.roles.seller import Part, RoundPlayer, SellerSetup
from dynvcg.roles.terms import TermsInForce

_LONGEST_WALK = 1 << 27  # rounds in a counted frame that the market walks: about a second


@dataclass(frozen=True, eq=False)
class PosterSetup(SellerSetup):
    missing_is_zero: bool
    kernel: Floats | None  # for an offline mechanism only
    records_mean_bids: bool


class PosterRounds(RoundPlayer):
    """The mechanism sets each episode's terms, from the evidence so far."""

    def __init__(self, setup: PosterSetup, harness: MechanismHarness) -> None:
        self._setup, self._harness, auction = setup, harness, setup.view.auction
        rules = setup.deadline, setup.missing_is_zero, harness.mechanism.needs_bid_squares
        self.inbox, self.menu = Inbox(auction, harness.calendar.stops, *rules), menu_for(auction)
        self.budgets, self._terms = (
            Budgets(setup.budgets),
            TermsInForce(harness, setup.view, setup.stretches[0]),
        )
        self._mean_bids = MeanBids(auction) if setup.records_mean_bids else None
        self._conditions = setup.stretches[0]
        self._reports: dict[int, Floats] = {}  # by seat, for an offline mechanism

    def open(self, clock: Clock) -> None:
        answers = list(clock.send([Open()] * clock.seats))
        self._receipts = any(answer.wants_receipts for answer in answers)
        self._terms.first(self._disclose(clock, 0, self._terms.present))

    def begin(self, clock: Clock, part: Part) -> Part:
        """Set the part's terms. It ends early where a budget may run out."""
        episode, now, budgets = part.episode, part.start, self.budgets
        if part.conditions is not self._conditions:
            self._revise(clock, part)
        if now == episode.start > 0:
            self._terms.update(self._evidence(part))
        while len(budgets.limited):
            free = max(episode.priced_from - now, 0)
            affordable = free + budgets.affordable_rounds(self._terms())
            if affordable.all():
                stop = min(part.stop, now + int(affordable.min()))
                part = part if stop == part.stop else part._replace(stop=stop, ends_episode=False)
                break
            budgets.out_from[budgets.limited[affordable == 0]] = now
            self._revise(clock, part)
        self.ledger = Ledger(part, self._terms(), self.menu, self._terms.absent, self._receipts)
        return part

    def play(self, clock: Clock, part: Part, start: int, until: int) -> int:
        now = self._play(clock, self.ledger, start, until, part.stop)
        self.inbox.add(clock.wait(now, last=now == self._setup.horizon))
        return now

    @abstractmethod
    def _play(self, clock: Clock, ledger: Ledger, start: int, until: int, end: int) -> int: ...

    def end(self, clock: Clock, part: Part) -> EpisodeRecord:
        record = self.ledger.record()
        self.budgets.charge(record.payments)
        if part.ends_episode:
            self.inbox.end_episode()
            if self._mean_bids:
                means = self._mean_bids.since_last(*self.inbox.totals()[:2])
                return replace(record, figures={"mean_bid": means})
        return record

    def _revise(self, clock: Clock, part: Part) -> None:
        _, present, own = self._conditions = part.conditions
        present = present & self.budgets.solvent()
        if self._terms.differ(present, own):
            disclosure = self._disclose(clock, part.start, present)
            self._terms.revise(present, own, self._evidence(part), disclosure)

    def _evidence(self, part: Part) -> Evidence:
        (transitions, unlisted), bids = self.menu.evidence(), self.inbox.totals()
        times = part.episode.number - 1, part.start
        return Evidence(
            *times, transitions, *bids, unlisted=unlisted, paid=self.budgets.paid.copy()
        )

    def _disclose(self, clock: Clock, now: int, present: Bools) -> Disclosure | None:
        """For an offline mechanism. Each bidder reports her table once, when she joins."""
        if self._setup.kernel is None:
            return None
        asked = [bool(here) and seat not in self._reports for seat, here in enumerate(present)]
        answers = clock.send([ReportRequest(now, wanted) for wanted in asked])
        tables = self.inbox.clip_reports([answer.table for answer in answers])
        self._reports |= {seat: table for seat, table in enumerate(tables) if asked[seat]}
        for seat, table in self._reports.items():
            tables[seat] = table
        return Disclosure(self._setup.kernel.copy(), tables * present[:, None, None])

    def take_delivery_counts(self) -> dict[int, Ints]:
        return self.inbox.take_delivery_counts()

    def learned(self) -> Learned:
        counts, sums, *_ = self.inbox.totals()
        policy = self.menu.tally(self.ledger.terms.policy)
        means = sums / np.where(counts > 0, counts, np.nan)
        return Learned(policy, means, self.budgets.spent(), self.budgets.out_from)


class EachRound(PosterRounds):
    """A frame has a column entry for each round."""

    def _play(self, clock: Clock, ledger: Ledger, start: int, until: int, end: int) -> int:
        stop = min(until, end)
        # 1. State, and 2. allocation: in each state, the market draws one from her policy.
        for path in clock.paths(ledger.terms.policy, self.menu.moves, start, stop):
            # 3. Price: each bidder is told the rounds, and what she pays for them.
            frames, bills = ledger.charge(path)
            # 4. Bid: each bidder reports her values. Her bids count once they have arrived.
            self.inbox.add(clock.ask(frames, bills))
            # 5. Transition: the seller counts which state followed each allocation.
            self.menu.count(path)
        return stop


class ByCounts(PosterRounds):
    """A frame holds only counts. It ends wherever a rule changes, so that its rounds are alike."""

    _cuts: Ints

    def open(self, clock: Clock) -> None:
        super().open(clock)
        answers = clock.send([CutRequest()] * clock.seats)
        self._cuts = np.unique(np.concatenate([self.inbox.cuts(), *(a.rounds for a in answers)]))

    def _play(self, clock: Clock, ledger: Ledger, start: int, until: int, end: int) -> int:
        policy, stop = ledger.terms.policy, self._stop(start, end, len(ledger.terms.policy))
        mixing = ledger.mixing_rounds(start, stop - start)
        path = clock.count(CountRounds(start, stop - start, mixing, policy, self.menu.moves))
        bills = ledger.charge_counts(path, start, stop)
        self.inbox.add_totals(ledger.episode, bills, clock.send(bills))
        self.menu.count(path)
        return stop

    def _stop(self, start: int, end: int, states: int) -> int:
        stop = min(end, int(self._cuts[self._cuts.searchsorted(start, "right")]))
        return stop if worth_halving(stop - start, states) else min(stop, start + _LONGEST_WALK)
