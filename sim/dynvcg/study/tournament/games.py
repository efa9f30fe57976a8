"""Empirical games: gains from deviating, and replicator dynamics.

A profile is a strategy's number for each of n seats, and there are k strategies.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import softmax

from dynvcg.model.market import Floats
from dynvcg.study.common.matches import Profile, switch

Fitness: TypeAlias = Callable[[Floats], Floats]  # of each strategy, given the population's shares
TIMES = np.arange(201.0)


def deviations(payoffs: Callable[[Profile], Floats], profile: Profile, k: int) -> Floats:
    """[..., n, k]: each seat's payoff from each strategy, while the other seats keep theirs.

    A profile's payoffs are [..., n].
    """
    table = [
        [payoffs(switch(profile, seat, strategy))[..., seat] for strategy in range(k)]
        for seat in range(len(profile))
    ]
    return np.moveaxis(np.array(table), (0, 1), (-2, -1))


def best_deviation(table: Floats, profile: Profile) -> tuple[int, int]:
    """The seat and new strategy that gain most, or lose least, in [n, k] deviations."""
    seats = np.arange(len(profile))
    gains = table - table[seats, profile][:, None]
    gains[seats, profile] = -np.inf
    seat, strategy = divmod(int(gains.argmax()), table.shape[1])
    return seat, strategy


def random_seating(payoffs: Floats) -> Fitness:
    """Fitness from [k, ..., k, n] payoffs, when each seat is drawn from the population."""
    own_first = [np.moveaxis(payoffs[..., seat], seat, 0) for seat in range(payoffs.shape[-1])]
    symmetric = np.mean(own_first, axis=0)

    def fitness(shares: Floats) -> Floats:
        expected: Floats = symmetric
        while expected.ndim > 1:
            expected = expected @ shares
        return expected

    return fitness


def against_identical_rivals(payoffs: Floats) -> Fitness:
    """Fitness from [k, k] payoffs against identical rivals. Exact if their effects add up."""
    return lambda shares: payoffs @ shares


def replicator(fitness: Fitness, start: Floats) -> Floats:
    """[times, k]: shares under dx/dt = x·(f(x) − x·f(x)).

    Payoffs are in units of the widest gap between two strategies, so their scale doesn't matter.
    The shares' logarithms are what is integrated, so no share can leave the simplex.
    """
    probes = np.array([fitness(shares) for shares in (start, *np.eye(len(start)))])
    gap = np.ptp(probes, axis=1).max()
    if gap <= 1e-12 * np.abs(probes).max():
        return np.tile(start, (len(TIMES), 1))

    def growth(_: float, logs: Floats) -> Floats:
        payoffs = fitness(shares := softmax(logs))
        return (payoffs - shares @ payoffs) / float(gap)

    path = solve_ivp(growth, (0, TIMES[-1]), np.log(start), t_eval=TIMES, rtol=1e-8, atol=1e-8)
    return np.asarray(softmax(path.y.T, axis=1), np.float64)


def exploitability(fitness: Fitness, shares: Floats) -> float:
    """What one member gains by her best switch: 0 in a symmetric Nash equilibrium."""
    payoffs = fitness(shares)
    return max(float(payoffs.max() - shares @ payoffs), 0.0)
