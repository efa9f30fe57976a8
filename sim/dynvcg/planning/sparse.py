"""Markov chains in which each state has few successors. The maths is that of `model/occupancy.py`.

Importing this imports SciPy.
"""

from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import splu

from dynvcg.model.market import Floats, Ints

_STEP_COST = 4.0  # rewards lie between -1 and 1, and a way can take longer than its best case


class SparseKernel:
    """See `known.Kernel`. With the chance `smoothing`, a transition leads to the first state."""

    batch = 1 << 30

    def __init__(self, rows: Any, smoothing: float = 0.0) -> None:
        self.rows, self._smoothing = rows, smoothing

    @classmethod
    def of(cls, kernel: Floats, negligible: float) -> "SparseKernel":
        states = len(kernel)
        kept = np.flatnonzero(kernel >= negligible)
        row, column = np.divmod(kept, states)
        chances = kernel.take(kept)
        chances /= np.bincount(row, chances)[row]
        return cls(sparse.csr_array((chances, (row, column)), (kernel.size // states, states)))

    def versions(self, smoothing: float) -> list["SparseKernel"]:
        return [SparseKernel(self.rows * (1 - smoothing), smoothing), self]

    def evaluate(self, actions: Ints, rewards: Floats) -> tuple[Floats, Floats]:
        system, first, recurrent = self._system(actions)
        bias = system.solve(rewards.ravel())
        gains = bias[first].reshape(rewards.shape)
        if not self._smoothing:  # as in `known.evaluate`
            recurrent = recurrent.reshape(rewards.shape)
            top = np.where(recurrent, gains, -np.inf).max(axis=1, keepdims=True)
            gains = top + system.solve(((gains - top) * recurrent).ravel()).reshape(gains.shape)
            bias = system.solve((rewards - gains).ravel())
        return gains, bias.reshape(rewards.shape)

    def redirect(self, actions: Ints, bias: Floats) -> Ints:
        """Send a state towards the best one, if its bias is lower by more than the way can cost.

        Policy iteration alone would pass on that news only a few states at a time.
        """
        if not self._smoothing:
            return actions
        steps = dijkstra(self._steps_back, indices=bias.argmax(axis=1))
        left = (self.rows @ np.minimum(steps, 1e30).T).T.reshape(*actions.shape, -1)
        far = bias.max(axis=1, keepdims=True) - bias > _STEP_COST * (steps + 1)
        return np.where(far, left.argmin(axis=2), actions)

    @cached_property
    def _steps_back(self) -> Any:
        """[S, S]: for each transition, reversed, the tries that it needs under the best action."""
        choices = self.rows.shape[0] // self.rows.shape[1]
        steps = reduce(sparse.csr_array.maximum, (self.rows[a::choices] for a in range(choices)))
        steps.data = 1 / steps.data
        return steps.T.tocsr()

    def shares(self, actions: Ints) -> Floats:
        system, first, recurrent = self._system(actions[None])
        visits = system.solve(1.0 * (np.arange(len(actions)) == 0), "T")
        ends = np.bincount(first, visits * recurrent, len(actions))  # the chance of each class
        return np.asarray(np.maximum(system.solve(ends, "T"), 0.0))

    def _system(self, actions: Ints) -> tuple[Any, Ints, Any]:
        """The LU factors of I − P + K, with the chains of all policies along the diagonal.

        Also the first state of each recurrent state's class, and which states are recurrent.
        A transient state gets the first recurrent state of its own chain.
        """
        (count, states), every = actions.shape, np.arange(actions.size)
        chosen = self.rows[(actions + np.arange(states) * (self.rows.shape[0] // states)).ravel()]
        origin, start = every.repeat(np.diff(chosen.indptr)), every - every % states
        target, shape = chosen.indices + start[origin], (len(every), len(every))
        first, recurrent = start, np.ones(len(every), np.bool_)
        if not self._smoothing:
            chains = sparse.csr_array((chosen.data, target, chosen.indptr), shape)
            classes = connected_components(chains, connection="strong")[1]
            recurrent = ~np.isin(classes, classes[origin[classes[origin] != classes[target]]])
            any_first = start + recurrent.reshape(count, states).argmax(axis=1).repeat(states)
            first = np.where(
                recurrent, np.unique(classes, return_index=True)[1][classes], any_first
            )
        entries = np.concatenate([np.ones(len(every)), -chosen.data, np.ones(recurrent.sum())])
        rows = np.concatenate([every, origin, every[recurrent]])
        columns = np.concatenate([every, target, first[recurrent]])
        try:
            system = sparse.csc_array((entries, (rows, columns)), shape)
            return splu(system, relax=1, panel_size=1), first, recurrent
        except RuntimeError as error:  # singular
            raise np.linalg.LinAlgError from error
