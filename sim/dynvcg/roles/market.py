"""The market: it holds the kernel and the state, and hears nothing of values, bids or prices."""

from dynvcg.model.draws import Rows, walk
from dynvcg.model.market import Floats
from dynvcg.protocol.messages import Advance, Path


class Market:
    def __init__(self, kernel: Floats, key: int) -> None:
        self._moves = Rows.of(kernel.reshape(-1, len(kernel)))
        self._key = key
        self._state = 0

    def handle(self, order: Advance) -> Path:
        if order.policy is not None:
            self._policy = Rows.of(order.policy)
        pairs, self._state = walk(
            self._key, order.start, order.count, self._state, self._policy, self._moves
        )
        return Path(order.start, pairs, self._state)
