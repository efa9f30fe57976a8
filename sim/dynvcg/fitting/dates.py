"""Read a column of dates, or of times of day. A column with two possible meanings is refused."""

import re
from typing import Literal, TypeAlias

import pandas as pd

from dynvcg.errors import InputError
from dynvcg.sheets.sheet import Cells, Sheet

Dates: TypeAlias = "pd.Series[pd.Timestamp]"

_CLOCK = r"""(?x)^
    (?:(?P<days>\d)\ days?,?\ | [a-z]+[ _]?)?                 # a duration, or a word like "hour"
    (?P<hour>\d{1,4}) (?:\.0)? (?P<letter>[abx])?             # 3, 3b
    (?: :(?P<minute>[0-5]\d) (?: :(?P<second>\d\d(?:\.\d+)?))?
        (?:\ ?(?:utc|gmt)? (?P<sign>[+-]) (?P<zone_hour>[01]?\d) :?(?P<zone_minute>\d\d)?)??
    )?
    \ ?(?:(?P<half>[ap])\.?m\.?)?
    \ ?(?:q(?P<quarter>[1-4]) | \(?(?P<zone>[a-z]{1,4}|\*)\)?)?  # q1, (cet)
    (?:(?:\ [-–]\ |/\d{4}-)\d.* | [-–]\d\d?(?::\d\d)?)?$      # the end of an interval
"""
_TIME_AFTER_DATE = r"[ t,]+(?:- )?(\d\d?[ab]?:\d\d.*|\d\d - \d\d|\d\d? ?[ap]m)"
_TIMES_WITHOUT_COLON = (  # their groups are the date, the hour and the minute
    r"^(20\d{6})t?(\d\d)(\d\d)(?:00)?z?$",
    r"^(\d+[-./]\d+[-./]\d+)[ t](\d\d)(?:\.(\d\d))?$",
)
_SPELLINGS = {  # applied in turn, so that few formats remain
    r" [-–](?: .*)?$|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*": "",  # an interval's end, a weekday
    r"(\d)(?:st|nd|rd|th)\b": r"\1",
    r"([a-z]{3})[a-z]+": r"\1",  # the name of a month
    r"[-./, ]+": " ",
    **{rf"^(\d{{4}}) ?q{quarter}$": rf"\1 {3 * quarter - 2}" for quarter in (1, 2, 3, 4)},
}
_FORMATS = (
    *("%Y %m %d", "%Y", "%Y%m", "%Y%m%d", "%Y %m", "%Ym%m", "%m %Y", "%Y %b %d"),
    *("%d %b %Y", "%d %b %y", "%d%b%Y", "%b %d %Y", "%b %d %y", "%b %Y", "%b %y"),
)
_COUNTED_TIME: tuple[tuple[str, Literal["D", "s", "ms"], str], ...] = (
    (r"\d{5}(?:[.,]\d+)?", "D", "1899-12-30"),  # a spreadsheet's day number
    (r"\d{9}|[1-3]\d{9}", "s", "unix"),
    (r"[1-3]\d{12}", "ms", "unix"),
)
_ADVICE = "say how dates are written, as in --date-format %d/%m/%Y"


def counts_steps(cells: Cells) -> bool:
    """Whether a column holds 1, 2, 3..., and not years or a spreadsheet's day numbers."""
    return bool(cells.str.fullmatch(r"\d{1,9}").all() and cells.astype(int).min() < 1000)


def is_date(cells: Cells) -> "pd.Series[bool]":
    """Which cells hold a date. Of plain numbers, only those like 20231108 count."""
    is_number = cells.str.fullmatch(r"[-+]?[\d ,]*\.?[\d,]*") & ~cells.str.fullmatch(r"20\d{6}")
    return ~is_number & pd.concat(_day_readings(_split(cells)[0]), axis=1).notna().any(axis=1)


