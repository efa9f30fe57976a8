"""Solve the LP that `certified` describes with the general solver HiGHS, which is slower.

The variables are ρ(s, a) ≥ δ and y(s, a, s') = q − low·ρ ≥ 0, the flow above its lower bound.
"""

import highspy
import numpy as np
from scipy import sparse

from dynvcg.errors import DynvcgError
from dynvcg.model.market import Floats

_STATUS = highspy.HighsModelStatus


class OccupancyLP:
    """One polytope, for any number of objectives. Each solve starts from the last basis."""

    def __init__(self, low: Floats, high: Floats, delta: float) -> None:
        states, actions = low.shape[:2]
        pairs = states * actions
        base, width = low.reshape(pairs, states), (high - low).ravel()
        free = np.flatnonzero(width > 0)  # the other flows are fixed at low·ρ
        of_pair = sparse.eye_array(pairs, format="csr")[free // states]
        into_state = sparse.eye_array(states, format="csr")[free % states]
        leaving = np.repeat(np.eye(states), actions, axis=1)
        remaining = np.clip(1 - base.sum(axis=1), 0, width.reshape(pairs, states).sum(axis=1))
        matrix = sparse.block_array(
            [
                [np.ones((1, pairs)), None],  # Σρ = 1
                [(base.T - leaving)[1:], into_state.T[1:]],  # flow; state 0's is implied
                [sparse.diags_array(-remaining), of_pair.T],  # q sums to ρ
                [-of_pair * width[free, None], sparse.eye_array(len(free))],  # q ≤ high·ρ
            ],
            format="csc",
        )
        lp = highspy.HighsLp()
        lp.num_row_, lp.num_col_ = matrix.shape
        lp.sense_ = highspy.ObjSense.kMaximize
        lp.col_cost_ = np.zeros(lp.num_col_)
        lp.col_lower_ = np.repeat([delta, 0.0], [pairs, len(free)])
        lp.col_upper_ = np.full(lp.num_col_, np.inf)
        lp.row_lower_ = np.repeat([1.0, 0.0, -np.inf], [1, states - 1 + pairs, len(free)])
        lp.row_upper_ = np.repeat([1.0, 0.0], [1, lp.num_row_ - 1])
        lp.a_matrix_.start_ = matrix.indptr
        lp.a_matrix_.index_ = matrix.indices
        lp.a_matrix_.value_ = matrix.data
        self._delta = delta
        self._highs = highspy.Highs()
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("primal_feasibility_tolerance", 1e-9)
        self._highs.setOptionValue("dual_feasibility_tolerance", 1e-9)
        self._highs.passModel(lp)

    def maximise(self, rewards: Floats) -> Floats | None:
        """The best ρ [S, A], or None if the polytope is empty."""
        costs = rewards.ravel() / (np.abs(rewards).max() or 1.0)
        self._highs.changeColsCost(costs.size, np.arange(costs.size, dtype=np.int32), costs)
        self._highs.run()
        status = self._highs.getModelStatus()
        if status in (_STATUS.kInfeasible, _STATUS.kUnboundedOrInfeasible):
            return None
        if status != _STATUS.kOptimal:
            raise DynvcgError(f"HiGHS could not solve the occupancy LP: {status.name}")
        rho: Floats = np.array(self._highs.getSolution().col_value[: costs.size])
        return rho.clip(min=self._delta).reshape(rewards.shape)
