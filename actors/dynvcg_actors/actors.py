"""The three actors: each unpacks a frame, calls its role and packs the answer.

Roles are made in `start`, because Ray would report an error in a constructor as a death.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from dynvcg.protocol.frames import pack, unpack
from dynvcg.protocol.messages import BLOCK
from dynvcg_actors.links import Host, RayLink, as_answer

if TYPE_CHECKING:
    from dynvcg.engine.options import Options
    from dynvcg.protocol.messages import Note
    from dynvcg.roles.bidder import Bidder
    from dynvcg.roles.market import Market
    from dynvcg.roles.records import StepResult, Trace
    from dynvcg.roles.seller import Seller

_MOST_ROUNDS = 96 * BLOCK  # in a default frame
_MOST_BIDS_OF_AN_ACTOR = 1 << 22
_MOST_BIDS = 1 << 26  # of all bidders


class SellerActor:
    def start(
        self, make: Callable[[], Seller], market: Host, bidders: Sequence[Host], options: Options
    ) -> None:
        from dynvcg.roles.clocks import Clock  # the other actors don't need these
        from dynvcg.roles.real_time import WallClock
        from dynvcg.roles.stepping import Stepper

        seller, to_market = make(), RayLink([market])
        window = options.window or _default_window([host.size for host in bidders])
        if options.realtime:  # no bidder is waited for, and none waits for another
            links = [RayLink([host], waits_for_notes=False) for host in bidders]
            wall = WallClock(to_market, links, window, options.realtime, seller.setup.deadline)
            self._stepper = Stepper(seller, wall)
        else:
            unit, depth = options.window or BLOCK, min(window, 2)
            clock = Clock(to_market, [RayLink(bidders)], window, unit, depth)
            self._stepper = Stepper(seller, clock, _step_seconds(actors=1 + len(bidders)))

    def advance(self, until: int, seconds: float, one_episode: bool) -> StepResult:
        return self._stepper.advance(until, seconds, one_episode)

    def save(self) -> list[bytes]:
        return [self._stepper.seller.save()]


def _step_seconds(actors: int) -> float:
    """Actors work at the same time only within a step, and each step calls them all."""
    return 1.0 + 0.05 * actors


def _default_window(sizes: list[int]) -> int:
    """Rounds in a frame, given the number of bidders in each actor."""
    most = min(_MOST_ROUNDS, _MOST_BIDS_OF_AN_ACTOR // max(sizes), _MOST_BIDS // sum(sizes))
    return max(most // BLOCK, 1) * BLOCK


class MarketActor:
    def start(self, make: Callable[[], Market]) -> None:
        self._market = make()

    def handle(self, *frame: Any) -> Any:
        return as_answer([self._market.handle(order) for order in unpack(*frame)])

    def save(self) -> list[bytes]:
        return [pickle.dumps(self._market)]


class BidderActor:
    """One bidder, or several that share a process."""

    def start(self, makers: dict[int, Callable[[], Bidder]], allies: dict[int, Any]) -> None:
        """Both are by seat; `allies` holds the actors that notes may go to."""
        self._bidders = {seat: make() for seat, make in makers.items()}
        self._allies = allies
        for bidder in self._bidders.values():
            bidder.post = self._post

    def handle(self, *frame: Any) -> Any:
        self._outbox: dict[Any, list[tuple[int, Note]]] = {}
        messages = zip(self._bidders.values(), unpack(*frame), strict=True)
        answers = [bidder.handle(message) for bidder, message in messages]
        # Waiting here for an ally who is posting too would deadlock, so the link waits instead.
        deliveries = [ally.receive.remote(pack(notes)[0]) for ally, notes in self._outbox.items()]
        return as_answer(answers, deliveries)

    def receive(self, header: bytes) -> None:
        for seat, note in unpack(header):
            self._bidders[seat].receive(note)

    def save(self) -> list[bytes]:
        return [bidder.save() for bidder in self._bidders.values()]

    def take_traces(self) -> list[Trace]:
        return [bidder.take_trace() for bidder in self._bidders.values()]

    def _post(self, seat: int, note: Note) -> None:
        if seat in self._bidders:
            self._bidders[seat].receive(note)
        else:
            self._outbox.setdefault(self._allies[seat], []).append((seat, note))
