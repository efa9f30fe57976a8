"""Check a user's δ against the true kernel, which the mechanism itself is not told."""

import numpy as np

from dynvcg.errors import InputError
from dynvcg.mechanisms.base import Mechanism
from dynvcg.mechanisms.ihmdp import IhmdpVcg
from dynvcg.model.market import Model
from dynvcg.planning.planner import Planner


def check_delta(mechanism: Mechanism, model: Model) -> None:
    """Refuse a prepared mechanism whose δ no policy can meet in this market."""
    if not isinstance(mechanism, IhmdpVcg) or mechanism.delta is None:
        return
    states, actions = model.auction.shape
    delta, always_feasible = mechanism.floor.delta(mechanism.constants, 0), model.alpha / actions
    if delta <= always_feasible:
        return
    no_objective = np.zeros((1, states, actions))
    feasible = Planner(1, states).solve(model.kernel, model.kernel, no_objective, delta).delta
    if feasible < delta:
        raise InputError(
            f"mechanism.delta = {mechanism.delta:g} is infeasible: no policy gives every state and "
            f"allocation of this market that share of the rounds. "
            f"{max(feasible, always_feasible):.6g} is feasible"
        )
