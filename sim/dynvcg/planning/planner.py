"""An episode's LPs: the certified method first, and HiGHS wherever that can't certify."""

from typing import NamedTuple

import numpy as np

from dynvcg.model.market import Floats
from dynvcg.planning.certified import solve_all


class Optima(NamedTuple):
    occupancies: Floats  # [m, S, A]: the best ρ for each objective
    delta: float  # the floor that they meet
    fallbacks: int  # how many came from HiGHS


class Planner:
    """Solves m objectives over Δ_δ(box), each from its last bias. Pickling keeps those."""

    def __init__(self, objectives: int, states: int) -> None:
        self.biases = np.zeros((objectives, states))

    def solve(self, low: Floats, high: Floats, objectives: Floats, delta: float) -> Optima:
        """If no kernel between `low` and `high` can meet δ, it is halved until one can."""
        rho, certified = solve_all(low, high, objectives, delta, self.biases)
        if certified.all():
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
