"""Find the best occupancy measure when each transition probability lies in an interval.

    maximise ⟨ρ, R⟩ over q ≥ 0 with Σq = 1, flow conserved, low·ρ ≤ q ≤ high·ρ and ρ ≥ δ

The intervals [low, high] form a box of kernels. The method is policy iteration on the dual of
this LP. An answer is *certified* if step 5 proves it optimal.

1. For a bias h, the best row of the box starts at `low` and gives the remaining probability to
   next states in falling order of h. One sort serves every row.
2. Policy iteration, ignoring δ, finds h and g with max_a Q(s, a) = g + h(s), Q = R + row·h.
3. Every feasible q then has ⟨q, R⟩ ≤ g − δ Σ (g + h(s) − Q(s, a)).
4. Put δ on every pair and an extra x(s) on each state's best action. Conserving flow under the
   best rows is a linear system for x.
5. If x ≥ 0, this q is feasible and meets the bound, so it is optimal. That always holds when
   low ≥ α and δ ≤ α / A.
"""

from typing import NamedTuple

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.market import Bools, Floats, Ints

_TOLERANCE = 1e-11  # as a share of the largest reward
_MAX_STEPS = 100
_LANES = 128  # the most rows in a block, which the processor computes with vector instructions
_GROUP = 16  # objectives that share each block while it is in the cache


class _Box(NamedTuple):
    low: Floats  # [pairs, S]
    high: Floats  # [pairs, S]
    base: Floats  # [blocks, S, lanes]: low again
    width: Floats  # [blocks, S, lanes]: high − low
    remaining: Floats  # [blocks × lanes]: 1 − Σ low


def solve_all(
    low: Floats, high: Floats, objectives: Floats, delta: float, biases: Floats
) -> tuple[Floats, Bools]:
    """ρ [m, S, A] for each objective, and whether it is certified. Updates `biases` [m, S]."""
    count, states = biases.shape
    rho, certified = np.empty(objectives.shape), np.zeros(count, np.bool_)
    rho.fill(delta)
    rows = low.reshape(-1, states), high.reshape(-1, states)
    _iterate(*rows, objectives.reshape(count, -1), biases, rho.reshape(count, -1), certified)
    return rho, certified


@compiled
def _iterate(
    low: Floats, high: Floats, rewards: Floats, biases: Floats, rho: Floats, certified: Bools
) -> None:
    box = _box(low, high)
    best = np.empty(low.shape[1], np.int64)  # a pair for each state
    for first in range(0, len(rewards), _GROUP):
        active = np.arange(first, min(first + _GROUP, len(rewards)))
        for _ in range(_MAX_STEPS):
            orders, values, inflows = _best_rows(box, biases, active)
            unfinished = 0
            for k, j in enumerate(active):
                settled = _choose(rewards[j], values[k], biases[j], best)
                system = _system(box, orders[k], best)
                if settled:
                    certified[j] = _conserve_flow(system, inflows[k], best, rho[j])
                elif _evaluate(system, rewards[j], best, biases[j]):
                    active[unfinished] = j
                    unfinished += 1
            if not unfinished:
                break
            active = active[:unfinished]


