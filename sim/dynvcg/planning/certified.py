"""The occupancy LP over a box of kernels, by policy iteration on its dual, with a certificate.

    maximise ⟨ρ, R⟩ over q ≥ 0 with Σq = 1, flow conserved, low·ρ ≤ q ≤ high·ρ and ρ ≥ δ

1. For a bias h, the best row of the box starts at `low` and hands the spare mass to next states
   in falling order of h. One sort serves every row.
2. Policy iteration, ignoring δ, finds h and g with max_a Q(s, a) = g + h(s), Q = R + row·h.
3. Every feasible q then has ⟨q, R⟩ ≤ g − δ Σ (g + h(s) − Q(s, a)).
4. Put δ on every pair and an extra x(s) on each state's best action. Conserving flow under the
   best rows is a linear system for x.
5. If x ≥ 0, this q is feasible and meets the bound, so it is optimal. That always holds when
   low ≥ α and δ ≤ α / A.
"""

import numpy as np

from dynvcg.jit import kernel
from dynvcg.model.market import Bools, Floats, Ints

_TOLERANCE = 1e-11  # as a share of the largest reward
_MAX_STEPS = 100


@kernel
def solve_all(
    low: Floats, high: Floats, objectives: Floats, delta: float, biases: Floats
) -> tuple[Floats, Bools]:
    """ρ [m, S, A] for each objective, and whether it is certified. Updates `biases` [m, S]."""
    count, states, actions = objectives.shape
    pairs = states * actions
    base = np.ascontiguousarray(low.reshape(pairs, states).T)
    room = np.ascontiguousarray(high.reshape(pairs, states).T) - base
    spare = np.maximum(1.0 - base.sum(axis=0), 0.0)
    rho = np.full((count, states, actions), delta)
    certified = np.zeros(count, np.bool_)
    values = np.empty(pairs)
    left = np.empty(pairs)
    best = np.empty(states, np.int64)
    system = np.empty((states, states))
    extra = np.empty(states)
    for j in range(count):
        rewards, bias = objectives[j].reshape(pairs), biases[j]
        scale = np.abs(rewards).max()
        for _ in range(_MAX_STEPS):
            order = np.argsort(-bias, kind="mergesort")
            values[:] = rewards
            left[:] = spare
            for t in order:
                worth = bias[t]
                for p in range(pairs):
                    given = min(left[p], room[t, p])
                    left[p] -= given
                    values[p] += (base[t, p] + given) * worth
            tolerance = _TOLERANCE * (scale + 1e-3 * np.abs(bias).max())
            least, most = np.inf, -np.inf
            for s in range(states):
                top = values[s * actions : (s + 1) * actions].max()
                p = s * actions
                while values[p] < top - tolerance / 4:
                    p += 1
                best[s] = p
                least, most = min(least, top - bias[s]), max(most, top - bias[s])
            _system(base, room, spare, order, best, system)
            if most - least <= tolerance:
                left[:] = spare
                for t in order:
                    inflow = 0.0
                    for p in range(pairs):
                        given = min(left[p], room[t, p])
                        left[p] -= given
                        inflow += base[t, p] + given
                    extra[t] = delta * (inflow - actions)
                extra[0] += 1.0 - pairs * delta
                if _solve(system.T.copy(), extra) and extra.min() >= -1e-13:
                    certified[j] = True
                    for s in range(states):
                        rho[j, s, best[s] - s * actions] += max(extra[s], 0.0)
                break
            bias[:] = rewards[best]
            if not _solve(system, bias):
                bias[:] = 0.0
                break
            bias -= bias[0]
    return rho, certified


@kernel
def _system(
    base: Floats, room: Floats, spare: Floats, order: Ints, best: Ints, system: Floats
) -> None:
    for s, p in enumerate(best):
        left = spare[p]
        for t in order:
            given = min(left, room[t, p])
            left -= given
            system[s, t] = -base[t, p] - given
        system[s, s] += 1.0
        system[s, 0] += 1.0


@kernel
def _solve(matrix: Floats, vector: Floats) -> bool:
    size = len(vector)
    for k in range(size):
        pivot = k + np.abs(matrix[k:, k]).argmax()
        if not abs(matrix[pivot, k]) > 1e-12:
            return False
        for c in range(k, size):
            matrix[k, c], matrix[pivot, c] = matrix[pivot, c], matrix[k, c]
        vector[k], vector[pivot] = vector[pivot], vector[k]
        for r in range(k + 1, size):
            factor = matrix[r, k] / matrix[k, k]
            for c in range(k + 1, size):
                matrix[r, c] -= factor * matrix[k, c]
            vector[r] -= factor * vector[k]
    for k in range(size - 1, -1, -1):
        for c in range(k + 1, size):
            vector[k] -= matrix[k, c] * vector[c]
        vector[k] /= matrix[k, k]
    return True
