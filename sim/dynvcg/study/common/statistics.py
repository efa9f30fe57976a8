"""Student's t over independent replicates, on the first axis. NaN marks a missing value."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from dynvcg.model.market import Bools, Floats, Ints

LEVEL = 0.05


class Estimate(NamedTuple):
    mean: Floats
    low: Floats
    high: Floats


def mean(values: Floats, axis: int | tuple[int, ...] = 0) -> Floats:
    """The mean of the values that aren't missing. It is NaN, with no warning, if all are."""
    with np.errstate(invalid="ignore"):
        means: Floats = np.nansum(values, axis) / np.isfinite(values).sum(axis)
    return means


def estimate(samples: Floats, level: float = LEVEL) -> Estimate:
    """The mean, and an interval that misses the true one with probability `level`."""
    centre, error, freedom = _moments(samples)
    half = stdtrit(freedom, 1 - level / 2) * error
    return Estimate(centre, centre - half, centre + half)


def judge(excess: Floats) -> tuple[str, Bools]:
    """Whether no case of [replicates, cases] is above 0, and which cases decide that.

    "no" needs some case above 0 after Bonferroni's correction. "yes" needs every case's own
    interval at or below 0, and no missing values. Otherwise it is "unclear".
    """
    if (above := estimate(excess, LEVEL / max(excess.shape[1], 1)).low > 0).any():
        return "no", above
    doubtful = ~(estimate(excess).high <= 0) | np.isnan(excess).any(axis=0)
    return ("unclear", doubtful) if doubtful.any() else ("yes", ~doubtful)


def p_values(samples: Floats) -> Floats:
    """The p-values of two-sided tests that each mean is 0; 1 where no test is possible."""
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
