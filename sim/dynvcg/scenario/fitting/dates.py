"""Read a column of dates in one consistent spelling, and refuse it where that is ambiguous."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise

from dateutil import parser

from dynvcg.scenario.sheets import Sheet, folded

_DATE_NAME = re.compile(r"(?i)(\b|_)(date(time)?|datum|fecha|timestamp)(\b|_)")
_STEP_NAMES = ("day", "time", "period", "week", "month", "year", "step", "round", "t")
_NUMERIC = re.compile(r"(?:[^\W\d]+[.,]? )?(\d\d?)([./ -]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b(.*)")
_FIX = "say how dates are written, as in --date-format %d/%m/%Y"


def date_column(sheet: Sheet, others: list[str]) -> str | None:
    """The column that is called a date, or holds dates, or else numbers the steps."""
    taken = set(map(folded, others))
    free = [name for name in sheet.header if name and folded(name) not in taken]
    if named := sorted(filter(_DATE_NAME.search, free), key=lambda name: folded(name) != "date"):
        return named[0]
    for name, cell in zip(sheet.header, sheet.rows[len(sheet.rows) // 2][1], strict=False):
        if folded(name) not in taken and not re.fullmatch(r"[-+]?[\d ,]*\.?[\d,]*", cell):
            for order in ("dmy", "mdy"):
                with suppress(ValueError, OverflowError):
                    read_date(cell, order)
                    return name
    steps = [name for name in free if folded(name) in _STEP_NAMES]
    if len(steps) == 1 and any(map(str.isdecimal, sheet.cells(steps[0]))):
        return steps[0]
    return None


def counts_steps(cells: list[str]) -> bool:
    """Whether a column holds 1, 2, 3... and not years or a spreadsheet's day numbers."""
    return all(re.fullmatch(r"\d{1,9}", cell) for cell in cells) and min(map(int, cells)) < 1000


def read_dates(sheet: Sheet, column: str, pattern: str | None) -> list[datetime]:
    """One date a row. Of several readings that fit, the one that leaves the file sorted wins."""
    cells = sheet.cells(column)
    readers: list[Callable[[str], datetime]] = [partial(read_date, order="dmy")]
    if pattern:
        readers = [lambda cell: _naive(datetime.strptime(cell, pattern))]
    elif counts_steps(cells):
        readers = [lambda cell: datetime.min + timedelta(seconds=int(cell))]
    elif any(map(_NUMERIC.fullmatch, cells)):
        readers += [partial(read_date, order=order) for order in ("mdy", "ymd")]
    readings: list[list[datetime]] = []
    furthest = 0
    for reader in readers:
        dates: list[datetime] = []
        with suppress(ValueError, OverflowError, re.error):
            for cell in cells:
                dates.append(reader(cell))
        furthest = max(furthest, len(dates))
        if len(dates) == len(cells) and dates not in readings:
            readings.append(dates)
    if not readings:
        cause = f"does not match {pattern!r}" if pattern else f"is not a date like the rest: {_FIX}"
        raise sheet.error(furthest, column, cause)
    in_order = [dates for dates in readings if _is_sorted(dates)]
    if len(readings) > 1 and len(in_order) != 1:
        row, (one, other) = next(
            (i, pair)
            for i, pair in enumerate(zip(*readings[:2], strict=True))
            if len(set(pair)) > 1
        )
        raise sheet.error(row, column, f"could be {one:%d %B %Y} or {other:%d %B %Y}: {_FIX}")
    return (in_order or readings)[0]


def read_date(cell: str, order: str) -> datetime:
    """A date with its year. `order` applies to those like 01/02/03."""
    if found := _NUMERIC.fullmatch(cell):
        parts = dict(zip(order, found.group(1, 3, 4), strict=True))
        if found[2] == "." and order == "mdy":
            raise ValueError(cell)
        year = "%Y" if len(parts["y"]) == 4 else "%y"
        day = datetime.strptime("{y} {m} {d}".format_map(parts), f"{year} %m %d")
        cell = f"{day:%Y-%m-%d}{found[5]}"
    elif found := re.fullmatch(r"(\d{4})[ -]?Q([1-4])", cell):
        return datetime(int(found[1]), 3 * int(found[2]) - 2, 1)
    elif found := re.fullmatch(r"(\d{4})M?(\d\d)", cell):
        return datetime(int(found[1]), int(found[2]), 1)
    elif re.fullmatch(r"\d{5}([.,]\d+)?", cell):  # a spreadsheet's day number
        return datetime(1899, 12, 30) + timedelta(float(cell.replace(",", ".")))
    elif re.fullmatch(r"\d{9,10}|\d{13}", cell):  # Unix time, in seconds or milliseconds
        return datetime(1970, 1, 1) + timedelta(seconds=int(cell) / (1000 if cell[10:] else 1))
    elif re.fullmatch(r"[A-Za-z]{3}-\d\d", cell):
        return datetime.strptime(cell, "%b-%y")
    elif re.search(r"\s\d\d?([./-])\d\d?\1\d\d", cell):  # dateutil would guess row by row
        raise ValueError(cell)
    with suppress(ValueError):
        return _naive(datetime.fromisoformat(cell))
    with warnings.catch_warnings(action="ignore"):  # about time zones that it doesn't know
        date = parser.parse(cell, default=datetime(4, 1, 1), dayfirst=cell[2:3] in (" ", "-"))
    if date.year == 4:
        raise ValueError(f"{cell} has no year")
    return _naive(date)


def _naive(date: datetime) -> datetime:
    return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date


def _is_sorted(dates: list[datetime]) -> bool:
    return len({early < late for early, late in pairwise(dates) if early != late}) < 2
