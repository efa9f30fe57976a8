"""List every way to allocate items, given the bundles that each bidder would take.

A bundle is a tuple with a number of units for each item.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import sub
from typing import TypeAlias

import numpy as np

from dynvcg.model.market import Ints

Bundle: TypeAlias = tuple[int, ...]


def bundles_within(caps: Bundle, most: int) -> Iterator[Bundle]:
    """Every bundle of 1 to `most` units with at most `caps` of each item, smallest first."""
    level = {(0,) * len(caps): 0}  # each with its last item, so that none is made twice
    for _ in range(min(most, sum(caps))):
        smaller, level = level, {}
        for bundle, last in smaller.items():
            for item in range(last, len(caps)):
                if bundle[item] < caps[item]:
                    larger = (*bundle[:item], bundle[item] + 1, *bundle[item + 1 :])
                    level[larger] = item
                    yield larger


def count_allocations(
    supply: Bundle, wanted: Sequence[Sequence[Bundle]], limit: int
) -> tuple[int, bool]:
    """The number of allocations, and whether it is exact or only a lower bound above `limit`."""
    ways = Counter({supply: 1})  # counted by the units that remain
    work = 0
    for bundles in wanted:
        for left, count in list(ways.items()):
            for bundle in bundles:
                if min(rest := tuple(map(sub, left, bundle))) >= 0:
                    ways[rest] += count
            work += len(bundles) * (len(supply) + 5)
            if work > 300_000:
                if ways.total() > limit:
                    return ways.total(), False
                work = 0
    return ways.total(), True


def allocations(supply: Bundle, wanted: Sequence[Sequence[Bundle]]) -> Ints:
    """[n, A]: each bidder's bundle, from 1 in her list or 0 for none. Action 0 sells nothing."""
    left = np.array([supply])
    winners: list[tuple[tuple[int, int], ...]] = [()]
    for bidder, bundles in enumerate(wanted):
        rests = [left]
        for number, bundle in enumerate(bundles, 1):
            fits = np.flatnonzero((left >= bundle).all(axis=1))
            rests.append(left[fits] - bundle)
            winners += [(*winners[earlier], (bidder, number)) for earlier in fits]
        left = np.concatenate(rests)
    table = np.zeros((len(wanted), len(winners)), np.int32)
    for action, awards in enumerate(winners):
        for bidder, number in awards:
            table[bidder, action] = number
    return table


def bundle_name(items: Sequence[str], bundle: Bundle) -> str:
    """`2 permit + offset`"""
    parts = zip(items, bundle, strict=True)
    return " + ".join(item if units == 1 else f"{units} {item}" for item, units in parts if units)
