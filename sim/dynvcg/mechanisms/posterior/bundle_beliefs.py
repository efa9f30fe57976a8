"""The seller's posterior on the bidders' values in an unlisted market.

There are far too many bundles to try each one often, so a bid also tells her about the bidder's
other bundles. A bundle's value is its *scale*, what the crowd bids for such units, times a ratio. A
bidder's ratios in a state form a tree. The root is her general level, near 1. A bundle's ratio is
near that of the bundle with one unit fewer or, if she wants no such bundle, near the root. All is
normal, so one pass up the tree and one pass down give the posterior.
"""

from dataclasses import dataclass

import numpy as np

from dynvcg.jit import compiled
from dynvcg.mechanisms.base import Evidence
from dynvcg.model.items import Items
from dynvcg.model.market import Floats, Ints

LEVEL = 0.2  # the standard deviation of a root
STEP = 0.4  # that of a bundle's ratio from its parent's, times the square root of its units
OWN = 0.25  # that of a bundle's ratio from the root
IMAGINED = 3.0  # a bundle's noise is that of the crowd's bids, until about this many are not 0


class BundleTree:
    """Each bundle's parent in its bidder's list [n, B]. Place 0, the empty bundle, is the root."""

    def __init__(self, items: Items) -> None:
        rows = {tuple(bundle): row for row, bundle in enumerate(items.bundles.tolist())}
        smaller = items.bundles.copy()
        last = smaller.shape[1] - 1 - (smaller[:, ::-1] > 0).argmax(axis=1)
        smaller[range(len(smaller)), last] -= 1
        parent_rows = np.array([rows.get(tuple(bundle), 0) for bundle in smaller.tolist()])
        self.parents: Ints = np.zeros_like(items.wanted)
        place = np.zeros(len(rows), np.int32)
        for parents, wanted, count in zip(self.parents, items.wanted, items.counts, strict=True):
            own, places = wanted[1:count], np.arange(1, count)
            place[own] = places
            parents[1:count] = np.where(
                place[parent_rows[own]] < places, place[parent_rows[own]], 0
            )
            place[own] = 0
        self.variances: Floats = np.where(self.parents, STEP**2 / items.sizes.clip(1), OWN**2)
        self.variances[:, 0] = LEVEL**2


@dataclass(frozen=True, eq=False)
class BundlePosterior:
    """All are [n, S, B] but `parents`."""

    mean: Floats
    deviation: Floats  # of the mean
    variance: Floats  # of a single bid
    average_bid: Floats  # without the prior, where there are bids
    lowest_bid: Floats  # a lower confidence bound on that average; -inf without bids
    _scale: Floats
    _parents: Ints
    _follows: Floats  # the share of its parent's error that a ratio inherits
    _own: Floats  # the standard deviation of the rest of its error

    @classmethod
    def of(
        cls, evidence: Evidence, items: Items, tree: BundleTree, high: float
    ) -> "BundlePosterior":
        assert evidence.bid_squares is not None
        counts = evidence.bid_counts * (items.sizes > 0)[:, None]
        sums, squares, seen = evidence.bid_sums, evidence.bid_squares, counts > 0
        average = np.divide(sums, counts, out=np.zeros_like(sums), where=seen)
        # The size of a bid that is not 0. It is far above the mean if most bids are 0.
        total = abs(sums[seen]).sum()
        size = squares[seen].sum() / total if total else high
        scale = _scale(items, counts, average, size)

        typical = np.maximum(size, scale)
        imagined = IMAGINED * typical / np.maximum(scale, 1e-9 * size)
        scatter = np.maximum(squares - sums * average, 0) * seen
        variance = (scatter + IMAGINED * typical**2) / (counts + imagined)
        weights = counts * scale / variance
        ratio, error, follows, own = (np.empty_like(sums) for _ in range(4))
        _infer(
            tree.parents,
            tree.variances,
            weights * scale,
            weights * average,
            ratio,
            error,
            follows,
            own,
        )
        mean, margin = scale * ratio, 3 * np.sqrt(variance / np.maximum(counts, 1))
        return cls(
            mean,
            scale * np.sqrt(error),
            variance * (scale > 0),
            np.where(seen, average, mean),
            np.where(seen, average - margin, -np.inf),
            scale,
            tree.parents,
            follows,
            own,
        )

    def errors(self, rng: np.random.Generator, count: int, state: int) -> Floats:
        """[count, n, B]: draws from the posterior in one state, less its mean."""
        errors = rng.standard_normal((count, *self._parents.shape))
        errors *= self._own[:, state]
        _inherit(self._parents, np.ascontiguousarray(self._follows[:, state]), errors)
        errors *= self._scale[:, state]
        return errors

    @property
    def width(self) -> float:
        """Four standard deviations of a mean, on average."""
        return 4 * float(self.deviation.sum()) / max(int(np.count_nonzero(self._scale)), 1)


def _scale(items: Items, counts: Ints, average: Floats, size: float) -> Floats:
    """[n, S, B]: each bundle at the crowd's mean bid for a unit of each item in that state.

    Every bundle with enough bids counts about equally, so that the winners don't set the scale.
    """
    units = items.sizes.clip(1)[:, None]
    pooled = float((counts * abs(average)).sum() / max((counts * units).sum(), 1))
    pooled = pooled or size / int(units.max())
    enough = size / (pooled * units) / OWN**2
    weights = counts / (counts + enough) / units
    shares = items.bundles / items.bundles.sum(axis=1, keepdims=True).clip(1)  # [C, I]

    def by_item(table: Floats) -> Floats:
        rows, count = items.wanted.ravel(), len(shares)
        by_state = table.swapaxes(0, 1).reshape(table.shape[1], -1)
        return np.asarray([np.bincount(rows, row, count) for row in by_state] @ shares)

    # One more bundle, at the pooled mean, keeps every item's scale above 0.
    per_unit = (by_item(weights * abs(average) / units) + pooled) / (by_item(weights) + 1)
    return np.ascontiguousarray(items.worth(per_unit).swapaxes(0, 1))


@compiled
def _infer(
    parents: Ints,
    variances: Floats,
    precisions: Floats,
    weighted: Floats,
    ratio: Floats,
    error: Floats,
    follows: Floats,
    own: Floats,
) -> None:
    """From each ratio's precision and precision-weighted measurement, which it overwrites."""
    for bidder, state in np.ndindex(ratio.shape[:2]):
        at, parent, prior = (bidder, state), parents[bidder], variances[bidder]
        precision, measured, kept = precisions[at], weighted[at], follows[at]
        for node in range(len(parent) - 1, -1, -1):
            kept[node] = 1 / (1 + prior[node] * precision[node])
            if node:
                precision[parent[node]] += kept[node] * precision[node]
                measured[parent[node]] += kept[node] * measured[node]
        means, errors = ratio[at], error[at]
        for node in range(len(parent)):
            above, doubt = (means[parent[node]], errors[parent[node]]) if node else (1.0, 0.0)
            means[node] = kept[node] * (above + prior[node] * measured[node])
            errors[node] = kept[node] * (prior[node] + kept[node] * doubt)
            own[bidder, state, node] = np.sqrt(kept[node] * prior[node])


@compiled
def _inherit(parents: Ints, follows: Floats, errors: Floats) -> None:
    for draw, bidder in np.ndindex(errors.shape[:2]):
        row = errors[draw, bidder]
        for node in range(1, len(row)):
            row[node] += follows[bidder, node] * row[parents[bidder, node]]
