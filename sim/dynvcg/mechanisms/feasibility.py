"""A check that only the driver can make, as it needs the true kernel."""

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
    delta, safe = mechanism.floor.delta(mechanism.constants, 0), model.alpha / actions
    if delta <= safe:
        return
    anything = np.zeros((1, states, actions))
    met = Planner(1, states).solve(model.kernel, model.kernel, anything, delta).delta
    if met < delta:
        raise InputError(
            f"mechanism.delta = {mechanism.delta:g} is infeasible: no policy gives every state and "
            f"allocation of this market that share of the rounds. {max(met, safe):.6g} is feasible"
        )
