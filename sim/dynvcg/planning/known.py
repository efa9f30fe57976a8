"""Maximise the long-run average of m reward tables under one known kernel, with NumPy alone.

For any h, the best gain from every start lies between the least and greatest of
max_a (R + P h) − h. Relative value iteration closes that bracket for all tables at once, with one
matrix product a step. Where it closes slowly or never (sticky, periodic or disconnected markets),
Howard's multichain policy iteration finishes the job exactly.
"""

from typing import NamedTuple

import numpy as np

from dynvcg.errors import DynvcgError
from dynvcg.model.market import Floats, Ints
from dynvcg.model.occupancy import class_anchors

TOLERANCE = 1e-13  # as a share of the largest reward
_BATCH = 2**21  # entries of the chains that are evaluated together
_MAX_STEPS = 10_000


class Optimum(NamedTuple):
    gains: Floats  # [m, S]: the best long-run average from each start
    actions: Ints  # [m, S]: a policy that earns it


def optimise(kernel: Floats, objectives: Floats) -> Optimum:
    """Solve for each [S, A] table in `objectives`. Ties go to the earlier action."""
    scale = np.abs(objectives).max(axis=(1, 2))[:, None]
    scale[scale == 0] = 1.0
    rewards = objectives / scale[:, None]
    gains, actions, closed = _iterate_values(kernel, rewards)
    if not closed:
        size = max(1, _BATCH // len(kernel) ** 2)
        for first in range(0, len(rewards), size):
            part = slice(first, first + size)
            gains[part], actions[part] = _iterate_policies(kernel, rewards[part], actions[part])
    return Optimum(gains * scale, actions)


def _iterate_values(kernel: Floats, rewards: Floats) -> tuple[Floats, Ints, bool]:
    states, actions = kernel.shape[:2]
    rows = kernel.reshape(-1, states)
    table = np.ascontiguousarray(rewards.transpose(1, 2, 0))  # [S, A, m]
    bias = table.max(axis=1)
    width = np.inf
    # Policy iteration costs about as much as this many steps.
    for left in range(states // 4, -1, -1):
        values = (rows @ bias).reshape(states, actions, -1)
        values += table
        best = values.max(axis=1)
        rise = best - bias
        bias = best - best[0]
        width, before = np.ptp(rise, axis=0).max(), width
        if width <= TOLERANCE or width * min(1.0, width / before) ** left > TOLERANCE:
            break
    chosen = (values >= best[:, None] - TOLERANCE).argmax(axis=1)
    return np.repeat(rise.mean(axis=0)[:, None], states, axis=1), chosen.T, width <= TOLERANCE


def _iterate_policies(kernel: Floats, rewards: Floats, actions: Ints) -> Optimum:
    states = np.arange(len(kernel))
    tables = np.arange(len(rewards))[:, None]
    columns = kernel.reshape(-1, len(kernel)).T
    for _ in range(_MAX_STEPS):
        gains, bias = _evaluate(kernel[states, actions], rewards[tables, states, actions])
        values = rewards + (bias @ columns).reshape(rewards.shape)
        slack = TOLERANCE * (1 + np.abs(bias).max(axis=1))[:, None, None]
        if np.ptp(gains, axis=1).any():  # reaching a better class comes before any bias
            ahead = (gains @ columns).reshape(rewards.shape)
            values[ahead < ahead.max(axis=2, keepdims=True) - 10 * TOLERANCE] = -np.inf
        good = values >= values.max(axis=2, keepdims=True) - slack
        settled = good[tables, states, actions]
        if settled.all():
            # Where a tied action could trap the chain in a new class, the bias shows that this
            # class earns the same gain.
            return Optimum(gains, good.argmax(axis=2))
        actions = np.where(settled, actions, values.argmax(axis=2))
    raise DynvcgError("policy iteration did not settle: the market is too close to disconnected")


def _evaluate(chains: Floats, rewards: Floats) -> tuple[Floats, Floats]:
    """The gain and a bias of each [S, S] chain, by state."""
    anchors = class_anchors(chains)
    system = np.eye(chains.shape[-1]) - chains + anchors
    bias = np.linalg.solve(system, rewards[..., None])
    gains = anchors @ bias
    if anchors.ndim == 3:
        # Transient states average the classes that they end in. Measuring from the best class
        # keeps a common gain exact.
        recurrent = anchors.any(axis=2, keepdims=True)
        top = np.where(recurrent, gains, -np.inf).max(axis=1, keepdims=True)
        gains = top + np.linalg.solve(system, (gains - top) * recurrent)
        bias = np.linalg.solve(system, rewards[..., None] - gains)
    return gains[..., 0], bias[..., 0]
