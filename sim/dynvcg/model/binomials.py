"""Binomial and multinomial draws for counts up to 10^15. Each draw needs a key of its own."""

import math

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.draws import subkey, uniform
from dynvcg.model.market import Floats, Ints

_FEW = 8  # trials, which are faster to draw one by one


@compiled
def multinomial(key: int, trials: int, weights: Floats, out: Ints) -> None:
    """Divide the trials among the entries of `out`, with chances in proportion to the weights.

    It overwrites `weights`.
    """
    size = len(weights)
    out[:] = 0
    if trials <= _FEW:
        for j in range(1, size):
            weights[j] += weights[j - 1]
        for trial in range(trials):
            point, j = uniform(key, trial) * weights[-1], 0
            while j < size - 1 and weights[j] <= point:
                j += 1
            out[j] += 1
        return
    # Only sums of weights are used, never differences, so a tiny chance keeps its precision.
    later = out.view(np.float64)  # each entry is used before its count replaces it
    for j in range(size - 2, -1, -1):
        later[j] = later[j + 1] + weights[j + 1]
    for j in range(size):
        taken = binomial(subkey(key, j), trials, weights[j], later[j])
        out[j] = taken
        trials -= taken


@compiled
def binomial(key: int, trials: int, success: float, failure: float) -> int:
    """The number of successes, at odds of `success` to `failure`."""
    if trials == 0 or success == 0:
        return 0
    if failure == 0:
        return trials
    chance = min(success, failure) / (success + failure)
    few = trials * chance < 10
    rarer = _by_inversion(key, trials, chance) if few else _by_rejection(key, trials, chance)
    return rarer if success <= failure else trials - rarer


@compiled
def _by_inversion(key: int, n: int, p: float) -> int:
    point = uniform(key, 0)
    if point < 1 - n * p:  # a lower bound on the chance of 0
        return 0
    mass, odds, k = math.exp(n * math.log1p(-p)), p / (1 - p), 0
    while point >= mass and k < n and mass > 1e-18:
        point -= mass
        k += 1
        mass *= odds * (n - k + 1) / k
    return k


@compiled
def _by_rejection(key: int, n: int, p: float) -> int:
    """Hörmann's BTRS (1993), which is exact for p ≤ 1/2 and n p ≥ 10."""
    deviation = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * p
    attempt = 0
    while True:
        u, v = uniform(key, attempt) - 0.5, uniform(key, attempt + 1)
        attempt += 2
        edge = 0.5 - abs(u)
        k = np.floor((2 * a / edge + b) * u + 0.5 + n * p)
        if not 0 <= k <= n:
            continue
        if edge >= 0.07 and v * b <= 0.92 * b - 4.2:
            return int(k)
        mode = np.floor((n + 1) * p)
        step = k - mode
        log_ratio = step * math.log(p * (n - mode + 1) / ((1 - p) * (mode + 1)))
        log_ratio -= _log_rise(mode, step) + _log_rise(n - mode, -step)  # of P(k) to P(mode)
        if math.log(v * (2.83 + 5.1 / b) * deviation / (a / edge**2 + b)) <= log_ratio:
            return int(k)


@compiled
def _log_rise(x: float, step: float) -> float:
    """ln[(x + step)! / x! / (x + 1)^step]. For a large x, a difference of lgammas is too coarse."""
    before, after = x + 1, x + 1 + step
    if min(before, after) < 100:
        return math.lgamma(after) - math.lgamma(before) - step * math.log(before)
    stirling = (1 / after - 1 / before) / 12 - (1 / after**3 - 1 / before**3) / 360
    return (after - 0.5) * math.log1p(step / before) - step + stirling
