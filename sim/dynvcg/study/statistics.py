"""Student's t over independent replicates, which lie along the first axis. NaN marks a gap."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from dynvcg.model.market import Floats, Ints

LEVEL = 0.05


class Estimate(NamedTuple):
    mean: Floats
    low: Floats
    high: Floats


def mean(values: Floats, axis: int | tuple[int, ...] = 0) -> Floats:
    """NaN, and no warning, where every value is missing."""
    with np.errstate(invalid="ignore"):
        means: Floats = np.nansum(values, axis) / np.isfinite(values).sum(axis)
    return means


def estimate(samples: Floats, level: float = LEVEL) -> Estimate:
    """The mean, and an interval that misses the true one with probability `level`."""
    centre, error, freedom = _moments(samples)
    half = stdtrit(freedom, 1 - level / 2) * error
    return Estimate(centre, centre - half, centre + half)


def p_values(samples: Floats) -> Floats:
    """Of two-sided tests that each mean is 0; 1 where there is too little to go on."""
    centre, error, freedom = _moments(samples)
    with np.errstate(divide="ignore", invalid="ignore"):
        p: Floats = np.nan_to_num(2 * stdtr(freedom, -np.abs(centre) / error), nan=1.0)
    return p


def holm(p: Floats) -> Floats:
    """Holm's adjustment: below `level`, the chance of any false finding is at most `level`."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def _moments(samples: Floats) -> tuple[Floats, Floats, Ints]:
    centre, freedom = mean(samples), np.isfinite(samples).sum(axis=0) - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        return centre, np.sqrt(mean((samples - centre) ** 2) / freedom), freedom
