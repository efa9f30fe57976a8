"""The market: it holds the kernel and the state, and hears nothing of values, bids or prices."""

from dynvcg.model.draws import Rows, walk
from dynvcg.model.market import Floats
from dynvcg.protocol.messages import Advance, Path


class Market:
    def __init__(self, kernel: Floats, key: int) -> None:
        self._kernel: Floats | None = kernel
        self._key = key
        self._state = 0

    def handle(self, order: Advance) -> Path:
        if (kernel := self._kernel) is not None and order.policy is not None:
            if order.moves is None:
                self._kernel = None  # in a listed market the rows never change
            rows = kernel if order.moves is None else order.moves @ kernel
            self._moves = Rows.of(rows.reshape(-1, len(kernel)))
        if order.policy is not None:
            self._policy = Rows.of(order.policy)
        pairs, self._state = walk(
            self._key, order.start, order.count, self._state, self._policy, self._moves
        )
        return Path(order.start, pairs, self._state)
