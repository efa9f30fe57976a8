"""The seller's count of the market's transitions."""

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.market import Ints
from dynvcg.protocol.messages import Path


class Transitions:
    """How often each state has followed each pair, over the whole run."""

    def __init__(self, states: int, actions: int) -> None:
        self._counts = np.zeros((states * actions, states), np.int64)
        self._state_of = np.repeat(np.arange(states, dtype=np.uint32), actions)

    def add(self, path: Path) -> None:
        _follow(path.pairs, path.next_state, self._state_of, self._counts)

    def counts(self) -> Ints:
        """A copy, [S, A, S]."""
        states = self._counts.shape[1]
        return self._counts.reshape(states, -1, states).copy()


@compiled
def _follow(pairs: Ints, next_state: int, state_of: Ints, transitions: Ints) -> None:
    following = pairs[1:]
    for j in range(len(following)):
        transitions[pairs[j], state_of[following[j]]] += 1
    transitions[pairs[-1], next_state] += 1
