"""A few rounds that stand for many, each with a random number of repeats.

`visits` [2·S·A] has the rounds of each pair in the mixing phase, and then in the stationary phase.
Where a pair has few rounds, each is drawn by itself.
"""

from typing import NamedTuple

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.binomials import binomial, multinomial
from dynvcg.model.draws import subkey, uniform
from dynvcg.model.market import Bools, Floats, Ints

_GRID = 33  # points
_DRAWN_SINGLY = 256  # rounds of a pair, at most, that are drawn in place of the grid
_LEAST_SAMPLE = 64  # rounds for a pair, under a rule that is not a straight line


class Sample(NamedTuple):
    """Columns, with an entry for each sample round. Those of the mixing phase come first."""

    pairs: Ints
    quantiles: Floats  # of her value
    repeats: Ints
    marked: Bools  # on a grid: whether it lies between two others; else: whether it is repeated
    mixing: int


@compiled
def grid(
    key: int, visits: Ints, two_point: bool, base: Floats, size: Floats
) -> tuple[Ints, Floats, Ints, Bools, int]:
    """The fields of a `Sample`, with few rounds. The last three arguments are `Values.tables`.

    A single value is given three times, so that a rule that varies is seen not to be straight.
    """
    room = 0
    for row, rounds in enumerate(visits):
        single = two_point or size[row % len(size)] == 0
        room += 6 * min(rounds, 1) if single else min(rounds, _DRAWN_SINGLY)
    pairs, quantiles = np.empty(room, np.uint32), np.empty(room)
    repeats, marked = np.zeros(room, np.int64), np.zeros(room, np.bool_)
    at = mixing = 0
    for row, rounds in enumerate(visits):
        pair, own, first = row % len(size), subkey(key, row), at
        if two_point or size[pair] == 0:
            high = binomial(own, rounds, base[pair], 1 - base[pair]) if two_point else 0
            for quantile, times in ((0.0, high), (1.0, rounds - high)):
                if times:
                    quantiles[at : at + 3], repeats[at], marked[at + 1] = quantile, times, True
                    at += 3
        elif rounds <= _DRAWN_SINGLY:
            for j in range(rounds):
                quantiles[at], repeats[at] = uniform(own, j), 1
                at += 1
        else:
            weights = np.empty(_GRID)
            for j in range(_GRID):
                inside = 0 < j < _GRID - 1
                weights[j], marked[at + j] = (2 + 2 * (j % 2) if inside else 1), inside
                quantiles[at + j] = 0.5 + (j / (_GRID - 1) - 0.5) * (1 - 1e-9)  # never an end
            multinomial(own, rounds, weights, repeats[at : at + _GRID])
            at += _GRID
        pairs[first:at] = pair
        mixing = at if row == pair else mixing
    return pairs[:at], quantiles[:at], repeats[:at], marked[:at], mixing


@compiled
def stratified(key: int, visits: Ints, share: float) -> tuple[Ints, Floats, Ints, Bools, int]:
    """The fields of a `Sample` with about this share of each pair's rounds.

    A pair's values are cut into equally likely parts, and one value is drawn from each.
    """
    sizes, room = np.empty(visits.shape, np.int64), 0
    for row, rounds in enumerate(visits):
        sizes[row] = min(rounds, max(_LEAST_SAMPLE, int(share * rounds)))
        room += sizes[row]
    pairs, quantiles = np.empty(room, np.uint32), np.empty(room)
    repeats, marked = np.ones(room, np.int64), np.zeros(room, np.bool_)
    at = mixing = 0
    for row, rounds in enumerate(visits):
        pair, size, own = row % (len(visits) // 2), sizes[row], subkey(key, row)
        for j in range(size):
            draw = uniform(own, j)
            quantiles[at + j] = draw if size == rounds else (j + draw) / size
        if size < rounds:
            multinomial(subkey(own, 0), rounds, np.ones(size), repeats[at : at + size])
        pairs[at : at + size], marked[at : at + size] = pair, size < rounds
        at += size
        mixing = at if row == pair else mixing
    return pairs, quantiles, repeats, marked, mixing
