"""Results on the terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dynvcg.wording import cell_text, decimals, printable

if TYPE_CHECKING:
    import pandas as pd

    from dynvcg.mechanisms.offline import Solution
    from dynvcg.results.result import Result

MAX_ROWS = 40


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. All its floats get the same number of decimal places."""
    rows = list(rows)
    places = decimals(cell for row in rows for cell in row if isinstance(cell, float))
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


def show_frame(frame: pd.DataFrame) -> None:
    """Missing values are left blank."""
    from dynvcg.reports.page import rows_of

    show_table(list(frame.columns), rows_of(frame))


def show_text(text: str) -> None:
    Console().print(_plain(text))


def show_solution(solution: Solution) -> None:
    auction = solution.auction
    totals = ("welfare", solution.welfare), ("revenue", solution.revenue)
    show_table(
        ["offline VCG", "average per round"],
        [*totals, ("seller's utility", solution.seller_utility)],
    )
    show_table(
        ["bidder", "price", "utility"],
        zip(auction.bidders, solution.prices, solution.utilities, strict=True),
    )
    chosen = [auction.actions[action] for action in solution.policy.argmax(axis=1)]
    show_table(
        ["state", "allocation", "share of rounds"],
        zip(auction.states, chosen, solution.occupancy.sum(axis=1), strict=True),
    )
    if solution.utilities.min(initial=0) < -1e-9 * max(abs(solution.welfare), 1):
        show_text(
            "A truthful bidder loses money here. VCG prevents that only if no value is negative."
        )


def show_result(result: Result, as_json: bool) -> None:
    from dynvcg.results import result as results

    if as_json:
        print(results.as_json(result.summary), end="")
        return
    if result.kind == "run":
        _show_run(result)
        for finding in result.findings:
            show_text(finding + "\n")
    else:
        from dynvcg.cli.study_display import heading, main_table

        for paragraph in (heading(result), *result.findings):
            show_text(paragraph + "\n")
        show_frame(main_table(result))
    print(f"Results are in {result.folder}")


def _show_run(result: Result) -> None:
    from dynvcg.reports.run import summary_tables

    summary, timings = result.summary, result.timings
    show_text(
        f"{summary['scenario']} under {summary['mechanism']}: {summary['rounds']:,} rounds in "
        f"{summary['episodes']:,} episodes, played in {timings['playing']:.1f} s after "
        f"{timings['start_up']:.1f} s of start-up\n"
    )
    for table in summary_tables(summary):
        show_frame(table.frame)


def _plain(text: str) -> Text:
    """No markup, and no escape codes from a user's names."""
    return Text("\n".join(map(printable, text.split("\n"))))
