"""When each episode starts and ends."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from dynvcg.errors import InputError
from dynvcg.mechanisms.base import Mechanism

NEVER = 1 << 61  # a round that no run reaches


class Span(NamedTuple):
    """An episode's rounds, as planned: the run may end before `stop`."""

    number: int
    start: int
    priced_from: int
    stop: int


def span_after(mechanism: Mechanism, last: Span | None) -> Span:
    number, start = (last.number + 1, last.stop) if last else (1, 0)
    if start >= NEVER:
        return Span(number, start, start, start)
    mixing, stationary = mechanism.phases(number, start)
    if mixing < 0 or stationary < 1:
        raise InputError(
            f"mechanism: episode {number} has phases of {mixing} and {stationary} rounds"
        )
    priced_from = min(start + int(mixing), NEVER)
    return Span(number, start, priced_from, min(priced_from + int(stationary), NEVER))


class Calendar:
    """The current episode, and as many later ones as a bid's deadline can reach."""

    def __init__(self, mechanism: Mechanism, horizon: int, deadline: int | None) -> None:
        self._mechanism, self._horizon, self._deadline = mechanism, horizon, deadline or 0
        self.spans = deque([span_after(mechanism, None)])

    def look_ahead(self) -> Iterator[Span]:
        """Add the episodes that have come into reach, and yield them."""
        reach = min(self.spans[0].stop + self._deadline, self._horizon)
        while self.spans[-1].start < reach or len(self.spans) < 2:
            self.spans.append(span_after(self._mechanism, self.spans[-1]))
            yield self.spans[-1]
