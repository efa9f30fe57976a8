"""The market: it holds the kernel and the state, and hears nothing of values, bids or prices."""

from functools import cached_property

import numpy as np

from dynvcg.model.draws import Rows, subkey, walk
from dynvcg.model.market import Floats
from dynvcg.model.path_counts import count_path, worth_halving
from dynvcg.protocol.messages import Advance, CountRounds, Path, PathCounts
from dynvcg.roles.transitions import Transitions

_WALKED_AT_ONCE = 1 << 16  # rounds


class _Rules:
    """One distribution in each row. They are tabulated for walking only if that is needed."""

    def __init__(self, table: Floats) -> None:
        self.table = np.array(table.reshape(-1, table.shape[-1]), order="C")

    @cached_property
    def rows(self) -> Rows:
        return Rows.of(self.table)


class Market:
    def __init__(self, kernel: Floats, key: int) -> None:
        self._kernel = self._moves = _Rules(kernel)
        self._key = key
        self._state = 0

    def handle(self, order: Advance | CountRounds) -> Path | PathCounts:
        if order.policy is not None:
            self._policy = _Rules(order.policy)
        if order.moves is not None:
            states = len(order.moves)
            self._moves = _Rules(order.moves @ self._kernel.table.reshape(states, -1, states))
        if isinstance(order, Advance):
            return self._walk(order.start, order.count)
        transitions = Transitions(*self._policy.table.shape)
        self._count(order.start, order.mixing, transitions)
        mixing = transitions.visits()
        self._count(order.start + order.mixing, order.count - order.mixing, transitions)
        return PathCounts(transitions.table, mixing)

    def _walk(self, start: int, count: int) -> Path:
        rules = self._policy.rows, self._moves.rows
        pairs, self._state = walk(self._key, start, count, self._state, *rules)
        return Path(start, pairs, self._state)

    def _count(self, start: int, count: int, transitions: Transitions) -> None:
        if worth_halving(count, len(self._policy.table)):
            key, rules = subkey(self._key, start), (self._policy.table, self._moves.table)
            self._state = count_path(key, count, self._state, *rules, transitions.table)
        else:
            for at in range(start, start + count, _WALKED_AT_ONCE):
                transitions.add(self._walk(at, min(_WALKED_AT_ONCE, start + count - at)))
