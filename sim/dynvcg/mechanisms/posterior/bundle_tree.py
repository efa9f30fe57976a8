"""A normal prior on each bidder's *ratios* in a state: her values over the crowd's, by bundle.

The ratios form a tree. The root is her general level, near 1. A bundle's ratio is near that of the
bundle with one unit fewer or, if she wants no such bundle, near the root. So one pass up the tree
and one pass down give the posterior. How near they are is fitted to the whole crowd.
"""

from typing import NamedTuple

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.items import Items
from dynvcg.model.market import Floats, Ints

# The prior's four numbers start here. Three are standard deviations: of a root, of a ratio from the
# root, and of a ratio from its parent's, times √units. Last, a ratio falls as units to this power.
START = np.array([0.2, 0.25, 0.4, 0.05])
LEAST = np.array([0.1, 0.1, 0.1, 0.01])  # a narrower prior would miss the odd bidder
FACTOR = 1.3  # by which one of them may change in an episode


class Ratios(NamedTuple):
    """The posterior. All are [n, S, B]."""

    mean: Floats
    variance: Floats
    follows: Floats  # the share of its parent's error that a ratio inherits
    own: Floats  # the standard deviation of the rest of its error


class BundleTree:
    def __init__(self, items: Items) -> None:
        self.parents = _parents(items)
        self._numbers, self._turn = START, 0
        self._sizes = np.where(self.parents, items.sizes, 1)

    def posterior(self, precisions: Floats, weighted: Floats) -> Ratios:
        """From each ratio's precision and its measurement times that. Refits the prior first."""
        changed = np.arange(len(START)) == self._turn % len(START)
        options = [np.maximum(self._numbers * FACTOR ** (k * changed), LEAST) for k in (0, 1, -1)]
        passes = [(*self._prior(each), precisions.copy(), weighted.copy()) for each in options]
        scores = [
            _up(*tables) - (np.log(numbers / START) ** 2).sum()
            for numbers, tables in zip(options, passes, strict=True)
        ]
        best = int(np.argmax(scores))
        self._numbers, self._turn = options[best], self._turn + 1
        return _posterior(*passes[best])

    def errors(self, ratios: Ratios, state: int, normals: Floats) -> Floats:
        """Turn standard normals [m, n, B] into draws from the posterior, less its mean."""
        normals *= ratios.own[:, state]
        _inherit(self.parents, np.ascontiguousarray(ratios.follows[:, state]), normals)
        return normals

    def _prior(self, numbers: Floats) -> tuple[Ints, Floats, Floats]:
        """[n, B] each: a ratio is its parent's times a slope, plus noise of some variance."""
        level, own, step, fall = numbers
        sizes = np.arange(2, self._sizes.max() + 1)
        variances = np.array([0, own**2, *step**2 / sizes])[self._sizes]
        variances[:, 0] = level**2
        return self.parents, np.array([1, 1, *(1 - 1 / sizes) ** fall])[self._sizes], variances


def _parents(items: Items) -> Ints:
    """[n, B]: an earlier place in the bidder's list. Place 0, the empty bundle, is the root."""
    rows = {tuple(bundle): row for row, bundle in enumerate(items.bundles.tolist())}
    smaller = items.bundles.copy()
    last = smaller.shape[1] - 1 - (smaller[:, ::-1] > 0).argmax(axis=1)
    smaller[range(len(smaller)), last] -= 1
    parent_rows = np.array([rows.get(tuple(bundle), 0) for bundle in smaller.tolist()])
    table, place = np.zeros_like(items.wanted), np.zeros(len(rows), np.int32)
    for parents, wanted, count in zip(table, items.wanted, items.counts, strict=True):
        own, places = wanted[1:count], np.arange(1, count)
        place[own] = places
        found = place[parent_rows[own]]
        parents[1:count], place[own] = np.where(found < places, found, 0), 0
    return table


def _posterior(
    parents: Ints, slopes: Floats, variances: Floats, precisions: Floats, weighted: Floats
) -> Ratios:
    """The pass down the tree, for tables that `_up` has filled in."""
    ratios = Ratios(*np.empty((4, *weighted.shape)))
    _down(parents, slopes, variances, precisions, weighted, *ratios)
    return ratios


@compiled
def _up(
    parents: Ints, slopes: Floats, variances: Floats, precisions: Floats, weighted: Floats
) -> float:
    """Add each ratio's evidence to its parent's. Returns the log-likelihood, but for a constant."""
    score = 0.0
    for bidder, state in np.ndindex(weighted.shape[:2]):
        precision, measured = precisions[bidder, state], weighted[bidder, state]
        for node in range(len(precision) - 1, -1, -1):
            if precision[node] == 0:
                continue
            parent, slope = parents[bidder, node], slopes[bidder, node]
            kept = 1 / (1 + variances[bidder, node] * precision[node])
            score += (np.log(kept) + kept * variances[bidder, node] * measured[node] ** 2) / 2
            if node:
                precision[parent] += kept * slope**2 * precision[node]
                measured[parent] += kept * slope * measured[node]
            else:
                score += kept * (measured[0] - precision[0] / 2)
    return score


@compiled
def _down(
    parents: Ints,
    slopes: Floats,
    variances: Floats,
    precisions: Floats,
    weighted: Floats,
    mean: Floats,
    variance: Floats,
    follows: Floats,
    own: Floats,
) -> None:
    for bidder, state, node in np.ndindex(mean.shape):
        at, parent = (bidder, state, node), (bidder, state, np.int64(parents[bidder, node]))
        above, doubt = (mean[parent], variance[parent]) if node else (1.0, 0.0)
        kept = 1 / (1 + variances[bidder, node] * precisions[at])
        follows[at], rest = kept * slopes[bidder, node], kept * variances[bidder, node]
        mean[at] = follows[at] * above + rest * weighted[at]
        variance[at], own[at] = follows[at] ** 2 * doubt + rest, np.sqrt(rest)


@compiled
def _inherit(parents: Ints, follows: Floats, errors: Floats) -> None:
    for draw, bidder in np.ndindex(errors.shape[:2]):
        row = errors[draw, bidder]
        for node in range(1, len(row)):
            row[node] += follows[bidder, node] * row[parents[bidder, node]]
