"""Print tables and text."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dynvcg.reports.crowds import KEPT_ROWS
from dynvcg.wording import cell_text, decimals, printable

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 40


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. All its floats get the same number of decimal places."""
    rows = list(rows)
    # The total of a crowd comes after these rows, and would leave too few places for them.
    places = decimals(cell for row in rows[:KEPT_ROWS] for cell in row if isinstance(cell, float))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for index, title in enumerate(header):
        numeric = any(isinstance(row[index], int | float) for row in rows)
        table.add_column(_plain(title), justify="right" if numeric else "left", overflow="fold")
    for row in rows[:MAX_ROWS]:
        table.add_row(*(_plain(cell_text(cell, places)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)  # wide, for a pipe
    if len(rows) > MAX_ROWS:
        print(f" ... and {len(rows) - MAX_ROWS:,} more rows")
    print()


def show_frame(frame: "pd.DataFrame") -> None:
    """Missing values are left blank."""
    from dynvcg.reports.page import rows_of

    show_table(list(frame.columns), rows_of(frame))


def show_text(text: str) -> None:
    Console().print(_plain(text))


def _plain(text: str) -> Text:
    """No markup, and no escape codes from a user's names."""
    return Text("\n".join(map(printable, text.split("\n"))))