def read_dates(sheet: Sheet, column: str, date_format: str | None) -> tuple[Dates, Cells]:
    """Each row's date, and the text of the time of day that follows it in the cell.

    If day-first and month-first both fit every row, the one that leaves the file sorted is used.
    """
    cells = sheet.cells(column)
    days, clocks = _split(cells)
    if date_format:
        if re.search("%[HI]", date_format):
            days, clocks = cells, cells.str[:0]
        try:
            dates = pd.to_datetime(days, format=date_format, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise InputError(f"--date-format {date_format!r} can't be used: {error}") from None
        sheet.refuse(dates.isna(), column, f"does not match {date_format!r}")
        return dates.dt.tz_localize(None), clocks
    if counts_steps(cells):
        return pd.to_datetime(cells.astype(int), unit="s"), clocks
    best, *others = sorted(_day_readings(days), key=lambda dates: -dates.count())
    sheet.refuse(best.isna(), column, f"is not a date like the others: {_ADVICE}")
    others = [dates for dates in others if dates.notna().all() and not dates.equals(best)]
    in_order = [dates for dates in (best, *others) if is_sorted(dates)]
    if others and len(in_order) != 1:
        differs = best != others[0]
        one, other = best[differs].iloc[0], others[0][differs].iloc[0]
        sheet.refuse(differs, column, f"could be {one:%d %B %Y} or {other:%d %B %Y}: {_ADVICE}")
    return (in_order or [best])[0], clocks


def read_clocks(cells: Cells) -> pd.DataFrame:
    """`clock`: the time since midnight, or NaT. `mark`: the letter or zone that goes with it.

    The number of an hour or a period counts as that many hours, which keeps the order.
    """
    codes, distinct = _plain(cells).factorize()
    parts = pd.Series(distinct).str.extract(_CLOCK)
    number = parts.drop(columns=["letter", "sign", "half", "zone"]).astype(float).fillna(0)
    hour = number.hour.where(parts.half.isna(), number.hour % 12 + 12 * parts.half.isin(["p"]))
    hour += 24 * number.days
    offset = (60 * number.zone_hour + number.zone_minute) * (1 - 2 * parts.sign.isin(["-"]))
    seconds = 60 * (60 * hour + number.minute + number.quarter - offset) + number.second
    readable = parts.hour.notna() & (parts.minute.isna() | (hour <= 25))
    clock = pd.to_timedelta(seconds.where(readable), unit="s")
    mark = parts.letter.astype("string").fillna(parts.zone)
    clocks = pd.DataFrame({"clock": clock, "mark": mark})
    return clocks.take(codes).set_axis(cells.index)


def is_sorted(dates: Dates) -> bool:
    return dates.is_monotonic_increasing or dates.is_monotonic_decreasing


def _plain(cells: Cells) -> Cells:
    return cells.str.lower().str.replace("[\\s\xa0\u202f]+", " ", regex=True)


def _split(cells: Cells) -> tuple[Cells, Cells]:
    """The date in each cell, and the time after it."""
    text = _plain(cells)
    for pattern in _TIMES_WITHOUT_COLON:
        text = text.str.replace(pattern, r"\1 \2:\3", regex=True)
    text = text.str.replace(":$", ":00", regex=True)
    clocks = text.str.replace(f"^.*?(?:{_TIME_AFTER_DATE})?$", r"\1", regex=True)
    return text.str.replace(f"{_TIME_AFTER_DATE}$", "", regex=True), clocks


def _day_readings(cells: Cells) -> list[Dates]:
    """The dates when read day first, month first and year first. NaT where a cell does not fit."""
    codes, distinct = cells.factorize()
    written = text = pd.Series(distinct)
    for pattern, replacement in _SPELLINGS.items():
        text = text.str.replace(pattern, replacement, regex=True).str.strip()
    dates = pd.Series(pd.NaT, text.index, "datetime64[us]")
    for pattern, unit, origin in _COUNTED_TIME:
        counts = written[written.str.fullmatch(pattern)].str.replace(",", ".").astype(float)
        dates = dates.fillna(pd.to_datetime(counts, unit=unit, origin=origin).dt.round("ms"))
    year_last = text.str.fullmatch(r"\d\d? \d\d? \d\d(?:\d\d)?")
    dates = _filled(dates, text[~year_last], _FORMATS)
    readings = [
        _filled(dates, text[year_last], ("%d %m %Y", "%d %m %y")),
        _filled(dates, text[year_last & ~written.str.contains(r"\.")], ("%m %d %Y", "%m %d %y")),
        _filled(dates, text[year_last], ("%y %m %d",)),
    ]
    return [reading.take(codes).set_axis(cells.index) for reading in readings]


def _filled(dates: Dates, text: Cells, formats: tuple[str, ...]) -> Dates:
    """`dates`, with each missing one read from its text by the first format that fits."""
    for date_format in formats:
        text = text[dates[text.index].isna()]
        dates = dates.fillna(pd.to_datetime(text, format=date_format, errors="coerce"))
    return dates
