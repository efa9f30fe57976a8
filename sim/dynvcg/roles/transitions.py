"""A count of the market's transitions."""

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.market import Ints
from dynvcg.protocol.messages import Path, PathCounts


class Transitions:
    """How often each state has followed each pair."""

    def __init__(self, states: int, actions: int) -> None:
        self.table = np.zeros((states * actions, states), np.int64)
        self._state_of = np.arange(states, dtype=np.uint32).repeat(actions)

    def add(self, path: Path | PathCounts) -> None:
        if isinstance(path, Path):
            _follow(path.pairs, path.next_state, self._state_of, self.table)
        else:
            self.table += path.transitions

    def visits(self) -> Ints:
        """[S·A]"""
        return np.asarray(self.table.sum(axis=1))

    def counts(self) -> Ints:
        """A copy, [S, A, S]."""
        states = self.table.shape[1]
        return self.table.reshape(states, -1, states).copy()


@compiled
def _follow(pairs: Ints, next_state: int, state_of: Ints, transitions: Ints) -> None:
    following = pairs[1:]
    for j in range(len(following)):
        transitions[pairs[j], state_of[following[j]]] += 1
    transitions[pairs[-1], next_state] += 1
