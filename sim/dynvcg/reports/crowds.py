"""Shorten a table that has a row for each bidder of a crowd."""

from collections.abc import Iterable, Sequence
from typing import Any

MOST_ROWS = 30  # a table with more is shortened
KEPT_ROWS = 15


def largest_and_rest(rows: Sequence[Sequence[Any]], *ranks: Iterable[float]) -> list[Sequence[Any]]:
    """All rows if they are few. Otherwise those that rank highest, and the total of the others.

    A row begins with a bidder's name. Each of `ranks` breaks the ties of the one before it.
    """
    if len(rows) <= MOST_ROWS:
        return list(rows)
    keys = list(zip(*ranks, strict=True))
    order = sorted(range(len(rows)), key=keys.__getitem__, reverse=True)
    names, *columns = zip(*(rows[index] for index in order[KEPT_ROWS:]), strict=True)
    totals = ["" if isinstance(column[0], str) else sum(column) for column in columns]
    return [*(rows[index] for index in order[:KEPT_ROWS]), [f"({len(names):,} others)", *totals]]
