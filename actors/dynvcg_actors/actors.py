"""The three actors: thin shells that unpack a frame, call their role and pack its answer.

Roles are made in `start`, because Ray would report an error in a constructor as a death.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from dynvcg.protocol.frames import pack, unpack
from dynvcg_actors.links import as_answer

if TYPE_CHECKING:
    from dynvcg.protocol.links import Link
    from dynvcg.protocol.messages import Note
    from dynvcg.roles.bidder import Bidder
    from dynvcg.roles.clocks import Clock
    from dynvcg.roles.market import Market
    from dynvcg.roles.records import Progress
    from dynvcg.roles.seller import Seller


class SellerActor:
    def start(
        self,
        make: Callable[[], Seller],
        market: Link,
        bidders: Sequence[Link],
        clock: Callable[[Sequence[Link]], Clock],
    ) -> None:
        self._seller = make()
        self._seller.market = market
        self._seller.clock = clock(bidders)

    def advance(self, until: int, seconds: float) -> Progress:
        return self._seller.advance(until, seconds)

    def save(self) -> list[bytes]:
        return [self._seller.save()]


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

    def take_traces(self) -> list[list[dict[str, Any]]]:
        return [bidder.take_trace() for bidder in self._bidders.values()]

    def _post(self, seat: int, note: Note) -> None:
        if seat in self._bidders:
            self._bidders[seat].receive(note)
        else:
            self._outbox.setdefault(self._allies[seat], []).append((seat, note))
