"""Maximise the long-run welfare of an unlisted market, with all bidders and without each one.

This is Howard's multichain policy iteration. A policy has one allocation for each state. To improve
it, the value of the future is folded into the bidders' values, and an oracle finds the allocation.
"""

from typing import NamedTuple

import numpy as np

from dynvcg.model.items import ItemModel
from dynvcg.model.market import Bools, Floats, Ints
from dynvcg.planning.known import TOLERANCE, evaluate, kernel_versions
from dynvcg.planning.oracles.base import NOBODY, Oracle, fold, packed

__all__ = ["ItemOptimum", "fold", "optimise_items"]

_BATCH = 2**21  # entries of the policies that are improved together


class ItemOptimum(NamedTuple):
    allocations: Ints  # [S, n]
    gains: Floats  # [1 + n, S]: the best welfare from each start; then that without each bidder
    bias: Floats  # [S]
    # [n, S]: how much worse `allocations` is than the best one, where this bidder's values are 0.
    # Its long-run average is her VCG price.
    shortfalls_without: Floats

    @property
    def gain(self) -> float:
        """The best welfare per round, from the first state."""
        return float(self.gains[0, 0])


def optimise_items(oracle: Oracle, model: ItemModel, bias: Floats | None = None) -> ItemOptimum:
    """Solve the market. A `bias` from a similar market saves steps."""
    planner = _Planner(oracle, model)
    states, bidders = planner.values.shape[:2]
    everyone = np.array([NOBODY])
    guess = np.zeros(states) if bias is None else bias
    best = planner.propose(everyone, planner.kernels[0], guess[None])
    gain, found = planner.improve(everyone, best)

    # If a bidder gets no value, and could never get less, the same policy is best without her.
    received = np.take_along_axis(planner.values, best[0, :, :, None], axis=2)
    matter = np.flatnonzero(received.any(axis=(0, 2)) | (planner.values.min(axis=(0, 2)) < 0))
    gains, without = gain.repeat(1 + bidders, axis=0), found.repeat(bidders, axis=0)
    firsts = _first_copies(model, matter)
    distinct = matter[firsts == matter]
    size = max(1, _BATCH // (states * (bidders + states + oracle.items.moves.units)))
    for start in range(0, len(distinct), size):
        seats = distinct[start : start + size]
        gains[1 + seats], without[seats] = planner.improve(seats, best.repeat(len(seats), axis=0))
    gains[1 + matter], without[matter] = gains[1 + firsts], without[firsts]

    chain, welfare = planner.outcomes(everyone, planner.kernels[-1], best)
    chosen = welfare - received[..., 0].T + without @ chain[0].T
    shortfalls = np.zeros((bidders, states))
    shortfalls[matter] = (gains[1:] + without - chosen)[matter]
    return ItemOptimum(best[0], gains, found[0], shortfalls)


def _first_copies(model: ItemModel, seats: Ints) -> Ints:
    """For each of the seats, the first of them with the same bundles, values and rule."""
    items = model.auction.items
    per_unit, _ = items.moves.split(np.arange(len(items.moves.rules), dtype=float))
    rules = np.zeros(len(items.wanted)) + per_unit
    first: dict[tuple[bytes, bytes, float], int] = {}
    keys = ((items.wanted[i].tobytes(), model.rewards[i].tobytes(), rules[i]) for i in seats)
    return np.fromiter(map(first.setdefault, keys, seats.tolist()), int)


class _Planner:
    """Works on m markets at once. In each, the values of one of the `seats` [m] are 0."""

    def __init__(self, oracle: Oracle, model: ItemModel) -> None:
        self.oracle, self.items = oracle, model.auction.items
        self.kernels = kernel_versions(model.kernel)
        self.values = packed(model.rewards.swapaxes(0, 1) * self.items.listed)  # [S, n, B]
        self.reserve = model.seller_rewards
        self.surplus = self.values - self.items.worth(self.reserve)
        states, bidders, width = self.values.shape
        self.rows = width * np.arange(states * bidders).reshape(states, bidders)  # flat positions
        self.all_kept = self.reserve @ self.items.supply  # [S]
        self.scale = max(np.abs(self.all_kept).max(), np.abs(self.surplus).max())

    def propose(self, seats: Ints, kernel: Floats, bias: Floats) -> Ints:
        """[m, S, n]: the best allocations if the next state is worth `bias` [m, S]."""
        return self.oracle.best_without(seats, self.values, self.reserve, _ahead(kernel, bias))

    def outcomes(self, seats: Ints, kernel: Floats, policies: Ints) -> tuple[Floats, Floats]:
        """The chains [m, S, S] and the welfare [m, S] of policies [m, S, n]."""
        entries = policies + self.rows
        absent = self.values.take(entries[np.arange(len(seats)), :, seats])
        welfare = self.surplus.take(entries).sum(axis=2) - absent * (seats != NOBODY)[:, None]
        moves = self.items.moves.weights(self.items.sizes.take(policies + self.rows[0]))
        return (moves.swapaxes(0, 1) @ kernel).swapaxes(0, 1), self.all_kept + welfare

    def improve(self, seats: Ints, policies: Ints) -> tuple[Floats, Floats]:
        """Make the policies optimal, in place. Returns their gains and biases [m, S]."""
        gains, bias = np.empty((2, *policies.shape[:2]))
        for kernel in self.kernels:
            chains, welfare = self.outcomes(seats, kernel, policies)
            tolerance, tried = TOLERANCE, set()
            active = np.arange(len(seats))
            while active.size:
                if (key := hash(welfare.tobytes() + chains.tobytes())) in tried:
                    tolerance *= 10  # rounding errors have caused a cycle
                tried.add(key)
                gains[active], bias[active] = evaluate(chains[active], welfare[active])
                now = _Standing(chains[active], welfare[active], gains[active], bias[active])
                offers, outcomes, better = self._offers(seats[active], kernel, now, tolerance)
                market, state = np.nonzero(better)
                for table, new in zip(
                    (policies, chains, welfare), (offers, *outcomes), strict=True
                ):
                    table[active[market], state] = new[market, state]
                # A step that raised some gains has not tested the other markets' biases.
                untested = better.any() and np.ptp(now.gains, axis=1).any()
                active = active[better.any(axis=1) | untested]
        return gains, bias

    def _offers(
        self, seats: Ints, kernel: Floats, now: "_Standing", tolerance: float
    ) -> tuple[Ints, tuple[Floats, Floats], Bools]:
        """Allocations, their outcomes, and where [m, S] they are better than the present ones."""
        scale = max(self.scale, np.abs(now.welfare).max())
        noise, relative = 10 * tolerance * scale, now.gains - now.gains[:, :1]
        uneven = np.abs(relative).max() > noise
        if uneven:  # first try to reach states with a higher gain, whatever it costs
            free = np.zeros_like(self.values), np.zeros_like(self.reserve)
            offers = self.oracle.best_without(seats, *free, _ahead(kernel, now.gains))
            chains, welfare = self.outcomes(seats, kernel, offers)
            if (better := now.rise(chains, now.gains) > noise).any():
                return offers, (chains, welfare), better
        # No allocation may lower the gain, so its weight grows until none does.
        weight = np.zeros((len(seats), 1))
        while True:
            offers = self.propose(seats, kernel, now.bias + weight * relative)
            chains, welfare = self.outcomes(seats, kernel, offers)
            rise = welfare - now.welfare + now.rise(chains, now.bias)
            better = rise > tolerance * (scale + np.abs(now.bias).max(axis=1, keepdims=True))
            loss = -now.rise(chains, now.gains)
            harmful = better & (loss > noise)
            if not (uneven and harmful.any()):
                return offers, (chains, welfare), better
            needed = np.divide(rise, loss, out=np.zeros_like(rise), where=harmful)
            weight = np.maximum(weight, 2 * needed.max(axis=1, keepdims=True))


class _Standing(NamedTuple):
    """The present policies of m markets, evaluated."""

    chains: Floats
    welfare: Floats
    gains: Floats
    bias: Floats

    def rise(self, chains: Floats, worth: Floats) -> Floats:
        """[m, S]: how much other chains raise the next state's expected `worth` [m, S]."""
        return np.asarray(((chains - self.chains) @ worth[..., None])[..., 0])


def _ahead(kernel: Floats, worth: Floats) -> Floats:
    """[m, S, R]: the next state's expected `worth` [m, S], by state and rule."""
    return (worth @ kernel.reshape(-1, len(kernel)).T).reshape(len(worth), *kernel.shape[:2])
