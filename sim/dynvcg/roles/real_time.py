"""The wall clock: rounds fall due at a fixed rate, and a bid arrives when it really does."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dynvcg.errors import RoleLostError
from dynvcg.protocol.links import Link, Reply
from dynvcg.protocol.messages import Bids, Closing, Message, Offer
from dynvcg.roles.clocks import Clock
from dynvcg.roles.records import Delivery, Frame


@dataclass
class _Unanswered:
    frame: Frame  # those of its rounds whose deadline has not passed
    reply: Reply
    missed: int = 0  # the rounds before them


class WallClock(Clock):
    """It needs a link of its own to each bidder, since it waits for none of them."""

    TICK = 0.01  # seconds between frames, at least
    QUEUE = 256  # frames that a bidder may be behind; she is not sent further ones
    GRACE = 1.0  # seconds that the last bids get after the last round

    def __init__(
        self, market: Link, bidders: Sequence[Link], window: int, rate: float, deadline: int | None
    ) -> None:
        super().__init__(market, bidders, window, unit=1)
        self._rate, self._deadline = rate, deadline
        self._queues: list[deque[_Unanswered]] = [deque() for _ in bidders]
        self._arrivals: list[dict[str, Any]] = []
        self._origin: float | None = None
        self._ticked = 0.0
        self._busy: list[deque[Reply]] = [deque() for _ in bidders]  # with late sealed bids

    def ask(self, frames: Sequence[Frame], messages: Sequence[Message]) -> Iterator[Delivery]:
        self._origin = self._origin or time.monotonic()
        yield from self._answered(frames[0].start)
        for seat, (link, queue) in enumerate(zip(self.bidders, self._queues, strict=True)):
            if len(queue) < self.QUEUE:
                queue.append(_Unanswered(frames[seat], link.send(messages[seat : seat + 1])))
            else:
                yield _no_bids(seat, frames[seat])

    def wait(self, now: int, last: bool) -> Iterator[Delivery]:
        began = time.monotonic()
        while last and any(self._queues) and (waited := time.monotonic() - began) < self.GRACE:
            yield from self._answered(now + int(waited * self._rate))
            time.sleep(self.TICK)
        for seat, queue in enumerate(self._queues):
            for waiting in queue:
                frame = waiting.frame
                if overdue := len(frame.pairs) if last else self._overdue(frame, now):
                    yield _no_bids(seat, _part(frame, 0, overdue))
                    waiting.frame = _part(frame, overdue, len(frame.pairs))
                    waiting.missed += overdue

    def rounds_due(self, start: int, stop: int) -> int:
        if self._origin is None:
            return 1
        time.sleep(max(self._origin + start / self._rate - time.monotonic(), 0))
        return min(
            max(int((time.monotonic() - self._origin) * self._rate) - start, 1), stop - start
        )

    def tell(self, messages: Sequence[Any]) -> list[Any]:
        asked = self._send_to_each(messages)
        return self._wait_for(asked, self.GRACE) if isinstance(messages[0], Closing) else []

    def _answers(self, offers: Sequence[Offer]) -> Iterator[Any]:
        """A sale waits for the length of a round, or a tick. A bidder who is busy isn't asked."""
        start, states = offers[0].start, offers[0].states
        for queue in self._busy:
            while queue and queue[0].ready():
                self._fetch(queue.popleft())
        only_results = (replace(offer, states=states[:0]) for offer in offers)
        pairs = zip(offers, only_results, self._busy, strict=True)
        asked = self._send_to_each([told if busy else offer for offer, told, busy in pairs])
        wait = max(1 / self._rate, self.TICK) if self._origin else self.GRACE
        answers = self._wait_for(asked, wait)
        self._origin = self._origin or time.monotonic()
        for seat, answer in enumerate(answers):
            if answer:
                rounds = start + np.indices(answer.amounts.shape)[0].ravel()
                columns = {"round": rounds, "bid": answer.amounts.ravel(), "arrival": rounds}
                self._arrivals.append({"bidder": np.full(len(rounds), seat), **columns})
        return iter(answers)

    def _send_to_each(self, messages: Sequence[Message]) -> dict[int, Reply]:
        """Returns the replies that are worth waiting for, by seat."""
        asked = {}
        for seat, (link, queue) in enumerate(zip(self.bidders, self._busy, strict=True)):
            if len(queue) < self.QUEUE:
                reply = link.send(messages[seat : seat + 1])
                if queue:
                    queue.append(reply)
                else:
                    asked[seat] = reply
        return asked

    def _wait_for(self, asked: dict[int, Reply], seconds: float) -> list[Any]:
        answers, until = [None] * self.seats, time.monotonic() + seconds
        for seat, reply in asked.items():
            if reply.ready(max(until - time.monotonic(), 0)):
                answers[seat] = self._fetch(reply)
            else:
                self._busy[seat].append(reply)
        return answers

    def _fetch(self, reply: Reply) -> Any:
        try:
            return next(iter(reply.get()))
        except RoleLostError:
            return None

    def take_arrivals(self) -> list[dict[str, Any]]:
        arrivals, self._arrivals = self._arrivals, []
        return arrivals

    def _frame_length(self, at: int, stop: int) -> int:
        """Sleep until the next round is due, and take all that are due by then."""
        if self._origin is None:
            return 1  # the clock starts after the first round, which loads the market's code
        wake = max(self._origin + (at + 1) / self._rate, self._ticked + self.TICK)
        time.sleep(max(wake - time.monotonic(), 0))
        self._ticked = time.monotonic()
        return min(max(int((self._ticked - self._origin) * self._rate) - at, 1), self.window)

    def _overdue(self, frame: Frame, now: int) -> int:
        """How many of a frame's first rounds have their deadline before `now`."""
        if self._deadline is None:
            return len(frame.pairs) if frame.episode.next_stop <= now else 0
        return min(max(now - self._deadline - frame.start, 0), len(frame.pairs))

    def _answered(self, now: int) -> Iterator[Delivery]:
        for seat, queue in enumerate(self._queues):
            while queue and queue[0].reply.ready():
                waiting = queue.popleft()
                try:
                    [bids] = waiting.reply.get()
                except RoleLostError:
                    yield _no_bids(seat, waiting.frame)
                else:
                    yield seat, waiting.frame, self._arrive(seat, waiting, bids, now)

    def _arrive(self, seat: int, waiting: _Unanswered, bids: Bids, now: int) -> Bids:
        """Log the bids, and add the rounds that they really took to their simulated delays."""
        amounts = bids.amounts[waiting.missed :]
        rounds = waiting.frame.start + np.arange(len(amounts))
        arrival = np.full(len(amounts), now + bids.delay)
        if bids.delays is not None:
            arrival += bids.delays[waiting.missed :]
        came = ~np.isnan(amounts)
        columns = {"round": rounds[came], "bid": amounts[came], "arrival": arrival[came]}
        self._arrivals.append({"bidder": np.full(came.sum(), seat), **columns})
        return Bids(amounts, 0, (arrival - rounds).astype(np.uint32))


def _part(frame: Frame, begin: int, end: int) -> Frame:
    pairs = frame.pairs[begin:end]
    visits = np.bincount(pairs, minlength=len(frame.visits))
    return frame._replace(start=frame.start + begin, pairs=pairs, visits=visits)


def _no_bids(seat: int, frame: Frame) -> Delivery:
    nothing = np.full(len(frame.pairs), np.nan)
    nothing.flags.writeable = False
    return seat, frame, Bids(nothing, 0, None)
