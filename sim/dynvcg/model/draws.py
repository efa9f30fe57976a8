"""Random draws for rounds: the market's path, a bidder's values and plain uniforms.

Each stream is SplitMix64 indexed by the round, so a draw depends on the stream's key and the round
alone. Frames of any size, on any backend, before or after a checkpoint, see the same numbers.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from dynvcg.jit import compiled, inlined
from dynvcg.model.market import Floats, Ints, Noise, RelativeNoise


@compiled
def _bits(key: int, t: int) -> uint64:
    z = uint64(key) + uint64(t) * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@compiled
def subkey(key: int, index: int) -> int:
    """The key of another stream, which is independent of this one and of other indexes."""
    return int(np.int64(_bits(key, -1 - index) >> uint64(1)))


@compiled
def uniform(key: int, t: int) -> float:
    """The stream's draw from [0, 1) for one round."""
    return float(np.int64(_bits(key, t) >> uint64(11)) * 2.0**-53)


@compiled
def fill_uniform(key: int, start: int, out: Floats) -> None:
    """One draw from [0, 1) for each round from `start`."""
    for j in range(len(out)):
        out[j] = uniform(key, start + j)


class Rows(NamedTuple):
    """One distribution per row, tabulated to turn 32 random bits into an outcome quickly."""

    limits: Ints  # by cell, `row * outcomes + outcome`: the cumulative probability, times 2^32
    guide: Ints  # by row and leading bits: the first cell that can match
    bits: int  # the number of leading bits
    outcomes: int

    @classmethod
    def of(cls, probabilities: Floats) -> "Rows":
        rows, outcomes = probabilities.shape
        bits = max(8, outcomes.bit_length())
        limits, guide = np.empty(rows * outcomes, np.uint64), np.empty(rows << bits, np.uint32)
        _tabulate(np.array(probabilities, np.float64, order="C"), limits, guide, bits)
        return cls(limits, guide, bits, outcomes)


@compiled
def _tabulate(probabilities: Floats, limits: Ints, guide: Ints, bits: int) -> None:
    cell = filled = 0
    for row in range(len(probabilities)):
        total, cumulative = 0.0, 0.0
        for probability in probabilities[row]:
            total += probability
        for probability in probabilities[row]:
            cumulative += probability
            limits[cell] = limit = int(cumulative / total * 2.0**32)
            reach = (row << bits) - (-limit >> (32 - bits))
            guide[filled:reach] = cell
            cell, filled = cell + 1, reach


def no_pairs(choices: int) -> Ints:
    """An empty column, of the narrowest type that holds this many pairs."""
    return np.frombuffer(b"", np.min_scalar_type(choices - 1))


def walk(
    key: int, start: int, count: int, state: int, policy: Rows, moves: Rows
) -> tuple[Ints, int]:
    """The pairs of `count` rounds under a policy and a kernel, and the state that follows."""
    pairs = np.empty(count, np.min_scalar_type(len(policy.limits) - 1))
    state = _walk(key, start, state, pairs, *policy, *moves)
    pairs.setflags(write=False)
    return pairs, state


@compiled
def _walk(
    key: int,
    start: int,
    state: int,
    pairs: Ints,
    action_limits: Ints,
    action_guide: Ints,
    action_bits: int,
    actions: int,
    move_limits: Ints,
    move_guide: Ints,
    move_bits: int,
    states: int,
) -> int:
    # Each round depends on the one before, so speed needs few steps between two states.
    one, s = uint64(1), uint64(state)
    for j in range(len(pairs)):
        bits = _bits(key, start + j)
        u, v = bits >> uint64(32), bits & uint64(0xFFFFFFFF)
        pair = uint64(action_guide[s << uint64(action_bits) | u >> uint64(32 - action_bits)])
        while u >= action_limits[pair]:
            pair += one
        pairs[j] = pair
        cell = uint64(move_guide[pair << uint64(move_bits) | v >> uint64(32 - move_bits)])
        while v >= move_limits[cell]:
            cell += one
        s = cell - pair * uint64(states)
    return int(np.int64(s))


@inlined
def next_state(cumulative: Floats, key: int, t: int, state: int, row: int) -> int:
    """Draw from one row of a kernel [S, R, S] whose probabilities have been summed."""
    draw, low, high = uniform(key, t), 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if cumulative[state, row, middle] <= draw else (low, middle)
    return low


class Values:
    """A bidder's value distribution at each pair. A value lies between 0 and an end of the range.

    `bernoulli` is that end or 0; `uniform` is the widest such interval around the mean, and
    relative noise a part of that interval. So a mean
    of 0 is always exactly 0, and a bidder with no negative mean has no negative value.
    """

    def __init__(self, means: Floats, noise: Noise, value_range: tuple[float, float], key: int):
        mean = means.ravel().astype(np.float64)
        end = np.where(mean < 0, float(value_range[0]), float(value_range[1]))
        self._key = key
        if noise == "bernoulli":
            chance = np.divide(mean, end, out=np.zeros_like(mean), where=mean != 0)
            self.tables = True, chance, end  # whether it has two points, and two tables by pair
        else:
            share = noise.relative if isinstance(noise, RelativeNoise) else noise == "uniform"
            reach = np.minimum(share * abs(mean), abs(end - mean))
            self.tables = False, mean - reach, 2 * reach

    def draw(self, start: int, pairs: Ints) -> Floats:
        values = np.empty(len(pairs))
        _draw_values(self._key, start, pairs, *self.tables, values)
        return values

    def draw_at(self, rounds: Ints, pairs: Ints) -> Floats:
        """As `draw`, for any rounds."""
        values = np.empty(len(pairs))
        _draw_values_at(self._key, rounds, pairs, *self.tables, values)
        return values

    def at(self, pairs: Ints, draws: Floats) -> Floats:
        """The values for these draws from [0, 1]. It overwrites the draws."""
        _to_values(pairs, *self.tables, draws)
        return draws


@compiled
def _draw_values(
    key: int, start: int, pairs: Ints, two_point: bool, base: Floats, size: Floats, out: Floats
) -> None:
    fill_uniform(key, start, out)
    _to_values(pairs, two_point, base, size, out)


@compiled
def _draw_values_at(
    key: int, rounds: Ints, pairs: Ints, two_point: bool, base: Floats, size: Floats, out: Floats
) -> None:
    for j in range(len(out)):
        out[j] = uniform(key, rounds[j])
    _to_values(pairs, two_point, base, size, out)


@compiled
def _to_values(pairs: Ints, two_point: bool, base: Floats, size: Floats, out: Floats) -> None:
    for j in range(len(out)):
        out[j] = value_of(two_point, base[pairs[j]], size[pairs[j]], out[j])


@inlined
def value_of(two_point: bool, base: float, size: float, draw: float) -> float:
    return size * (draw < base) + 0.0 if two_point else base + size * draw  # never -0.0
