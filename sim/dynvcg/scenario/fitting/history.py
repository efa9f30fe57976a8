"""Read a price history: one price, and perhaps one amount sold, for each date, oldest first."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.market import Floats
from dynvcg.scenario.fitting.dates import counts_steps, date_column, read_date, read_dates
from dynvcg.scenario.limits import MAX_VALUE
from dynvcg.scenario.sheets import Sheet, folded, is_blank, read_sheet

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Columns:
    """Which columns to read, and how they are written."""

    price: str
    supply: str | None = None
    date: str | None = None
    date_format: str | None = None
    decimal: str | None = None


@dataclass(frozen=True, eq=False)
class History:
    """The usable observations, and what became of the file's rows."""

    prices: Floats
    supply: Floats | None
    notes: list[str]


def read_history(path: Path, columns: Columns, where: Sequence[str], tab: str | None) -> History:
    """Filter the rows, skip those without a price, sort them, and merge those of one date."""
    if columns.decimal not in (None, ".", ","):
        raise InputError(f"--decimal is . or , and not {columns.decimal!r}")
    measured = [name for name in (columns.price, columns.supply) if name]
    sheet = read_sheet(path, [*measured, *filter(None, [columns.date])], tab)
    if not sheet.rows:
        raise InputError(f"{path} has no rows below its header")
    date = columns.date or date_column(sheet, measured)
    notes = [f"{len(sheet.rows):,} rows in {path.name}"]

    def keep(wanted: Sequence[object], why: str) -> None:
        nonlocal sheet
        if dropped := len(wanted) - sum(map(bool, wanted)):
            notes.append(f"{dropped:,} left out: {why}")
        sheet = sheet.keeping(wanted)
        if not sheet.rows:
            raise InputError(f"{path}: no rows are left ({'; '.join(notes)})")

    for name in measured:
        keep([not is_blank(cell) for cell in sheet.cells(name)], f"no value of {name!r}")
    keep(
        _between_captions(sheet.cells(columns.price if date is None else date)),
        "captions or totals",
    )
    for condition in where:
        keep(_matches(sheet, condition, date, columns), f"not {condition}")
    if date is not None:
        firsts = {tuple(cells): line for line, cells in reversed(sheet.rows)}
        keep([firsts[tuple(cells)] == line for line, cells in sheet.rows], "copies of other rows")
    prices, *supply = (_numbers(sheet, name, columns) for name in measured)
    if date is None:
        notes.append("no date column, so the rows are taken to run from oldest to newest")
        return History(prices, supply[0] if supply else None, notes)

    times = np.array(read_dates(sheet, date, columns.date_format), "datetime64[us]")
    dates, group, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if merged := len(times) - len(dates):
        how = "prices averaged" + ", amounts added" * bool(supply)
        notes.append(f"{merged:,} merged with another row of the same date ({how})")
    start, end = dates[[0, -1]].astype("datetime64[D]")
    if counts_steps(cells := sheet.cells(date)):
        start, end = cells[times.argmin()], cells[times.argmax()]
    notes.append(f"{len(dates):,} prices used, from {start} to {end} by the column {date!r}")
    amounts = np.bincount(group, supply[0]).astype(float) if supply else None
    return History(np.bincount(group, prices) / sizes, amounts, notes)


def _numbers(sheet: Sheet, column: str, columns: Columns) -> Floats:
    numbers = sheet.numbers(column, columns.decimal, "give the decimal mark with --decimal")
    if (huge := np.abs(numbers) > MAX_VALUE / 10).any():
        raise sheet.error(int(huge.argmax()), column, "is too large")
    return numbers


def _between_captions(cells: list[str]) -> list[bool]:
    """False for the rows at either end, such as units and totals, whose cell has no digit."""
    proper = [i for i, cell in enumerate(cells) if re.search(r"\d", cell)] or [0, len(cells)]
    return [proper[0] <= i <= proper[-1] for i in range(len(cells))]


def _matches(sheet: Sheet, condition: str, date: str | None, columns: Columns) -> list[bool]:
    found = re.fullmatch(r"(.+?)(<=|>=|!=|==|=|<|>)(.*)", condition)
    if not found:
        raise InputError(f"--where {condition!r}: write it like Country=EU or Date>=2021-01-01")
    column, sign, wanted = (part.strip().strip("'\"") for part in found.groups())
    cells = sheet.cells(column)
    if sign not in _ORDERINGS:
        equal = [cell.casefold() == wanted.casefold() for cell in cells]
        if not any(equal):
            hint = did_you_mean(wanted, cells)
            raise InputError(f"--where {condition!r}: no row has {wanted!r} there: {hint}")
        return [same != (sign == "!=") for same in equal]
    is_date = date is not None and folded(date) == folded(column) and not counts_steps(cells)
    try:
        if is_date and not re.fullmatch(r"\d{4}-\d\d-\d\d", wanted):
            raise ValueError(wanted)
        bound = read_date(wanted, "ymd").date() if is_date else float(wanted)
    except ValueError:
        kind = "a date like 2021-01-31" if is_date else "a number"
        raise InputError(f"--where {condition!r}: {wanted!r} is not {kind}") from None
    values = (
        [moment.date() for moment in read_dates(sheet, column, columns.date_format)]
        if is_date
        else _numbers(sheet, column, columns).tolist()
    )
    return [_ORDERINGS[sign](value, bound) for value in values]
