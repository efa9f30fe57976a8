"""The seller's posterior on the bidders' values in an unlisted market.

There are far too many bundles to try each one often, so a bid also tells her about the bidder's
other bundles. A bundle's value is its *scale*, what the crowd bids for such units, times a ratio.
`bundle_tree.py` has the prior on the ratios.
"""

from dataclasses import dataclass

import numpy as np

from dynvcg.mechanisms.base import Evidence
from dynvcg.mechanisms.posterior.bundle_tree import BundleTree, Ratios
from dynvcg.model.items import Items
from dynvcg.model.market import Floats, Ints

IMAGINED = 3.0  # a bundle's noise is that of the crowd's bids, until about this many are not 0


@dataclass(frozen=True, eq=False)
class BundlePosterior:
    """The posterior of each bundle's mean value. The tables are [n, S, B]."""

    mean: Floats
    deviation: Floats  # of the mean
    variance: Floats  # of a single bid
    average_bid: Floats  # without the prior, where there are bids
    lowest_bid: Floats  # a lower confidence bound on that average; -inf without bids
    _scale: Floats
    _tree: BundleTree
    _ratios: Ratios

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

        typical = np.maximum(size, scale) * _own_share(sums * seen, squares * seen, size)
        imagined = IMAGINED * typical / np.maximum(scale, 1e-9 * size)
        scatter = np.maximum(squares - sums * average, 0) * seen
        variance = (scatter + IMAGINED * typical**2) / (counts + imagined)
        weights = counts * scale / variance
        ratios = tree.posterior(weights * scale, weights * average)
        mean, margin = scale * ratios.mean, 3 * np.sqrt(variance / np.maximum(counts, 1))
        return cls(
            mean,
            scale * np.sqrt(ratios.variance),
            variance * (scale > 0),
            np.where(seen, average, mean),
            np.where(seen, average - margin, -np.inf),
            scale,
            tree,
            ratios,
        )

    def errors(self, rng: np.random.Generator, count: int, state: int) -> Floats:
        """[count, n, B]: draws from the posterior in one state, less its mean."""
        normals = rng.standard_normal((count, *self._tree.parents.shape))
        return self._scale[:, state] * self._tree.errors(self._ratios, state, normals)

    @property
    def width(self) -> float:
        """Four standard deviations of a mean, on average."""
        return 4 * float(self.deviation.sum()) / max(int(np.count_nonzero(self._scale)), 1)


def _own_share(sums: Floats, squares: Floats, size: float) -> Floats:
    """[n, 1, 1]: the size of each bidder's bids as a share of the crowd's `size`, at most 1.

    Otherwise a few large bidders would make everyone else's bids count as noise.
    """
    total, squared = (table.sum(axis=(1, 2), keepdims=True) for table in (abs(sums), squares))
    own = np.divide(squared, total, out=np.full_like(total, size), where=total > 0)
    return np.asarray(np.clip(own / size, 1e-6, 1))


def _scale(items: Items, counts: Ints, average: Floats, size: float) -> Floats:
    """[n, S, B]: each bundle at the crowd's mean bid for a unit of each item in that state.

    Every bundle with enough bids counts about equally, so that the winners don't set the scale.
    """
    units = items.sizes.clip(1)[:, None]
    pooled = float((counts * abs(average)).sum() / max((counts * units).sum(), 1))
    pooled = pooled or size / int(units.max())
    enough = 16 * size / (pooled * units)  # bids, for a mean that is right to a quarter
    weights = counts / (counts + enough) / units
    shares = items.bundles / items.bundles.sum(axis=1, keepdims=True).clip(1)  # [C, I]

    def by_item(table: Floats) -> Floats:
        rows, count = items.wanted.ravel(), len(shares)
        by_state = table.swapaxes(0, 1).reshape(table.shape[1], -1)
        return np.asarray([np.bincount(rows, row, count) for row in by_state] @ shares)

    # One more bundle, at the pooled mean, keeps every item's scale above 0.
    per_unit = (by_item(weights * abs(average) / units) + pooled) / (by_item(weights) + 1)
    return np.ascontiguousarray(items.worth(per_unit).swapaxes(0, 1))
