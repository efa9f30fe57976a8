"""Measure deviations on fresh seeds, and add replicates until the verdict is clear.

The replicates double at each *look*. The 5% chance of error is divided equally among all the looks
that may be taken, so an interval is valid at whichever look the audit stops. Like any Student's t
interval, it assumes that a mean over independent replicates is close to normal.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dynvcg.model.market import Bools, Floats
from dynvcg.study.common.statistics import LEVEL, Estimate, estimate

LEAST = 10  # replicates before a row may count as within its limit
LEAST_IF_ZERO = 40  # the same, if over half of them gave exactly 0: a rare gain may be unseen
Verdict = Literal["holds", "broken", "unclear"]


def looks(first: int, most: int) -> list[int]:
    """The number of replicates at each look."""
    doublings = math.ceil(math.log2(max(most / first, 1)))
    return [min(first << look, max(most, first)) for look in range(doublings + 1)]


@dataclass
class Measured:
    """Figures that must not be above a limit. Each row may have its own number of replicates."""

    rows: list[Floats]  # NaN where a match failed
    limit: float
    looks: int  # how many may be taken

    def intervals(self, tests: int = 1) -> Estimate:
        found = np.array([estimate(row, LEVEL / self.looks / tests) for row in self.rows])
        found[abs(found) < 1e-9 * abs(self.limit)] = 0  # errors of rounding
        return Estimate(*found.reshape(-1, 3).T)

    def above(self) -> Bools:
        """The rows that are above the limit, after Bonferroni's correction for their number."""
        return self.intervals(len(self.rows)).low > self.limit

    def within(self) -> Bools:
        enough = [
            len(row) >= (LEAST_IF_ZERO if 2 * np.sum(row == 0) > len(row) else LEAST)
            and not np.isnan(row).any()
            for row in self.rows
        ]
        return np.asarray((self.intervals().high <= self.limit) & np.array(enough, bool))

    def verdict(self) -> Verdict:
        return "broken" if self.above().any() else "holds" if self.within().all() else "unclear"

    def deciding(self) -> int:
        """The row with the largest mean, of those that decide the verdict."""
        rows = {"broken": self.above(), "unclear": ~self.within(), "holds": self.within()}
        deciding = np.flatnonzero(rows[self.verdict()])
        return int(deciding[np.nan_to_num(self.intervals().mean[deciding], nan=-np.inf).argmax()])


def measure_until_clear(
    play: Callable[[Sequence[int], int], list[Floats]],
    rows: int,
    limit: float,
    sizes: Sequence[int],
    budget: int,
) -> Measured:
    """Measure rows on more and more replicates, until the verdict is clear.

    `play` gives some rows' figures on a number of replicates, and `sizes` has that number for each
    look. After the first, at most `budget` figures are added, to the rows with the highest means.
    """
    found = Measured(play(range(rows), sizes[0]), limit, len(sizes))
    for size in sizes[1:]:
        if found.verdict() != "unclear":
            break
        within, chosen = found.within(), []
        for row in np.argsort(-found.intervals().mean, kind="stable").tolist():
            figures = found.rows[row]
            if not (within[row] or np.isnan(figures).any()) and size - len(figures) <= budget:
                chosen.append(row)
                budget -= size - len(figures)
        for row, figures in zip(chosen, play(chosen, size), strict=True):
            found.rows[row] = figures
    return found
