"""What sets the pace of rounds, and when bids come in: simulated time or the wall clock."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from dynvcg.errors import RoleLostError
from dynvcg.protocol.links import Link, Reply
from dynvcg.protocol.messages import BLOCK, Bids, Message
from dynvcg.roles.calendar import Span
from dynvcg.roles.mailbox import Frame, Mailbox

_FRAME_SECONDS = 0.5


class Clock(Protocol):
    links: Sequence[Link]  # to the bidders, in the order of their seats
    depth: int  # frames in flight

    def rounds_due(self, start: int, episode: Span) -> int:
        """The size of the frame that begins at this round."""

    def dispatch(self, frame: Frame, messages: Sequence[Message], mailbox: Mailbox) -> None:
        """Send each bidder her message, and book the bids that are in."""

    def settle(self, now: int, mailbox: Mailbox, last: bool) -> None:
        """Book all that an update at this round, or the end of the run, depends on."""

    def take_arrivals(self) -> list[dict[str, Any]]:
        """The columns logged since the last call."""


def seats(links: Sequence[Link]) -> Iterator[tuple[Link, slice]]:
    """Each link with the seats behind it."""
    first = 0
    for link in links:
        yield link, slice(first, first + link.size)
        first += link.size


def broadcast(links: Sequence[Link], messages: Sequence[Message]) -> Iterator[Any]:
    """Send now; the answers come, in the order of seats, as they are asked for."""
    replies = [link.send(messages[behind]) for link, behind in seats(links)]
    return (answer for reply in replies for answer in reply.get())


class SimulatedClock:
    """Time passes only as rounds are played, and a bid's arrival is stamped on it."""

    def __init__(self, links: Sequence[Link], window: int, depth: int, adapt: bool) -> None:
        self.links, self.depth = links, depth
        self._widest, self._adapt = window, adapt
        self._window = BLOCK if adapt else window
        self._sent: deque[tuple[Frame, Iterator[Bids]]] = deque()

    def rounds_due(self, start: int, episode: Span) -> int:
        if not self._adapt:
            return self._window
        begun = (start - episode.start) % BLOCK
        blocks = math.ceil((episode.stop - start + begun) / BLOCK)
        frames = math.ceil(blocks * BLOCK / self._window)  # equal ones overlap best
        return math.ceil(blocks / frames) * BLOCK - begun

    def dispatch(self, frame: Frame, messages: Sequence[Message], mailbox: Mailbox) -> None:
        self._sent.append((frame, broadcast(self.links, messages)))
        if len(self._sent) >= self.depth:
            self._collect(mailbox)

    def settle(self, now: int, mailbox: Mailbox, last: bool) -> None:
        while self._sent:
            self._collect(mailbox)

    def take_arrivals(self) -> list[dict[str, Any]]:
        return []

    def _collect(self, mailbox: Mailbox) -> None:
        frame, answers = self._sent.popleft()
        began = time.perf_counter()
        for bidder, bids in enumerate(answers):
            mailbox.book(bidder, frame, bids)
        if self._adapt:  # slow strategies get short frames, so that progress and checkpoints go on
            took = time.perf_counter() - began
            affordable = int(len(frame.pairs) * _FRAME_SECONDS / took)
            if took > _FRAME_SECONDS or affordable > self._window:
                rounds = min(affordable, 8 * self._window, self._widest)
                self._window = max(rounds // BLOCK, 1) * BLOCK


@dataclass
class _Waiting:
    frame: Frame  # the rounds of it that are not yet given up
    reply: Reply
    given_up: int = 0


class WallClock:
    """Rounds fall due at a fixed rate, and a bid arrives when it really does."""

    depth = 1
    TICK = 0.01  # seconds between frames, at least
    QUEUE = 256  # frames that a bidder may be behind; she is not sent further ones
    GRACE = 1.0  # seconds that the last bids get after the last round

    def __init__(self, links: Sequence[Link], window: int, rate: float) -> None:
        self.links, self._window, self._rate = links, window, rate
        self._queues: list[deque[_Waiting]] = [deque() for _ in links]
        self._arrivals: list[dict[str, Any]] = []
        self._origin: float | None = None
        self._ticked = 0.0

    def rounds_due(self, start: int, episode: Span) -> int:
        if self._origin is None:
            return 1  # the clock starts once the first round has warmed the market up
        wake = max(self._origin + (start + 1) / self._rate, self._ticked + self.TICK)
        time.sleep(max(wake - time.monotonic(), 0))
        self._ticked = time.monotonic()
        return min(max(int((self._ticked - self._origin) * self._rate) - start, 1), self._window)

    def dispatch(self, frame: Frame, messages: Sequence[Message], mailbox: Mailbox) -> None:
        self._origin = self._origin or time.monotonic()
        self._poll(frame.start, mailbox)
        for (link, behind), queue in zip(seats(self.links), self._queues, strict=True):
            if len(queue) < self.QUEUE:
                queue.append(_Waiting(frame, link.send(messages[behind])))
            else:
                _book_silence(frame, behind, mailbox)

    def settle(self, now: int, mailbox: Mailbox, last: bool) -> None:
        began = time.monotonic()
        while last and any(self._queues) and (waited := time.monotonic() - began) < self.GRACE:
            self._poll(now + int(waited * self._rate), mailbox)
            time.sleep(self.TICK)
        for (_, behind), queue in zip(seats(self.links), self._queues, strict=True):
            for waiting in queue:
                frame = waiting.frame
                if overdue := len(frame.pairs) if last else mailbox.overdue(frame, now):
                    _book_silence(_part(frame, 0, overdue), behind, mailbox)
                    waiting.frame = _part(frame, overdue, len(frame.pairs))
                    waiting.given_up += overdue

    def take_arrivals(self) -> list[dict[str, Any]]:
        arrivals, self._arrivals = self._arrivals, []
        return arrivals

    def _poll(self, now: int, mailbox: Mailbox) -> None:
        for (_, behind), queue in zip(seats(self.links), self._queues, strict=True):
            while queue and queue[0].reply.ready():
                waiting = queue.popleft()
                try:
                    answers = list(waiting.reply.get())
                except RoleLostError:
                    _book_silence(waiting.frame, behind, mailbox)
                    continue
                for bidder, bids in enumerate(answers, behind.start):
                    self._arrive(bidder, waiting, bids, now, mailbox)

    def _arrive(
        self, bidder: int, waiting: _Waiting, bids: Bids, now: int, mailbox: Mailbox
    ) -> None:
        frame, amounts = waiting.frame, bids.amounts[waiting.given_up :]
        rounds = np.arange(frame.start, frame.start + len(amounts))
        arrival = np.full(len(amounts), now + bids.delay)
        if bids.delays is not None:
            arrival += bids.delays[waiting.given_up :]
        mailbox.book(bidder, frame, Bids(amounts, 0, (arrival - rounds).astype(np.uint32)))
        came = ~np.isnan(amounts)
        columns = {"round": rounds[came], "bid": amounts[came], "arrival": arrival[came]}
        self._arrivals.append({"bidder": np.full(came.sum(), bidder), **columns})


def _part(frame: Frame, begin: int, end: int) -> Frame:
    pairs = frame.pairs[begin:end]
    visits = np.bincount(pairs, minlength=len(frame.visits))
    return frame._replace(start=frame.start + begin, pairs=pairs, visits=visits)


def _book_silence(frame: Frame, bidders: slice, mailbox: Mailbox) -> None:
    nothing = np.full(len(frame.pairs), np.nan)
    nothing.flags.writeable = False
    for bidder in range(bidders.start, bidders.stop):
        mailbox.book(bidder, frame, Bids(nothing, 0, None))
