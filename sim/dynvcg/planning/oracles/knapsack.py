"""One item in U units: a knapsack over the bidders, in O(n U B) steps.

Row i of a *prefix* table has the best value of the first i bidders for each exact number of units,
or −∞. A *suffix* table is the same for the bidders in reverse order.
"""

import heapq

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.market import Floats, Ints
from dynvcg.planning.oracles.base import NOBODY, Oracle, packed

_TIE = 1e-14  # totals are equal if they differ by less than this share


class Knapsack(Oracle):
    def best(self, values: Floats, by_total: Floats) -> Ints:
        return _best(packed(values), packed(by_total), self.items.sizes, self.items.counts)

    def given(self, values: Floats, by_total: Floats) -> Floats:
        return _given(packed(values), packed(by_total), self.items.sizes, self.items.counts)

    def best_without(self, seats: Ints, values: Floats, reserve: Floats, ahead: Floats) -> Ints:
        """Share the work among the markets, if values are concave or all buyers have one rule."""
        sizes, counts = self.items.sizes, self.items.counts
        per_unit, by_total = self.items.moves.split(ahead)
        common = per_unit[..., :1]
        by_total = packed(by_total + (common - reserve) * np.arange(by_total.shape[-1]))
        own, per_unit = packed(values), packed(per_unit - common)
        if _concave(own, sizes, counts):
            return _unit_by_unit(seats, own, per_unit, by_total, counts)
        if len(seats) > 1 and not per_unit.any():
            return _from_both_ends(seats, own, by_total, sizes, counts)
        return super().best_without(seats, values, reserve, ahead)


@compiled
def _add_bidder(before: Floats, after: Floats, values: Floats, sizes: Ints, count: int) -> None:
    for units in range(len(before)):
        after[units] = before[units] + values[0]
    for bundle in range(1, count):
        target, value = after[sizes[bundle] :], values[bundle]
        for units in range(len(target)):
            total = before[units] + value
            target[units] = total if total > target[units] else target[units]


@compiled
def _fill(prefix: Floats, values: Floats, sizes: Ints, counts: Ints) -> Floats:
    prefix[0] = -np.inf
    prefix[0, 0] = 0.0
    for seat in range(len(values)):
        _add_bidder(prefix[seat], prefix[seat + 1], values[seat], sizes[seat], counts[seat])
    return prefix


@compiled
def _trace(prefix: Floats, values: Floats, sizes: Ints, units: int, bundles: Ints) -> None:
    """Write the `bundles` that give the first len(bundles) bidders their best value of `units`."""
    for seat in range(len(bundles) - 1, -1, -1):
        for bundle in range(values.shape[1]):
            rest = units - sizes[seat, bundle]
            if rest >= 0 and prefix[seat, rest] + values[seat, bundle] == prefix[seat + 1, units]:
                bundles[seat], units = bundle, rest
                break


@compiled
def _first_best(totals: Floats) -> int:
    top, first = totals[0], 0
    for total in totals:
        top = max(top, total)
    while totals[first] < top - _TIE * max(abs(top), abs(totals[0])):
        first += 1
    return first


@compiled
def _best(values: Floats, by_total: Floats, sizes: Ints, counts: Ints) -> Ints:
    allocations = np.zeros(values.shape[:2], np.int64)
    prefix = np.empty((len(sizes) + 1, by_total.shape[1]))
    for table in range(len(values)):
        _fill(prefix, values[table], sizes, counts)
        units = _first_best(prefix[-1] + by_total[table])
        _trace(prefix, values[table], sizes, units, allocations[table])
    return allocations


@compiled
def _given(values: Floats, by_total: Floats, sizes: Ints, counts: Ints) -> Floats:
    prefix = _fill(np.empty((len(sizes) + 1, len(by_total))), values, sizes, counts)
    totals = np.full(values.shape, -np.inf)
    # The best of the later bidders and `by_total`, by the units that are left for them.
    later, spare = by_total[::-1].copy(), np.empty(len(by_total))
    for seat in range(len(values) - 1, -1, -1):
        for bundle in range(counts[seat]):
            left = len(by_total) - 1 - sizes[seat, bundle]
            for units in range(left + 1):
                total = prefix[seat, units] + values[seat, bundle] + later[left - units]
                totals[seat, bundle] = max(totals[seat, bundle], total)
        _add_bidder(later, spare, values[seat], sizes[seat], counts[seat])
        later, spare = spare, later
    return totals


