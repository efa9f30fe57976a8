"""A bidder: she draws her values, asks her strategy, and sends the bids over her link."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from math import isnan, nan
from typing import Any

import numpy as np

from dynvcg.errors import InputError
from dynvcg.model.draws import Values, no_pairs
from dynvcg.model.market import Auction, Bools, Floats, Ints, Limits, Noise
from dynvcg.plugins.plugin import Plugin
from dynvcg.protocol.messages import (
    BLOCK,
    Bids,
    CutRequest,
    Cuts,
    Message,
    Note,
    Open,
    Receipt,
    Report,
    ReportRequest,
    RoundCounts,
    Rounds,
)
from dynvcg.protocol.network import Network
from dynvcg.protocol.notes import pack_note, unpack_note
from dynvcg.protocol.uplink import Uplink
from dynvcg.roles.counted_bids import CountedBids
from dynvcg.roles.records import Trace
from dynvcg.roles.saving import load_role, save_role
from dynvcg.strategies.base import Episode, Outcomes, Strategy, defines
from dynvcg.strategies.harness import Harness
from dynvcg.time_limits import TimeLimit


@dataclass(frozen=True, eq=False)
class BidderSetup:
    """One bidder's part of a run's setup. She knows nothing else before the first round."""

    auction: Auction
    seat: int
    rewards: Floats  # [S, A]
    changes: tuple[tuple[int, Floats], ...]  # her later rewards, each with its first round
    presence: tuple[tuple[int, Bools], ...]  # who takes part from each of these rounds on
    limits: Limits
    noise: Noise
    strategy: Plugin[Strategy]
    network: Network
    allies: tuple[int, ...]  # their seats
    keys: tuple[int, ...]  # of five streams: values, strategy, and three for the network
    horizon: int
    time_limit: TimeLimit
    trace: range  # the rounds to record


class Bidder:
    post: Callable[[int, Note], None]  # delivers to an ally's seat; the backend provides it

    def __init__(self, setup: BidderSetup, **told: Any) -> None:
        """`told` replaces some of the attributes that her strategy is given."""
        self.setup, self._changed = setup, 0  # how many of her changes have come
        self._stretch = 0  # an index into `presence`
        self._episode: Episode | None = None  # her totals in its earlier parts
        self._name = setup.auction.bidders[setup.seat]
        facts = self._take_values() | told
        self.values.draw(0, no_pairs(setup.rewards.size))  # loads compiled code before time counts
        self._uplink = Uplink(setup.network, setup.keys[2:])
        self._notes: dict[int, dict[str, bytes]] = {}  # by episode and sender
        self._trace: Trace = []
        self._auction = replace(setup.auction)  # the strategy's own object; the tables are shared
        self.harness = Harness(
            setup.strategy,
            self._name,
            setup.time_limit,
            rng=np.random.Generator(np.random.SFC64(setup.keys[1])),
            auction=self._auction,
            seat=setup.seat,
            horizon=setup.horizon,
            own_limits=setup.limits,
            bidders_present=setup.presence[0][1].copy(),
            **facts,
        )
        self._wants_receipts = bool(setup.allies) or defines(self.strategy, "end_episode", over=())

    @property
    def rewards(self) -> Floats:
        return self.setup.changes[self._changed - 1][1] if self._changed else self.setup.rewards

    def is_present(self, now: int) -> bool:
        return self.setup.limits.joins <= now < self.setup.limits.leaves

    def catch_up(self, now: int) -> None:
        """Apply the events that she knows of, up to this round. No frame goes past one."""
        presence, changes, before = self.setup.presence, self.setup.changes, self._changed
        while self._stretch + 1 < len(presence) and presence[self._stretch + 1][0] <= now:
            self._stretch += 1
            self.strategy.bidders_present = presence[self._stretch][1].copy()
        while self._changed < len(changes) and changes[self._changed][0] <= now:
            self._changed += 1
        if self._changed > before:
            vars(self).pop("_counted", None)
            with self.harness.guard(now):
                self.harness.change(**self._take_values())

    def _take_values(self) -> dict[str, Any]:
        """Draw values from her present rewards. Returns what her strategy is told of them."""
        setup = self.setup
        self.values = Values(self.rewards, setup.noise, setup.auction.value_range, setup.keys[0])
        return {"rewards": self.rewards.copy(), "sale_terms": None}

    def __str__(self) -> str:
        return f"the strategy {self.setup.strategy.label} of bidder {self._name!r}"

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "post"}

    def save(self) -> bytes:
        """Only her own data: the setup and the auction are given again to `restore`."""
        auction = self._auction
        return save_role(self, self.harness.scope, self.setup, auction, auction.receives)

    @staticmethod
    def restore(setup: BidderSetup, saved: bytes) -> "Bidder":
        auction = replace(setup.auction)
        bidder: Bidder = load_role(saved, setup.strategy.scope(), setup, auction, auction.receives)
        return bidder

    @property
    def strategy(self) -> Strategy:
        return self.harness.strategy

    def handle(self, message: Open | ReportRequest | CutRequest | Rounds | RoundCounts) -> Message:
        self.catch_up(now := getattr(message, "start", 0))
        with self.harness.guard(now):
            if isinstance(message, Open):
                self._share(0, 0)
                return Open(wants_receipts=self._wants_receipts)
            if isinstance(message, ReportRequest):
                self.hear_notes(1)
                return Report(
                    self.harness.report(self.rewards) if message.wanted else 0 * self.rewards
                )
            if isinstance(message, CutRequest):
                outages = chain.from_iterable(self.setup.network.outages)
                return Cuts(np.array([*self.harness.switching_rounds(), *outages], np.int64))
            self.hear_notes(message.episode)
            bids = self._bid(message) if isinstance(message, Rounds) else self._counted(message)
        if message.receipt is not None:
            stop = message.start + message.count
            self._end_part(message.episode, stop, message.price, message.receipt)
        return bids

    def _end_part(
        self, number: int, stop: int, price: float | Floats, receipt: Receipt, drawn: float = nan
    ) -> None:
        """An episode's totals are those of its parts in which she was present."""
        if not self._wants_receipts:
            return
        visits, paid = receipt.visits.copy(), receipt.paid
        if rounds := int(visits.sum()):
            value = float((visits * self.rewards).sum()) if isnan(drawn) else drawn
            if earlier := self._episode:
                rounds, visits = rounds + earlier.rounds, visits + earlier.visits
                value, paid = value + earlier.value, paid + earlier.paid
            self._episode = Episode(number, rounds, visits, copy(price), value, paid)
        if receipt.ends_episode and (episode := self._episode):
            self._episode = None
            with self.harness.guard(stop - 1):
                self.strategy.end_episode(episode)
                self._share(number, stop - 1)

    def receive(self, note: Note) -> None:
        """Keep an ally's note until the next episode, whenever in this one it comes."""
        self._notes.setdefault(note.episode, {})[note.sender] = note.body

    def take_trace(self) -> Trace:
        """The columns recorded since the last call, a block at a time."""
        trace, self._trace = self._trace, []
        return trace

    def _bid(self, frame: Rounds) -> Bids:
        count = len(frame.pairs)
        amounts = np.empty(count)
        delays = np.zeros(count, np.uint32) if self._uplink.draws_delays else None
        for offset in range(0, count, BLOCK):
            block, start = slice(offset, offset + BLOCK), frame.start + offset
            pairs, bids = frame.pairs[block], amounts[block]
            facts = self.setup.rewards.shape, frame.price, max(frame.priced_from - start, 0)
            outcomes = Outcomes(start, pairs, self.values.draw(start, pairs), *facts)
            if (own_delays := self.harness.bids(outcomes, bids)) is not None:
                delays = np.zeros(count, np.uint32) if delays is None else delays
                delays[block] = own_delays
            sent = bids.copy() if start in self.setup.trace else None
            self._uplink.lose(start, bids)
            if delays is not None:
                self._uplink.delay(start, delays[block])
            if sent is not None:  # drawn again: the strategy may have written on its arrays
                outcomes = Outcomes(start, pairs, self.values.draw(start, pairs), *facts)
                self._record(outcomes, sent, bids, 0 if delays is None else delays[block])
        amounts.setflags(write=False)
        return Bids(amounts, self.setup.network.delay, delays)

    @cached_property
    def _counted(self) -> CountedBids:
        setup = self.setup
        facts = self.rewards, self._auction.value_range, setup.network, setup.keys[0]
        return CountedBids(self.harness, self.values, *facts)

    def _record(self, seen: Outcomes, sent: Floats, carried: Floats, delays: Ints | int) -> None:
        arrival = np.where(np.isnan(carried), -1, seen.round + self.setup.network.delay + delays)
        shown = {
            key: getattr(seen, key) for key in ("round", "state", "allocation", "value", "price")
        }
        self._trace.append({**shown, "bid": sent, "arrival": arrival})

    def _share(self, episode: int, now: int) -> None:
        if not (self.setup.allies and self.is_present(now)):
            return
        if not callable(share := self.harness.strategy.share):
            raise InputError("it sets `self.share`, which is Strategy's own method: rename it")
        if (content := share()) is not None:
            note = Note(self._name, episode, pack_note(content))
            for ally in self.setup.allies:
                self.post(ally, note)

    @property
    def has_notes(self) -> bool:
        return bool(self._notes)

    def hear_notes(self, now: int) -> None:
        """Give her strategy the notes from before this episode."""
        for episode in sorted(k for k in self._notes if k < now) if self._notes else ():
            notes = sorted(self._notes.pop(episode).items())
            self.harness.strategy.hear({sender: unpack_note(body) for sender, body in notes})
