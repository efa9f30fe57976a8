"""How the seller's frames travel in simulated time. `real_time.py` has the wall clock."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, cast

import numpy as np

from dynvcg.model.market import Floats
from dynvcg.protocol.links import Link, Reply
from dynvcg.protocol.messages import Advance, Bids, CountRounds, Message, Offer, Path, PathCounts
from dynvcg.roles.records import Delivery, Frame


class Clock:
    """Time passes only as rounds are played, and each bid says how many rounds it takes.

    A frame has up to `window` rounds, and a multiple of `unit` unless it ends a step. `depth`
    frames are on their way at once, so that the market, the seller and the bidders work together.
    """

    def __init__(
        self, market: Link, bidders: Sequence[Link], window: int, unit: int, depth: int = 1
    ) -> None:
        self.market, self.bidders = market, bidders
        self.window, self.unit, self._depth = window, unit, depth
        self.seats = sum(link.size for link in bidders)
        edges = [0, *accumulate(link.size for link in bidders)]
        self._links = list(zip(bidders, map(slice, edges, edges[1:]), strict=True))  # with seats
        self._asked: deque[tuple[Sequence[Frame], Iterator[Bids]]] = deque()

    def paths(self, policy: Floats, moves: Floats | None, start: int, stop: int) -> Iterator[Path]:
        """The market's rounds from `start` to `stop` under this policy, a frame at a time."""
        orders: deque[Reply] = deque()
        at = start
        while at < stop or orders:
            while at < stop and len(orders) < self._depth:
                count = min(self._frame_length(at, stop), stop - at)
                terms = (policy, moves) if at == start else (None, None)
                orders.append(self.market.send([Advance(at, count, *terms)]))
                at += count
            yield from orders.popleft().get()

    def count(self, order: CountRounds) -> PathCounts:
        """The counts of the market's rounds."""
        (path,) = self.market.send([order]).get()
        return cast(PathCounts, path)

    def send(self, messages: Sequence[Message]) -> Iterator[Any]:
        """Send each bidder her message now. Reading the answers, in the same order, waits."""
        replies = [link.send(messages[seats]) for link, seats in self._links]
        return (answer for reply in replies for answer in reply.get())

    def ask(self, frames: Sequence[Frame], messages: Sequence[Message]) -> Iterator[Delivery]:
        """Send each bidder her frame. Yields the bids that are now in, for it or earlier ones."""
        self._asked.append((frames, self.send(messages)))
        return self._collect(leave=self._depth - 1)

    def wait(self, now: int, last: bool) -> Iterator[Delivery]:
        """Yields the remaining bids that an update at this round, or the run's end, depends on."""
        return self._collect(leave=0)

    def rounds_due(self, start: int, stop: int) -> int:
        """How many of these rounds of sealed bids to play now."""
        return stop - start

    def gather_bids(self, offers: Sequence[Offer], count: int, most: int) -> Floats:
        """[n, U, count]: the sealed bids that come in time, and NaN for the others."""
        bids = np.empty((len(offers), most, count))
        for own, answer in zip(bids, self._answers(offers), strict=True):
            units = answer.amounts.shape[1] if answer and len(answer.amounts) else 0
            own[units:] = np.nan
            if units:
                own[:units] = answer.amounts.T
        return bids

    def tell(self, messages: Sequence[Any]) -> list[Any]:
        """Send messages that need no quick answer. In real time, some answers may be None."""
        return list(self.send(messages))

    def direct_sales(self, book: Any, start: int, stretch: int) -> Any:
        """A `DirectSales` to play rounds from `start` without messages, if that is possible.

        `stretch` is any number that changes with the bidders and the true market.
        """
        return None

    def _answers(self, offers: Sequence[Offer]) -> Iterator[Any]:
        return self.send(offers)

    def take_arrivals(self) -> list[dict[str, Any]]:
        """The columns that were logged since the last call."""
        return []

    def _frame_length(self, at: int, stop: int) -> int:
        frames = math.ceil((stop - at) / self.window)  # frames of equal length overlap best
        return math.ceil((stop - at) / frames / self.unit) * self.unit

    def _collect(self, leave: int) -> Iterator[Delivery]:
        while len(self._asked) > leave:
            frames, answers = self._asked.popleft()
            for seat, bids in enumerate(answers):
                yield seat, frames[seat], bids