@compiled
def _from_both_ends(
    seats: Ints, values: Floats, by_total: Floats, sizes: Ints, counts: Ints
) -> Ints:
    """Join the prefix before each seat, her own zeros and the suffix after her: O(U²) a market."""
    bidders, width = len(sizes), by_total.shape[2]
    allocations = np.zeros((len(seats), len(values), bidders), np.int64)
    prefix, suffix = np.empty((bidders + 1, width)), np.empty((bidders + 1, width))
    zeros, every = np.zeros((1, max(width, sizes.shape[1]))), np.arange(width)
    with_her, joined = np.empty((2, width)), np.empty(width)
    sizes_back = sizes[::-1].copy()
    for state in range(len(values)):
        values_back = values[state, ::-1].copy()
        _fill(prefix, values[state], sizes, counts)
        _fill(suffix, values_back, sizes_back, counts[::-1].copy())
        for market, seat in enumerate(seats):
            bundles, later = allocations[market, state], suffix[bidders - 1 - seat]
            with_her[0] = prefix[seat]
            _add_bidder(with_her[0], with_her[1], zeros[0], sizes[seat], counts[seat])
            _add_bidder(with_her[1], joined, later, every, width)
            sold = _first_best(joined + by_total[market, state])
            early = int(np.argmax(with_her[1, : sold + 1] + later[: sold + 1][::-1]))
            _trace(suffix, values_back, sizes_back, sold - early, bundles[:seat:-1])
            _trace(with_her, zeros, sizes[seat : seat + 1], early, bundles[seat : seat + 1])
            _trace(prefix, values[state], sizes, early - sizes[seat, bundles[seat]], bundles[:seat])
    return allocations


@compiled
def _concave(values: Floats, sizes: Ints, counts: Ints) -> bool:
    """Whether bundle b always has b units, and no unit is worth more than the one before it."""
    for seat in range(len(sizes)):
        for bundle in range(1, counts[seat]):
            if sizes[seat, bundle] != bundle:
                return False
        for state in range(len(values)):
            own = values[state, seat]
            for bundle in range(2, counts[seat]):
                if own[bundle] - 2 * own[bundle - 1] + own[bundle - 2] > _TIE * abs(own[bundle]):
                    return False
    return True


@compiled
def _ranked_units(values: Floats, extra: Floats, counts: Ints, most: int) -> tuple[Ints, Floats]:
    """The buyers and gains of the `most` best units, if each also earns its buyer's `extra`."""
    most = min(most, int((counts - 1).sum()))
    buyers, gains, held = np.empty(most, np.int64), np.empty(most), np.zeros(len(counts), np.int64)
    costs = [
        (values[seat, 0] - values[seat, 1] - extra[seat], seat)
        for seat in range(len(counts))
        if counts[seat] > 1
    ]
    heapq.heapify(costs)
    for rank in range(most):
        cost, seat = heapq.heappop(costs)
        buyers[rank], gains[rank] = seat, -cost
        held[seat] += 1
        if held[seat] + 1 < counts[seat]:
            step = values[seat, held[seat] + 1] - values[seat, held[seat]]
            heapq.heappush(costs, (-step - extra[seat], seat))
    return buyers, gains


@compiled
def _unit_by_unit(
    seats: Ints, values: Floats, per_unit: Floats, by_total: Floats, counts: Ints
) -> Ints:
    """With concave values, the next unit goes to whoever gains most: O(n + U log n) a market.

    `per_unit` is relative to the first bidder's. Markets in which it is 0 share one ranking.
    """
    allocations = np.zeros((len(seats), len(values), len(counts)), np.int64)
    buyers, totals = np.empty(by_total.shape[2], np.int64), np.zeros(by_total.shape[2])
    for state in range(len(values)):
        for market, absent in enumerate(seats):
            if market == 0 or per_unit[market, state].any() or per_unit[market - 1, state].any():
                extra = per_unit[market, state] + np.zeros(len(counts))
                most = len(totals) + counts[seats].max()
                ranked, gains = _ranked_units(values[state], extra, counts, most)
            sold, rank, hers = 0, 0, 0 if absent == NOBODY else counts[absent] - 1
            while sold + 1 < len(totals) and (hers or rank < len(ranked)):
                if hers and (rank == len(ranked) or extra[absent] > gains[rank]):
                    buyers[sold], totals[sold + 1] = absent, totals[sold] + extra[absent]
                    sold, hers = sold + 1, hers - 1
                    continue
                if ranked[rank] != absent:
                    buyers[sold], totals[sold + 1] = ranked[rank], totals[sold] + gains[rank]
                    sold += 1
                rank += 1
            best = _first_best(totals[: sold + 1] + by_total[market, state, : sold + 1])
            for seat in buyers[:best]:
                allocations[market, state, seat] += 1
    return allocations