@compiled
def _box(low: Floats, high: Floats) -> _Box:
    pairs, states = low.shape
    blocks = -(-pairs // _LANES)
    lanes = -(-pairs // blocks)
    base, width = np.zeros((blocks, states, lanes)), np.zeros((blocks, states, lanes))
    remaining = np.zeros(blocks * lanes)
    for p in range(pairs):
        block, lane = divmod(p, lanes)
        taken = 0.0
        for t in range(states):
            base[block, t, lane] = low[p, t]
            width[block, t, lane] = high[p, t] - low[p, t]
            taken += low[p, t]
        remaining[p] = max(0.0, 1 - taken)
    return _Box(low, high, base, width, remaining)


@compiled
def _best_rows(box: _Box, biases: Floats, active: Ints) -> tuple[Ints, Floats, Floats]:
    """Step 1. For each active bias: its order, row·h by pair, and the rows summed by lane."""
    base, width = box.base, box.width
    blocks, states, lanes = base.shape
    orders = np.empty((len(active), states), np.int64)
    for k, j in enumerate(active):
        for t in range(states):  # an insertion sort: stable, and quick to compile
            place = t
            while place and biases[j, orders[k, place - 1]] < biases[j, t]:
                orders[k, place] = orders[k, place - 1]
                place -= 1
            orders[k, place] = t
    values = np.zeros((len(active), blocks, lanes))
    inflows = np.zeros((len(active), states, lanes))
    left = np.empty(lanes)
    for block in range(blocks):
        for k, j in enumerate(active):
            for lane in range(lanes):
                left[lane] = box.remaining[block * lanes + lane]
            for t in orders[k]:
                bias = biases[j, t]
                for lane in range(lanes):
                    given = min(left[lane], width[block, t, lane])
                    left[lane] -= given
                    chance = base[block, t, lane] + given
                    values[k, block, lane] += chance * bias
                    inflows[k, t, lane] += chance
    return orders, values.reshape(len(active), blocks * lanes), inflows


@compiled
def _choose(rewards: Floats, values: Floats, bias: Floats, best: Ints) -> bool:
    """Step 2. Fill in each state's best pair, the earliest if tied. True if h has converged."""
    actions = len(rewards) // len(bias)
    scale = 0.0
    for p in range(len(rewards)):
        scale = max(scale, abs(rewards[p]), 1e-3 * abs(values[p]))
    least, most = np.inf, -np.inf  # g lies between these
    for s in range(len(bias)):
        top = -np.inf
        for p in range(s * actions, (s + 1) * actions):
            if rewards[p] + values[p] > top + _TOLERANCE * scale / 4:
                top, best[s] = rewards[p] + values[p], p
        least, most = min(least, top - bias[s]), max(most, top - bias[s])
    return most - least <= _TOLERANCE * scale


@compiled
def _system(box: _Box, order: Ints, best: Ints) -> Floats:
    """I − P + 1 e₀ᵀ, for P made of the best rows of the pairs `best`."""
    low, high = box.low, box.high
    system = np.empty((len(best), len(best)))
    for s, p in enumerate(best):
        left = box.remaining[p]
        for t in order:
            given = min(left, high[p, t] - low[p, t])
            left -= given
            system[s, t] = -low[p, t] - given
        system[s, s] += 1.0
        system[s, 0] += 1.0
    return system


@compiled
def _evaluate(system: Floats, rewards: Floats, best: Ints, bias: Floats) -> bool:
    """Set the bias to the policy's, with h(0) = g. False if it has several recurrent classes."""
    for s, p in enumerate(best):
        bias[s] = rewards[p]
    if _eliminate(system, bias):
        return True
    bias.fill(0.0)
    return False


@compiled
def _conserve_flow(system: Floats, inflow: Floats, best: Ints, rho: Floats) -> bool:
    """Steps 4 and 5. Add x to ρ, which holds δ so far. True if x ≥ 0."""
    states, delta = len(best), rho[0]
    extra = np.empty(states)
    for t in range(states):
        extra[t] = -delta * len(rho) / states
        for lane in inflow[t]:  # numba's own sum would load SciPy
            extra[t] += delta * lane
        for s in range(t):
            system[s, t], system[t, s] = system[t, s], system[s, t]
    extra[0] += 1 - len(rho) * delta
    if not _eliminate(system, extra):
        return False
    for s, p in enumerate(best):
        if extra[s] < -1e-13:
            return False
        rho[p] += max(extra[s], 0.0)
    return True


@compiled
def _eliminate(matrix: Floats, vector: Floats) -> bool:
    """Solve in place, or return False if singular. LAPACK would need SciPy loaded, and raise."""
    size = len(vector)
    for k in range(size):
        pivot = k
        for r in range(k + 1, size):
            if abs(matrix[r, k]) > abs(matrix[pivot, k]):
                pivot = r
        if not abs(matrix[pivot, k]) > 1e-12:
            return False
        for c in range(k, size):
            matrix[k, c], matrix[pivot, c] = matrix[pivot, c], matrix[k, c]
        vector[k], vector[pivot] = vector[pivot], vector[k]
        source = matrix[k, k:]
        for r in range(k + 1, size):
            target = matrix[r, k:]
            factor = target[0] / source[0]
            for c in range(len(source)):
                target[c] -= factor * source[c]
            vector[r] -= factor * vector[k]
    for k in range(size - 1, -1, -1):
        for c in range(k + 1, size):
            vector[k] -= matrix[k, c] * vector[c]
        vector[k] /= matrix[k, k]
    return True
