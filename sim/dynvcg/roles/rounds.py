"""The poster's round, as the seller plays it: one round after another, or by their counts.

An episode's terms are fixed, so its rounds can be played many at a time, as a *frame*.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from dynvcg.mechanisms.base import Disclosure, Evidence
from dynvcg.mechanisms.calendar import PlannedEpisode
from dynvcg.mechanisms.harness import MechanismHarness
from dynvcg.model.market import Floats, Ints
from dynvcg.model.path_counts import worth_halving
from dynvcg.protocol.messages import CountRounds, CutRequest, Open, ReportRequest
from dynvcg.roles.clocks import Clock
from dynvcg.roles.inbox import Inbox
from dynvcg.roles.ledger import Ledger
from dynvcg.roles.mean_bids import MeanBids
from dynvcg.roles.menus import menu_for
from dynvcg.roles.records import EpisodeRecord, Learned
from dynvcg.roles.seller import RoundPlayer, SellerSetup

_LONGEST_WALK = 1 << 27  # rounds in a counted frame that the market walks: about a second


@dataclass(frozen=True, eq=False)
class PosterSetup(SellerSetup):
    missing_is_zero: bool
    kernel: Floats | None  # for an offline mechanism only


class PosterRounds(RoundPlayer):
    """The mechanism sets each episode's terms, from the evidence so far."""

    _mean_bids: MeanBids | None = None  # recorded only if a bidder learns

    def __init__(self, setup: PosterSetup, harness: MechanismHarness) -> None:
        self._setup, self._harness, auction = setup, harness, setup.view.auction
        rules = setup.deadline, setup.missing_is_zero, harness.mechanism.needs_bid_squares
        self.inbox, self.menu = Inbox(auction, harness.calendar.stops, *rules), menu_for(auction)

    def open(self, clock: Clock) -> None:
        """Set the first terms. For an offline mechanism, ask each bidder for her table first."""
        if any([answer.observes for answer in clock.send([Open()] * clock.seats)]):  # noqa: C419
            self._mean_bids = MeanBids(self._setup.view.auction)
        kernel, disclosure = self._setup.kernel, None
        if kernel is not None:
            answers = clock.send([ReportRequest()] * clock.seats)
            reports = self.inbox.clip_reports([answer.table for answer in answers])
            disclosure = Disclosure(kernel.copy(), reports)
        terms = self._harness.first_terms(disclosure)
        self.ledger = Ledger(self._harness.calendar.episode(1), terms, self.menu)

    def play(self, clock: Clock, episode: PlannedEpisode, start: int, until: int, end: int) -> int:
        now = self._play(clock, self.ledger, start, until, end)
        self.inbox.add(clock.wait(now, last=now == self._setup.horizon))
        return now

    @abstractmethod
    def _play(self, clock: Clock, ledger: Ledger, start: int, until: int, end: int) -> int: ...

    def end_episode(self, clock: Clock, episode: PlannedEpisode, now: int) -> EpisodeRecord:
        self.inbox.end_episode()
        record = self.ledger.record()
        if self._mean_bids:
            means = self._mean_bids.since_last(*self.inbox.totals()[:2])
            return replace(record, figures={"mean_bid": means})
        return record

    def begin(self, episode: PlannedEpisode) -> None:
        """Give the mechanism all evidence so far, and take this episode's terms from it."""
        transitions, unlisted = self.menu.evidence()
        bids = self.inbox.totals()
        evidence = Evidence(
            episode.number - 1, episode.start, transitions, *bids, unlisted=unlisted
        )
        self.ledger = Ledger(episode, self._harness.update(evidence), self.menu)

    def take_delivery_counts(self) -> dict[int, Ints]:
        return self.inbox.take_delivery_counts()

    def learned(self) -> Learned:
        counts, sums, *_ = self.inbox.totals()
        policy = self.menu.tally(self.ledger.terms.policy)
        return Learned(policy, sums / np.where(counts > 0, counts, np.nan))


class EachRound(PosterRounds):
    """A frame has a column entry for each round."""

    def _play(self, clock: Clock, ledger: Ledger, start: int, until: int, end: int) -> int:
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
        bills = ledger.charge_counts(path, start, last=stop == end)
        self.inbox.add_totals(ledger.episode, bills, clock.send(bills))
        self.menu.count(path)
        return stop

    def _stop(self, start: int, end: int, states: int) -> int:
        stop = min(end, int(self._cuts[self._cuts.searchsorted(start, "right")]))
        return stop if worth_halving(stop - start, states) else min(stop, start + _LONGEST_WALK)
