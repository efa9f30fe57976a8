"""Solve an episode's linear programmes (LPs): maximise ⟨ρ, R⟩ for each of m reward tables R.

ρ is an occupancy measure with ρ ≥ δ, of any kernel between `low` and `high`. The fast method in
`certified` runs first. HiGHS solves each LP whose answer that method can't prove optimal.
"""

from typing import NamedTuple

import numpy as np

from dynvcg.model.market import Floats
from dynvcg.planning.certified import solve_all


class Optima(NamedTuple):
    occupancies: Floats  # [m, S, A]: the best ρ for each objective
    delta: float  # the floor that they meet
    fallbacks: int  # how many came from HiGHS


class Planner:
    """Keeps each objective's bias between episodes, as the start for the next solution."""

    def __init__(self, objectives: int, states: int) -> None:
        self.biases = np.zeros((objectives, states))

    def solve(self, low: Floats, high: Floats, objectives: Floats, delta: float) -> Optima:
        """The best ρ for each of `objectives` [m, S, A]. δ is halved until it is feasible."""
        rho, certified = solve_all(low, high, objectives, delta, self.biases)
        if np.count_nonzero(certified) == len(certified):
            return Optima(rho, delta, 0)

        from dynvcg.planning.highs import OccupancyLP

        lp = OccupancyLP(low, high, delta)
        rest = np.flatnonzero(~certified)
        for index in rest:
            best = lp.maximise(objectives[index])
            if best is None:
                if delta == 0:
                    raise ValueError("there is no kernel between the bounds")
                return self.solve(low, high, objectives, delta / 2 if delta > 1e-9 else 0.0)
            rho[index] = best
        return Optima(rho, delta, len(rest))
