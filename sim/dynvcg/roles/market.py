"""The market: it holds the kernel and the state, and hears nothing of values, bids or prices."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.draws import Rows, next_state, subkey, walk
from dynvcg.model.market import Floats, Ints
from dynvcg.model.path_counts import count_path, worth_halving
from dynvcg.protocol.messages import Advance, CountRounds, Move, Path, PathCounts, States
from dynvcg.roles.transitions import Transitions

_WALKED_AT_ONCE = 1 << 16  # rounds


class _Rules:
    """One distribution in each row. They are tabulated for walking only if that is needed."""

    def __init__(self, table: Floats) -> None:
        self.table = np.array(table.reshape(-1, table.shape[-1]), order="C")
        self._rows: Rows | None = None

    @property
    def rows(self) -> Rows:
        self._rows = self._rows or Rows.of(self.table)
        return self._rows


class Market:
    def __init__(
        self, kernel: Floats, key: int, changes: Sequence[tuple[int, Floats]] = ()
    ) -> None:
        self._changes = list(changes)  # later kernels, each with its first round
        self._kernel = self._moves = _Rules(kernel)
        self.key = key
        self.state = 0

    @cached_property
    def cumulative(self) -> Floats:
        """[S, R, S]: the kernel, summed over the next states."""
        sums, states = self._kernel.table.cumsum(axis=1), self._kernel.table.shape[1]
        return np.asarray(sums / sums[:, -1:]).reshape(states, -1, states)

    def catch_up(self, now: int) -> None:
        """Apply the changes up to this round. No frame goes past one."""
        while self._changes and self._changes[0][0] <= now:
            self._kernel = self._moves = _Rules(self._changes.pop(0)[1])
            vars(self).pop("cumulative", None)

    def handle(self, order: Advance | CountRounds | Move) -> Path | PathCounts | States:
        self.catch_up(order.start)
        if isinstance(order, Move):
            states = np.full(order.count + 1, self.state)
            self.state = _follow_row(self.cumulative, self.key, order.start, order.row, states)
            return States(states)
        if order.policy is not None:
            self._policy = _Rules(order.policy)
        if order.moves is not None:
            size = len(order.moves)
            self._moves = _Rules(order.moves @ self._kernel.table.reshape(size, -1, size))
        if isinstance(order, Advance):
            return self._walk(order.start, order.count)
        transitions = Transitions(*self._policy.table.shape)
        self._count(order.start, order.mixing, transitions)
        mixing = transitions.visits()
        self._count(order.start + order.mixing, order.count - order.mixing, transitions)
        return PathCounts(transitions.table, mixing)

    def _walk(self, start: int, count: int) -> Path:
        rules = self._policy.rows, self._moves.rows
        pairs, self.state = walk(self.key, start, count, self.state, *rules)
        return Path(start, pairs, self.state)

    def _count(self, start: int, count: int, transitions: Transitions) -> None:
        if worth_halving(count, len(self._policy.table)):
            key, rules = subkey(self.key, start), (self._policy.table, self._moves.table)
            self.state = count_path(key, count, self.state, *rules, transitions.table)
        else:
            for at in range(start, start + count, _WALKED_AT_ONCE):
                transitions.add(self._walk(at, min(_WALKED_AT_ONCE, start + count - at)))


@compiled
def _follow_row(cumulative: Floats, key: int, start: int, row: int, states: Ints) -> int:
    for j in range(len(states) - 1):
        states[j + 1] = next_state(cumulative, key, start + j, states[j], row)
    return int(states[-1])
