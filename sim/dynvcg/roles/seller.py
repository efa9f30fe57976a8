"""The seller: she drives the rounds, gathers evidence, and lets her mechanism set the terms."""

import time
from collections import deque
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from dynvcg.errors import InputError
from dynvcg.jit import compiled
from dynvcg.mechanisms.base import Disclosure, Evidence, Mechanism, SellerView, Terms
from dynvcg.model.market import Floats, Ints
from dynvcg.model.possible import Possible
from dynvcg.plugins.plugin import Plugin, blame
from dynvcg.protocol.links import Link, Reply
from dynvcg.protocol.messages import Advance, Open, Path, Receipt, ReportRequest, Rounds
from dynvcg.roles.calendar import Calendar, Span
from dynvcg.roles.clocks import Clock, broadcast
from dynvcg.roles.mailbox import Frame, Mailbox
from dynvcg.roles.records import EpisodeRecord, Learned, Progress
from dynvcg.roles.saving import load_role, save_role
from dynvcg.threads import one_blas_thread
from dynvcg.time_limits import limited_call

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class SellerBrief:
    """All that the seller is told at the start."""

    view: SellerView
    mechanism: Plugin[Mechanism]
    horizon: int
    deadline: int | None
    missing_is_zero: bool
    kernel: Floats | None  # for an offline mechanism only
    timeout: float  # seconds for the terms of one episode


class Seller:
    market: Link  # the backend provides these two
    clock: Clock

    def __init__(self, brief: SellerBrief) -> None:
        self.brief = brief
        auction = brief.view.auction
        self._shape = (len(auction.bidders), *auction.shape)
        _, states, actions = self._shape
        self._possible = Possible(brief.view.seller_rewards)
        self._scope = brief.mechanism.scope()
        with self._scope.entered(), limited_call(brief.timeout):
            self._mechanism = brief.mechanism.create()
            self._mechanism.prepare(brief.view)
            self._calendar = Calendar(self._mechanism, brief.horizon, brief.deadline)
        self._mailbox = Mailbox(auction, brief.deadline, brief.missing_is_zero)
        self._mailbox.expect([self._calendar.spans[0].stop])
        self._transitions = np.zeros((states * actions, states), np.int64)
        self._state_of = np.repeat(np.arange(states, dtype=np.uint32), actions)
        self._round = 0
        self._planning = 0.0

    def __str__(self) -> str:
        return f"the mechanism {self.brief.mechanism.label}"

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("market", "clock")}

    def save(self) -> bytes:
        return save_role(self, self._scope, self.brief)

    @staticmethod
    def restore(brief: SellerBrief, saved: bytes) -> "Seller":
        seller: Seller = load_role(saved, brief.mechanism.scope(), brief)
        return seller

    @property
    def episode(self) -> Span:
        """The episode that the next round belongs to."""
        return self._calendar.spans[0]

    def advance(self, until: int, seconds: float) -> Progress:
        """Play to round `until`, or for about this long. In simulated time no frame is left in
        flight, so every role can then be saved."""
        pause, horizon = time.monotonic() + seconds, self.brief.horizon
        records = []
        with one_blas_thread():
            if self._round == 0:
                self._open()
            while self._round < until:
                episode = self.episode
                self._play(min(until, episode.stop), pause)
                if self._round in (episode.stop, horizon):
                    records.append(self._close_episode())
                if time.monotonic() >= pause:
                    break
        planning, self._planning = self._planning, 0.0
        learned = self._learned() if self._round == horizon else None
        fates, arrivals = self._mailbox.take_fates(), self.clock.take_arrivals()
        return Progress(self._round, records, fates, arrivals, planning, learned)

    def _open(self) -> None:
        links, bidders = self.clock.links, self._shape[0]
        list(broadcast(links, [Open()] * bidders))
        disclosure = None
        if self.brief.kernel is not None:
            tables = [answer.table for answer in broadcast(links, [ReportRequest()] * bidders)]
            claimed = np.reshape(tables, self._shape)
            reports = np.clip(claimed, *self.brief.view.auction.value_range)
            self._mailbox.fates(1)[:, -1] += (reports != claimed).sum(axis=(1, 2))
            disclosure = Disclosure(self.brief.kernel.copy(), reports)
        self._begin_episode(self._mechanism.first_terms, disclosure)

    def _begin_episode(self, plan: Callable[[T], Terms], knowledge: T) -> None:
        began = time.perf_counter()
        culprit = f"In round {self._round:,}, {self}"
        with blame(culprit), self._scope.entered(), limited_call(self.brief.timeout):
            self._terms = _checked(plan(knowledge), self._shape, self._possible)
            self._mailbox.expect([span.stop for span in self._calendar.look_ahead()])
        self._planning += time.perf_counter() - began
        self._visits = np.zeros((2, len(self._state_of)), np.int64)  # by phase and pair

    def _play(self, stop: int, pause: float) -> None:
        """The round loop, within one episode."""
        episode, clock = self.episode, self.clock
        ordered = first = self._round
        orders: deque[Reply] = deque()
        while True:
            while ordered < stop and len(orders) < clock.depth:
                if ordered > first and time.monotonic() >= pause:
                    break
                count = min(clock.rounds_due(ordered, episode), stop - ordered)
                policy = self._terms.policy if ordered == episode.start else None
                orders.append(self.market.send([Advance(ordered, count, policy)]))
                ordered += count
            if not orders:
                break
            frame = self._observe(*orders.popleft().get())
            clock.dispatch(frame, self._announce(frame), self._mailbox)
        clock.settle(self._round, self._mailbox, last=self._round == self.brief.horizon)

    def _observe(self, path: Path) -> Frame:
        episode, start = self.episode, self._round
        visits = np.zeros(self._visits.shape, np.int64)
        free = min(max(episode.priced_from - start, 0), len(path.pairs))
        _tally(path.pairs, path.next_state, free, self._state_of, self._transitions, visits)
        self._visits += visits
        self._round += len(path.pairs)
        cutoff = self._calendar.spans[1].stop
        return Frame(episode.number, start, path.pairs, visits[0] + visits[1], episode.stop, cutoff)

    def _announce(self, frame: Frame) -> list[Rounds]:
        """Each bidder's message: the rounds, her own price and, at the end, her receipt."""
        episode, prices = self.episode, self._terms.prices
        receipts: list[Receipt | None] = [None] * len(prices)
        if self._round in (episode.stop, self.brief.horizon):
            visits = self._episode_visits()
            receipts = [Receipt(visits, paid) for paid in self._payments().tolist()]
        own = prices.tolist() if prices.ndim == 1 else prices
        return [
            Rounds(episode.number, frame.start, frame.pairs, price, episode.priced_from, receipt)
            for price, receipt in zip(own, receipts, strict=True)
        ]

    def _episode_visits(self) -> Ints:
        visits: Ints = self._visits.sum(axis=0).reshape(self._shape[1:])
        visits.flags.writeable = False
        return visits

    def _payments(self) -> Floats:
        prices, priced = self._terms.prices, self._visits[1]
        if prices.ndim == 1:
            return prices * int(priced.sum())
        payments: Floats = np.einsum("isa,sa->i", prices, priced.reshape(self._shape[1:]))
        return payments

    def _close_episode(self) -> EpisodeRecord:
        episode, terms, mailbox = self._calendar.spans.popleft(), self._terms, self._mailbox
        (mixing, priced), payments = self._visits.sum(axis=1).tolist(), self._payments()
        prices = terms.prices if terms.prices.ndim == 1 else payments / max(priced, 1)
        visits = self._episode_visits()
        mailbox.close_episode()
        if self._round < self.brief.horizon:
            transitions = self._transitions.reshape(*self._shape[1:], -1).copy()
            counts, sums = mailbox.counts.reshape(self._shape), mailbox.sums.reshape(self._shape)
            evidence = Evidence(
                episode.number, self._round, transitions, counts.copy(), sums.copy()
            )
            self._begin_episode(self._mechanism.update, evidence)
        return EpisodeRecord(episode.number, mixing, visits, prices, payments, terms.notes)

    def _learned(self) -> Learned:
        counts = self._mailbox.counts
        means = self._mailbox.sums / np.where(counts > 0, counts, np.nan)
        return Learned(self._terms.policy, means.reshape(self._shape))


