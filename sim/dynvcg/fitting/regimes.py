"""Estimate a Markov chain of price regimes from a series of prices."""

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats, Ints

_BINS = 1024


def detrended(prices: Floats, window: int) -> Floats:
    """Prices moved to the latest level of their trend, a centred rolling median.

    They move in proportion if all are positive, and by a difference otherwise.
    """
    trend = pd.Series(prices).rolling(window, center=True, min_periods=1).median().to_numpy()
    moved: Floats = prices / trend * trend[-1] if prices.min() > 0 else prices - trend + trend[-1]
    return moved


def without_spikes(values: Floats) -> Floats:
    """The highest and lowest 0.5%, at least one value each, replaced by the nearest other value."""
    ranked, outer = np.sort(values), max(len(values) // 200, 1)
    return values.clip(ranked[outer], ranked[-1 - outer])


def clusters(values: Floats, count: int) -> Ints:
    """Number each value by its cluster, lowest first; there are fewer if few values differ.

    This is k-means, solved exactly by dynamic programming over narrow bins. SciPy's k-means
    finds only a local optimum, which depends on its start. Spikes are replaced first, so that a
    single one gets no cluster of its own.
    """
    values = without_spikes(values)
    scaled = (values - values.min()) / (np.ptp(values) or 1)
    _, bins = np.unique((scaled * _BINS).round(), return_inverse=True)
    sizes, sums = (np.append(0, np.bincount(bins, w).cumsum()) for w in (None, scaled))
    # score[i, j]: the sum of squares that one cluster of bins i to j - 1 explains
    widths = sizes - sizes[:, None]
    score = np.where(widths > 0, (sums - sums[:, None]) ** 2 / widths.clip(1), -np.inf)
    best, starts = score[0], []
    for _ in range(min(count, len(sizes) - 1) - 1):
        options = best[:, None] + score
        starts.append(options.argmax(axis=0))
        best = options.max(axis=0)
    cuts = [len(sizes) - 1]
    for start in reversed(starts):
        cuts.insert(0, int(start[cuts[0]]))
    return np.searchsorted(cuts, bins, side="right")


def transition_counts(regimes: Ints, levels: Ints) -> Floats:
    """[levels, S, S]: how often one regime followed another, by the level of the earlier date."""
    states = int(regimes.max()) + 1
    counts = np.zeros((int(levels.max()) + 1, states, states))
    np.add.at(counts, (levels[:-1], regimes[:-1], regimes[1:]), 1)
    return counts


def smoothed(counts: Floats, pseudo_count: float) -> Floats:
    """[levels, S, S]: each transition's share, after adding `pseudo_count` to each on average.

    With several levels the added counts follow the estimate from all levels together. A level
    that was never seen in a regime then gets that estimate.
    """
    pooled = counts.sum(axis=0) + pseudo_count
    pooled /= pooled.sum(axis=1, keepdims=True)
    if len(counts) == 1:
        return np.array([pooled])
    padded = counts + pseudo_count * len(pooled) * pooled
    return np.asarray(padded / padded.sum(axis=2, keepdims=True))
