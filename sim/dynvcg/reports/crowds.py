"""Shorten a table that has a row for each bidder of a crowd."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MOST_ROWS = 30  # a table with more is shortened
KEPT_ROWS = 15


def largest_and_rest(rows: Sequence[Sequence[Any]], *ranks: ArrayLike) -> list[Sequence[Any]]:
    """All rows if they are few. Otherwise those that rank highest, and the total of the others.

    A row begins with a bidder's name. Each of `ranks` breaks the ties of the one before it.
    """
    if len(rows) <= MOST_ROWS:
        return list(rows)
    order = np.lexsort(-np.array(ranks[::-1], float))
    names, *columns = zip(*(rows[index] for index in order[KEPT_ROWS:]), strict=True)
    totals = ["" if isinstance(column[0], str) else sum(column) for column in columns]
    return [*(rows[index] for index in order[:KEPT_ROWS]), [f"({len(names):,} others)", *totals]]