def _checked(terms: Terms, shape: tuple[int, int, int], possible: Possible) -> Terms:
    """A private copy of terms that may come from a user's mechanism."""
    policy, prices = np.array(terms.policy, np.float64), np.array(terms.prices, np.float64)
    if policy.shape != shape[1:] or not (
        policy.min() >= -1e-9 and abs(policy.sum(axis=1) - 1).max() < 1e-6
    ):
        raise InputError(f"a policy must have shape {shape[1:]}, and rows that are distributions")
    if not possible.everything and (policy[~possible.mask] > 0).any():
        raise InputError("a policy must give probability 0 where view.seller_rewards is -inf")
    if prices.shape not in (shape[:1], shape) or not np.isfinite(prices).all():
        raise InputError(f"prices must be finite, and have shape {shape[:1]} or {shape}")
    prices.flags.writeable = False
    return Terms(np.maximum(policy, 0), prices, deepcopy(dict(terms.notes)))


@compiled
def _tally(
    pairs: Ints, next_state: int, free: int, state_of: Ints, transitions: Ints, visits: Ints
) -> None:
    """Count each transition, and each visit by phase."""
    priced, following = visits[1], pairs[1:]
    for j in range(len(following)):
        transitions[pairs[j], state_of[following[j]]] += 1
        priced[pairs[j]] += 1
    transitions[pairs[-1], next_state] += 1
    priced[pairs[-1]] += 1
    for pair in pairs[:free]:
        priced[pair] -= 1
        visits[0, pair] += 1
