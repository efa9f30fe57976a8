"""Maximise the long-run average of m reward tables under one known kernel.

For any h, the best gain from every start lies between the least and greatest of
max_a (R + P h) − h. Relative value iteration narrows these bounds for all tables at once, with one
matrix product per step. Howard's multichain policy iteration, which is exact, is used in small
markets and where the bounds meet slowly or never (slowly mixing, periodic or disconnected ones).
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np

from dynvcg.model.market import Floats, Ints
from dynvcg.model.occupancy import class_representatives, occupancy

TOLERANCE = 1e-13  # as a share of the largest reward
_BATCH = 2**21  # entries of the chains that are evaluated together
_FEW_STATES = 30  # up to here, policy iteration alone is quicker
_MANY_STATES, _SPARSE_SHARE = 200, 0.05  # of a kernel that is treated as sparse
_GUESSES = (2, 4, 6, 10, 16, 24)  # the steps of policy iteration that are followed by a guess
_SMOOTHING = 1e-7
_NEGLIGIBLE = 1e-10  # a transition less likely than this counts as impossible


class Optimum(NamedTuple):
    gains: Floats  # [m, S]: the best long-run average from each start
    actions: Ints  # [m, S]: a policy that earns it


class Kernel(Protocol):
    """What the methods here need of a kernel [S, A, S]."""

    @property
    def rows(self) -> Any:
        """[S·A, S], as an array or a sparse one."""

    @property
    def batch(self) -> int:
        """How many policies to evaluate at once."""

    def versions(self, smoothing: float) -> Sequence["Kernel"]:
        """See `kernel_versions`."""

    def evaluate(self, actions: Ints, rewards: Floats) -> tuple[Floats, Floats]:
        """The gain and a bias of each policy. All four are [m, S]."""

    def redirect(self, actions: Ints, bias: Floats) -> Ints:
        """A guess at better policies than these, to save steps of policy iteration."""

    def shares(self, actions: Ints) -> Floats:
        """[S]: the long-run share of each state under one action for each, from the first state."""


class DenseKernel:
    def __init__(self, table: Floats) -> None:
        self._table, self._states = table, np.arange(len(table))
        self.rows, self.batch = table.reshape(-1, len(table)), max(1, _BATCH // len(table) ** 2)

    def versions(self, smoothing: float) -> list["DenseKernel"]:
        return list(map(DenseKernel, kernel_versions(self._table, smoothing)))

    def evaluate(self, actions: Ints, rewards: Floats) -> tuple[Floats, Floats]:
        return evaluate(self._table[self._states, actions], rewards)

    def redirect(self, actions: Ints, bias: Floats) -> Ints:
        return actions

    def shares(self, actions: Ints) -> Floats:
        chain = _without_negligible(self._table[self._states, actions, None])
        return occupancy(chain, np.ones((len(chain), 1)))[:, 0]


def as_kernel(table: Floats) -> Kernel:
    """A sparse one, if the states are many and each has few successors."""
    few = _SPARSE_SHARE * table[0].size
    if len(table) < _MANY_STATES or np.count_nonzero(table[:: len(table) // 8]) > 8 * few:
        return DenseKernel(table)
    from dynvcg.planning.sparse import SparseKernel

    return SparseKernel.of(table, _NEGLIGIBLE)


def optimise(kernel: Kernel, objectives: Floats) -> Optimum:
    """Solve for each [S, A] table in `objectives`. Ties go to the earlier action."""
    scale = np.abs(objectives).max(axis=(1, 2))[:, None]
    scale[scale == 0] = 1.0
    rewards = objectives / scale[:, None]
    if rewards.shape[1] > _FEW_STATES:
        gains, actions, proven = _iterate_values(kernel.rows, rewards)
    else:
        gains, actions, proven = np.empty(rewards.shape[:2]), rewards.argmax(axis=2), False
    if not proven:
        firsts = range(0, len(rewards), kernel.batch)
        for version, first in product(kernel.versions(_SMOOTHING), firsts):
            part = slice(first, first + kernel.batch)
            gains[part], actions[part] = _iterate_policies(version, rewards[part], actions[part])
    return Optimum(gains * scale, actions)


def kernel_versions(kernel: Floats, smoothing: float = _SMOOTHING) -> list[Floats]:
    """The kernels on which to run policy iteration, one after the other.

    A poor policy can stay in some states for so long that its linear system is nearly singular.
    So a good policy is found first, on a slightly smoothed kernel.
    """
    kernel = _without_negligible(kernel)
    if kernel.min() >= smoothing:
        return [kernel]
    return [kernel + smoothing * (1 / len(kernel) - kernel), kernel]


def advantages(kernel: Kernel, rewards: Floats, actions: Ints) -> Floats:
    """[S, A]: the total gain from playing an action once in place of the policy's action."""
    states, exact = np.arange(len(actions)), kernel.versions(0.0)[-1]
    _, (bias,) = exact.evaluate(actions[None], rewards[None, states, actions])
    values: Floats = rewards + (exact.rows @ bias).reshape(rewards.shape)
    return values - values[states, actions, None]


