"""The seller. She has the rounds played, and lets her mechanism set each episode's terms."""

from dataclasses import dataclass

import numpy as np

from dynvcg.mechanisms.base import Disclosure, Evidence, Mechanism, SellerView
from dynvcg.mechanisms.harness import MechanismHarness
from dynvcg.model.market import Floats
from dynvcg.plugins.plugin import Plugin
from dynvcg.protocol.messages import Open, ReportRequest
from dynvcg.roles.clocks import Clock
from dynvcg.roles.inbox import Inbox
from dynvcg.roles.ledger import Ledger
from dynvcg.roles.menus import menu_for
from dynvcg.roles.records import EpisodeRecord, Learned
from dynvcg.roles.rounds import RoundPlayer
from dynvcg.roles.saving import load_role, save_role


@dataclass(frozen=True, eq=False)
class SellerSetup:
    """The seller's part of a run's setup. She knows nothing else before the first round."""

    view: SellerView
    mechanism: Plugin[Mechanism]
    player: type[RoundPlayer]
    horizon: int
    deadline: int | None
    missing_is_zero: bool
    kernel: Floats | None  # for an offline mechanism only
    timeout: float  # seconds for a user's mechanism to set one episode's terms


class Seller:
    def __init__(self, setup: SellerSetup) -> None:
        self.setup, self.round = setup, 0
        self.harness = MechanismHarness(setup.mechanism, setup.view, setup.horizon, setup.timeout)
        self.episode = self.harness.calendar.episode(1)  # the one that the next round belongs to
        auction, updates = setup.view.auction, self.harness.calendar.stops
        squares = self.harness.mechanism.needs_bid_squares
        self.inbox = Inbox(auction, updates, setup.deadline, setup.missing_is_zero, squares)
        self._menu = menu_for(auction)
        self._player = setup.player(self._menu, self.inbox)

    def step(self, clock: Clock, until: int) -> EpisodeRecord | None:
        """Play to the episode's end and return its record, or stop earlier, at about `until`."""
        if self.round == 0:
            self._open(clock)
        end = min(self.episode.stop, self.setup.horizon)
        self.round = self._player.play(clock, self._ledger, self.round, until, end)
        self.inbox.add(clock.wait(self.round, last=self.round == self.setup.horizon))
        return self._end_episode() if self.round == end else None

    def _open(self, clock: Clock) -> None:
        """Set the first terms. For an offline mechanism, ask each bidder for her table first."""
        auction, disclosure = self.setup.view.auction, None
        list(clock.send([Open()] * len(auction.bidders)))
        self._player.open(clock)
        if self.setup.kernel is not None:
            answers = clock.send([ReportRequest()] * len(auction.bidders))
            reports = self.inbox.clip_reports([answer.table for answer in answers])
            disclosure = Disclosure(self.setup.kernel.copy(), reports)
        self._ledger = Ledger(self.episode, self.harness.first_terms(disclosure), self._menu)

    def _end_episode(self) -> EpisodeRecord:
        """Give the mechanism all evidence so far, and take the next episode's terms from it."""
        record = self._ledger.record()
        self.inbox.end_episode()
        if self.round < self.setup.horizon:
            transitions, unlisted = self._menu.evidence()
            bids = self.inbox.totals()
            evidence = Evidence(record.number, self.round, transitions, *bids, unlisted=unlisted)
            terms = self.harness.update(evidence)
            self.episode = self.harness.calendar.episode(record.number + 1)
            self._ledger = Ledger(self.episode, terms, self._menu)
        return record

    def learned(self) -> Learned:
        counts, sums, *_ = self.inbox.totals()
        policy = self._menu.tally(self._ledger.terms.policy)
        return Learned(policy, sums / np.where(counts > 0, counts, np.nan))

    def __str__(self) -> str:
        return f"the mechanism {self.harness.label}"

    def save(self) -> bytes:
        return save_role(self, self.harness.scope, self.setup)

    @staticmethod
    def restore(setup: SellerSetup, saved: bytes) -> "Seller":
        seller: Seller = load_role(saved, setup.mechanism.scope(), setup)
        return seller
