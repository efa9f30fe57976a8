"""Read a price history: one price, and perhaps one amount sold, for each time, oldest first."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import ge, gt, le, lt
from pathlib import Path

import pandas as pd

from dynvcg.errors import InputError, did_you_mean
from dynvcg.fitting.dates import counts_steps, read_dates
from dynvcg.fitting.times import date_columns, read_times
from dynvcg.limits import MAX_VALUE
from dynvcg.model.market import Floats
from dynvcg.sheets.reading import HOUR_SUFFIX, read_sheet
from dynvcg.sheets.sheet import NO_VALUE, Flags, Numbers, Sheet, name_key
from dynvcg.wording import counted, listed

_ORDERINGS: dict[str, Callable[..., Flags]] = {"<": lt, "<=": le, ">": gt, ">=": ge}


@dataclass(frozen=True)
class Columns:
    """Which columns to read, and how they are written."""

    price: str
    supply: str | None
    date: str | None
    time: str | None
    date_format: str | None
    decimal: str | None


@dataclass(frozen=True, eq=False)
class History:
    """The observations in order of time, with notes on what was done with the rows."""

    source: str
    prices: Floats
    supply: Floats | None
    notes: list[str]


def read_history(
    source: Path | pd.DataFrame, columns: Columns, where: Sequence[str], tab: str | None
) -> History:
    """Filter the rows, skip those without a price, sort them, and merge those of one time."""
    if columns.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {columns.decimal!r}")
    measured = [name for name in (columns.price, columns.supply) if name]
    sheet = read_sheet(source, [*measured, *filter(None, [columns.date])], tab)
    notes = [f"{counted(len(sheet.rows), 'row')} in {Path(sheet.source).name}"]
    if hours := _hour_columns(sheet, columns.price):
        notes.append(f"each row has {len(hours)} prices, {hours[0]!r} to {hours[-1]!r}")
        rest = [name for name in sheet.header if name not in hours]
        rows = sheet.rows.melt(rest, hours, "time", columns.price, ignore_index=False)
        sheet = sheet.with_rows(rows.sort_index(kind="stable"))
    dates = [columns.date] if columns.date else date_columns(sheet, measured)

    def keep(wanted: Flags, why: str) -> None:
        nonlocal sheet
        if not wanted.all():
            notes.append(f"{(~wanted).sum():,} left out: {why}")
            sheet = sheet.with_rows(sheet.rows[wanted.to_numpy()])
        if sheet.rows.empty:
            raise InputError(f"{sheet.source}: no rows are left ({'; '.join(notes)})")

    for name in measured:
        keep(~sheet.cells(name).str.fullmatch(NO_VALUE), f"no value of {name!r}")
    digits = sheet.cells([*dates, columns.price][0]).str.contains(r"\d|(?i:^.?(?:inf|∞))")
    if digits.any():  # rows of units come before the first digit, and totals after the last
        keep((digits.cumsum() > 0) & (digits[::-1].cumsum()[::-1] > 0), "captions or totals")
    for condition in where:
        keep(_matches(sheet, condition, columns), f"not {condition}")
    numbers = (_numbers(sheet, name, columns).to_numpy() for name in measured)
    values = pd.DataFrame(dict(zip(("price", "supply"), numbers, strict=False)))
    if dates:
        values = _in_time_order(sheet, values, dates, columns, notes)
    elif columns.time:
        raise InputError(f"{sheet.source}: --time needs a column of dates too. Name it with --date")
    else:
        notes.append("no date column, so the rows are taken to run from oldest to newest")
    supply = values["supply"].to_numpy() if columns.supply else None
    return History(sheet.source, values["price"].to_numpy(), supply, notes)


def _hour_columns(sheet: Sheet, price: str) -> list[str]:
    """The columns "Hour 1", "Hour 2"..., if `price` is "Hour" and no column has that name."""
    numbered = (
        name for name in sheet.header if HOUR_SUFFIX.sub("", name_key(name)) == name_key(price)
    )
    return [] if sheet.has(price) else list(numbered)


def _in_time_order(
    sheet: Sheet, values: pd.DataFrame, dates: list[str], columns: Columns, notes: list[str]
) -> pd.DataFrame:
    """One row for each time, with its mean price and its total amount. Adds to `notes`."""
    times, used = read_times(sheet, dates, columns.time, columns.date_format)
    if repeats := times.day[times["repeat"]].nunique():
        notes.append(f"the clocks go back on {counted(repeats, 'day')}: both hours are kept")
    position = times.groupby(["day", "clock"]).ngroup()
    rows = sheet.rows.reset_index(drop=True)
    is_copy = pd.concat([rows, position], axis=1)[position.duplicated(keep=False)].duplicated()
    copies = is_copy.index[is_copy]
    if len(copies):
        notes.append(f"{len(copies):,} left out: copies of other rows")
    groups = values.drop(copies).groupby(position)
    result = groups.sum().assign(price=groups["price"].mean())
    if merged := len(rows) - len(copies) - len(result):
        differs = rows.groupby(position).nunique().max() > 1
        notes.append(
            f"{merged:,} merged with another row of the same time (prices averaged"
            f"{', amounts added' if columns.supply else ''}). Such rows differ in "
            f"{listed(list(map(repr, differs.index[differs])))}. To keep them apart, choose rows "
            "with --where, or other columns with --date and --time"
        )
    start, end = (day.date().isoformat() for day in (times.day.min(), times.day.max()))
    if counts_steps(steps := sheet.cells(dates[0])):
        start, end = steps.iloc[position.argmin()], steps.iloc[position.argmax()]
    order = listed([repr(name) for name in used], most=5)
    notes.append(
        f"{counted(len(result), 'price')} used, from {start} to {end}, in the order of {order}"
    )
    return result


def _numbers(sheet: Sheet, column: str, columns: Columns) -> Numbers:
    numbers = sheet.numbers(column, columns.decimal, "give the decimal mark with --decimal")
    sheet.refuse(numbers.abs() > MAX_VALUE / 10, column, "is infinite or too large")
    return numbers


def _matches(sheet: Sheet, condition: str, columns: Columns) -> Flags:
    """Which rows meet a condition of --where."""
    found = re.fullmatch(r"(.+?)(<=|>=|!=|==|=|<|>)(.*)", condition)
    if not found:
        raise InputError(f"--where {condition!r}: write it like Country=EU or Date>=2021-01-01")
    column, sign, wanted = (part.strip().strip("'\"") for part in found.groups())
    cells = sheet.cells(column)
    if sign not in _ORDERINGS:
        equal = cells.str.casefold() == wanted.casefold()
        if not equal.any():
            hint = did_you_mean(wanted, cells.unique())
            raise InputError(f"--where {condition!r}: no row has {wanted!r} there: {hint}")
        return ~equal if sign == "!=" else equal
    if pd.notna(day := pd.to_datetime(wanted, format="%Y-%m-%d", errors="coerce")):
        dates, _ = read_dates(sheet, column, columns.date_format)
        return _ORDERINGS[sign](dates.dt.normalize(), day)
    if pd.notna(number := pd.to_numeric(wanted, errors="coerce")):
        return _ORDERINGS[sign](_numbers(sheet, column, columns), number)
    raise InputError(f"--where {condition!r}: {wanted!r} is not a number or a date like 2021-01-31")