def _without_negligible(kernel: Floats) -> Floats:
    if kernel.min() >= _NEGLIGIBLE:
        return kernel
    kept: Floats = np.where(kernel < _NEGLIGIBLE, 0.0, kernel)
    kept /= kept.sum(axis=2, keepdims=True)
    return kept


def _iterate_values(rows: Any, rewards: Floats) -> tuple[Floats, Ints, bool]:
    """The gains and actions, and whether they are proven optimal."""
    (states, actions), table = rewards.shape[1:], rewards.reshape(len(rewards), -1)
    first = rewards.max(axis=2)
    values = (table + first @ rows.T).reshape(rewards.shape)
    bias = values.max(axis=2)

    # Drop the actions that are worse than the best by more than `margin` in every table. None of
    # them can become the best while the bias stays within `margin` of its first value.
    margin = 2 * np.ptp(bias - first, axis=1) + 10 * TOLERANCE
    kept = np.flatnonzero((values >= (bias - margin[:, None])[..., None]).any(axis=0))
    rows, table = rows[kept], table[:, kept]
    starts = np.searchsorted(kept, np.arange(states) * actions)

    width = np.inf
    for left in range(states // 2, -1, -1):  # policy iteration costs about this many steps
        bias -= bias[:, :1]
        kept_values = table + bias @ rows.T
        best = np.maximum.reduceat(kept_values, starts, axis=1)
        rise, bias = best - bias, best
        width, before = np.ptp(rise, axis=1).max(), width
        if width <= TOLERANCE or width * min(1.0, width / before) ** left > TOLERANCE:
            break
    good = np.zeros((len(rewards), states * actions), bool)
    good[:, kept] = kept_values >= best[:, kept // actions] - TOLERANCE
    proven = width <= TOLERANCE and (np.ptp(bias - first, axis=1) < margin).all()
    gains = rise.mean(axis=1, keepdims=True).repeat(states, axis=1)
    return gains, good.reshape(rewards.shape).argmax(axis=2), bool(proven)


def _iterate_policies(kernel: Kernel, rewards: Floats, actions: Ints) -> Optimum:
    states, tables = np.arange(rewards.shape[1]), np.arange(len(rewards))[:, None]
    columns = kernel.rows.T
    tolerance, tried = TOLERANCE, set()
    while True:
        if (policy := hash(actions.tobytes())) in tried:  # rounding errors have caused a cycle
            tolerance *= 10
        tried.add(policy)
        gains, bias = kernel.evaluate(actions, rewards[tables, states, actions])
        values = rewards + (bias @ columns).reshape(rewards.shape)
        if np.ptp(gains, axis=1).any():  # compare gains first, and biases only among equal gains
            ahead = (gains @ columns).reshape(rewards.shape)
            values[ahead < ahead.max(axis=2, keepdims=True) - 10 * tolerance] = -np.inf
        slack = tolerance * (1 + np.abs(bias).max(axis=1))[:, None, None]
        good = ~(values < values.max(axis=2, keepdims=True) - slack)
        settled = good[tables, states, actions]
        if settled.all():
            return Optimum(gains, good.argmax(axis=2))
        actions = np.where(settled, actions, values.argmax(axis=2))
        if len(tried) in _GUESSES:
            actions = kernel.redirect(actions, bias)


def evaluate(chains: Floats, rewards: Floats) -> tuple[Floats, Floats]:
    """The gain and a bias of each [S, S] chain, by state."""
    representatives = class_representatives(chains)
    system = np.eye(chains.shape[-1]) - chains + representatives
    bias = np.linalg.solve(system, rewards[..., None])
    gains = representatives @ bias
    if representatives.ndim == 3:
        # Transient states average the classes that they end in. Measuring from the best class
        # keeps a common gain exact.
        recurrent = representatives.any(axis=2, keepdims=True)
        top = np.where(recurrent, gains, -np.inf).max(axis=1, keepdims=True)
        gains = top + np.linalg.solve(system, (gains - top) * recurrent)
        bias = np.linalg.solve(system, rewards[..., None] - gains)
    return gains[..., 0], np.asarray(bias[..., 0], np.float64)
