"""Draw how often a Markov chain makes each transition in N rounds, without walking it.

Cut the path into pieces whose lengths are powers of two, and draw each piece's last state from the
matching power of the chain P. Given their ends, the pieces are independent. So all pieces of length
2L from i to j can be halved together: their middle states are multinomial, with weights
P^L[i, m] · P^L[m, j]. After log2(N) halvings, each piece is one transition.

The counts have exactly the law of the walk, for any chain, however slowly it mixes. The cost is at
most S³ binomial draws for each halving.
"""

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.binomials import multinomial
from dynvcg.model.draws import subkey
from dynvcg.model.market import Floats, Ints


def worth_halving(rounds: int, states: int) -> bool:
    """Whether `count_path` is faster than a walk."""
    return rounds > 20 * states**3


@compiled
def count_path(key: int, rounds: int, state: int, policy: Floats, kernel: Floats, out: Ints) -> int:
    """Add the transitions of these rounds to `out` [S·A, S], and return the state that follows.

    `policy` is [S, A], and `kernel` is [S·A, S].
    """
    states, actions = policy.shape
    chain = np.zeros((states, states))
    for pair in range(len(kernel)):
        for following in range(states):
            chain[pair // actions, following] += policy.flat[pair] * kernel[pair, following]
    counts, state = _count_chain(subkey(key, 0), rounds, state, chain)

    weights, shares = np.empty(actions), np.empty(actions, np.int64)
    for cell in range(states * states):
        s, following = divmod(cell, states)
        for a in range(actions):
            weights[a] = policy[s, a] * kernel[s * actions + a, following]
        multinomial(subkey(key, 1 + cell), counts[s, following], weights, shares)
        for a in range(actions):
            out[s * actions + a, following] += shares[a]
    return state


@compiled
def _count_chain(key: int, rounds: int, state: int, chain: Floats) -> tuple[Ints, int]:
    states, powers = len(chain), _powers(chain, rounds)
    pieces: Ints = np.zeros((states, states), np.int64)  # by first and last state
    end = np.empty(states, np.int64)
    for level in range(len(powers) - 1, -1, -1):
        pieces = _halved(subkey(key, 2 * level), pieces, powers[level])
        if rounds >> level & 1:
            multinomial(subkey(key, 2 * level + 1), 1, powers[level, state].copy(), end)
            pieces[state, end.argmax()] += 1
            state = int(end.argmax())
    return pieces, state


@compiled
def _halved(key: int, pieces: Ints, half: Floats) -> Ints:
    """`half` is the chain's power for half a piece."""
    states, halves = len(half), np.zeros_like(pieces)
    weights, middles = np.empty(states), np.empty(states, np.int64)
    for cell in range(states * states):
        i, j = divmod(cell, states)
        if pieces[i, j]:
            for m in range(states):
                weights[m] = half[i, m] * half[m, j]
            multinomial(subkey(key, cell), pieces[i, j], weights, middles)
            for m in range(states):
                halves[i, m] += middles[m]
                halves[m, j] += middles[m]
    return halves


@compiled
def _powers(chain: Floats, rounds: int) -> Floats:
    """P, P², P⁴, ... up to `rounds`. Rows are scaled to sum to 1, so rounding errors don't grow."""
    states, levels = len(chain), 1
    while rounds >> levels:
        levels += 1
    powers = np.zeros((levels, states, states))
    for level, i in np.ndindex(levels, states):
        row = powers[level, i]
        for m in range(states):
            if level == 0:
                row[m] = chain[i, m]
            else:
                chance = powers[level - 1, i, m]
                for j in range(states):
                    row[j] += chance * powers[level - 1, m, j]
        total = 0.0
        for j in range(states):
            total += row[j]
        for j in range(states):
            row[j] /= total
    return powers
