"""Any bundles: a mixed-integer program, which HiGHS solves with no gap.

There is a 0/1 variable for each bidder's bundle and, if it matters, for each number of units sold.
"""

from typing import Any

import highspy
import numpy as np
from scipy import sparse

from dynvcg.errors import InputError
from dynvcg.model.items import Items
from dynvcg.model.market import Floats, Ints

SECONDS = 60.0  # for one allocation
_LARGEST_COST = 1e6  # HiGHS's tolerances are absolute, so larger costs give more exact answers
_UNIT_COST = 1e-6  # breaks ties towards selling less


class Milp:
    def __init__(self, items: Items) -> None:
        self.items = items

    def best(self, values: Floats, by_total: Floats) -> Ints:
        """As `Oracle.best`."""
        return np.array([self._solve(*table) for table in zip(values, by_total, strict=True)])

    def _solve(self, values: Floats, by_total: Floats) -> Ints:
        items, bidders = self.items, len(values)
        seats, bundles = np.nonzero(items.wanted)
        sizes = items.sizes[seats, bundles]
        costs = values[seats, bundles] - values[seats, 0]
        matrix = sparse.vstack(
            [
                sparse.eye_array(bidders, format="csc")[:, seats],
                sparse.csc_array(items.bundles.T)[:, items.wanted[seats, bundles]],
            ]
        )
        upper: Floats = np.append(np.ones(bidders), items.supply).astype(float)
        lower = np.zeros(len(upper))
        if np.ptp(by_total):  # exactly one total is chosen, and the bundles add up to it
            totals = np.arange(len(by_total))[None]
            blocks: Any = [[matrix, None], [sizes[None], -totals], [None, np.ones_like(totals)]]
            matrix = sparse.block_array(blocks)
            lower, upper = np.append(lower, [0, 1]), np.append(upper, [0, 1])
            costs = np.append(costs, by_total - by_total[0])
        costs *= _LARGEST_COST / (np.abs(costs).max() or 1.0)
        costs[: len(seats)] -= _UNIT_COST * sizes
        taken = _maximise(costs, sparse.csc_array(matrix), lower, upper)[: len(seats)] > 0.5
        allocation = np.zeros(bidders, np.int64)
        allocation[seats[taken]] = bundles[taken]
        return allocation


def _maximise(costs: Floats, matrix: sparse.csc_array, lower: Floats, upper: Floats) -> Floats:
    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.sense_ = highspy.ObjSense.kMaximize
    lp.col_cost_ = costs
    lp.col_lower_, lp.col_upper_ = np.zeros(len(costs)), np.ones(len(costs))
    lp.row_lower_, lp.row_upper_ = lower, upper
    lp.integrality_ = [highspy.HighsVarType.kInteger] * len(costs)
    lp.a_matrix_.start_ = matrix.indptr
    lp.a_matrix_.index_ = matrix.indices
    lp.a_matrix_.value_ = matrix.data
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0.0)
    highs.setOptionValue("mip_abs_gap", 0.0)
    highs.setOptionValue("time_limit", SECONDS)
    highs.passModel(lp)
    highs.run()
    if (status := highs.getModelStatus()) != highspy.HighsModelStatus.kOptimal:
        raise InputError(
            f"the bidders' bundles are too hard to allocate exactly: HiGHS had {SECONDS:g} s for "
            f"one allocation, and ended with {highs.modelStatusToString(status)!r}. VCG's prices "
            "need the exact answer, so use fewer bidders, bundles or items"
        )
    return np.array(highs.getSolution().col_value)
