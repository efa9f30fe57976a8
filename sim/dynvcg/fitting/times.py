"""Find the columns of dates and times, and read when each row was observed."""

import re
from functools import reduce

import pandas as pd

from dynvcg.fitting.dates import counts_steps, is_date, is_sorted, read_clocks, read_dates
from dynvcg.sheets.sheet import Cells, Sheet, name_key

_DATE_WORD = r"(?i)(\b|_)(date(time)?|datum|fecha|timestamp)(\b|_)"
# These match a column's whole name, in the form that `name_key` gives.
_DATE_PARTS = ("year|jahr|año|ano|anno", "month|monat|mes|mese", "day|tag|día|dia|giorno")
_STEP = "day|time|period|week|month|year|step|round|t"
_HOUR = (
    r"(delivery|settlement|trading|opr)?(hours?|hr|he|h?ora|stunde|heure|periodo?|sp|time)"
    r"(end(ing)?|beginning|id|ofday)?(\(.*\))?"
)
_WITHIN_HOUR = "(delivery|trading|opr)?(interval|minutes?|quarter(hour)?)"
_REPEAT_FLAG = "dstflag|repeatedhour(flag)?|timezone"
# What exchanges write on the second of the two hours, when the clocks go back.
_REPEAT_MARKS = ["b", "x", "*", "y", "true", "cet", "mez", "eet", "wet", "est", "cst", "mst", "pst"]
_DAY, _HOUR_LENGTH = pd.Timedelta(days=1), pd.Timedelta(hours=1)


def date_columns(sheet: Sheet, measured: list[str]) -> list[str]:
    """A column of dates; or else year, month and day; or else a column of step numbers."""
    middle = sheet.rows.iloc[len(sheet.rows) // 2]
    middle = middle[[name_key(name) not in map(name_key, measured) for name in middle.index]]
    named = [name for name in middle.index if re.search(_DATE_WORD, name)]
    named.sort(key=lambda name: name_key(name) != "date")
    dated = list(middle.index[is_date(middle.reset_index(drop=True))])
    if found := named + dated:
        # A second column is better if it splits the dates of the first, as hours split days.
        least = 2 * sheet.cells(found[0]).nunique()
        finer = [name for name in dated if sheet.cells(name).nunique() >= least]
        return (finer or found)[:1]
    numbered = list(middle.index[middle.str.isdecimal()])
    year, month, day = (_called(part, numbered)[:1] for part in _DATE_PARTS)
    steps = _called(_STEP, numbered)
    return year + month + day if year and month else steps if len(steps) == 1 else []


def read_times(
    sheet: Sheet, dates: list[str], time: str | None, date_format: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """Each row's `day`, `clock` and `repeat` flag, and the columns that they were read from."""
    column, used = "-".join(dates), list(dates)
    first = sheet.cells(dates[0])
    joined = reduce(lambda left, right: left + "-" + right, map(sheet.cells, dates))
    day, clocks = read_dates(sheet.with_rows(joined.to_frame(column)), column, date_format)
    times = read_clocks(clocks.where(clocks != "", "0"))
    sheet.refuse(times.clock.isna(), dates[0], "has a time of day that can't be read")
    moment = day + times.clock
    times = times.assign(day=moment.dt.normalize(), clock=moment - moment.dt.normalize())
    if counts_steps(first):
        times = times.assign(day=day, clock=pd.Timedelta(0))
    names = [name for name in sheet.header if name_key(name) not in map(name_key, dates)]
    if time is None and moment.nunique() == times.day.nunique() < len(times):
        time = _time_column(sheet, names, times)
    if time is not None:
        times[["clock", "mark"]] = read_clocks(sheet.cells(time))
        sheet.refuse(times.clock.isna(), time, "is not a time of day, an hour or a period")
        used.append(time)
    for name in _called(_WITHIN_HOUR, names)[:1]:
        cells = sheet.cells(name)
        if name not in used and counts_steps(cells) and times.duplicated(["day", "clock"]).any():
            times["clock"] += pd.to_timedelta(cells.astype(int), unit="m")
            used.append(name)
    for name in _called(_REPEAT_FLAG, names)[:1]:
        times["mark"] = sheet.cells(name).str.lower()
    midnight_last = times.clock.mask(times.clock == pd.Timedelta(0), _DAY)
    if not is_sorted(times.day + times.clock) and is_sorted(times.day + midnight_last):
        times["clock"] = midnight_last  # the day's last hour is written as ending at 00:00
    return _with_repeated_hours(times.reset_index(drop=True)), used


def _called(pattern: str, names: list[str]) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, name_key(name))]


def _time_column(sheet: Sheet, names: list[str], times: pd.DataFrame) -> str | None:
    """Of the columns that hold times of day, the one with the most distinct times within a day."""
    middle: Cells = sheet.rows.iloc[len(times) // 2].loc[lambda row: row.index.isin(names)]
    middle = middle[read_clocks(middle).clock.notna().to_numpy()]
    found = _called(_HOUR, list(middle.index)) + list(middle.index[middle.str.contains(":| - ")])
    return max(found, key=lambda n: sheet.cells(n).groupby(times.day).nunique().sum(), default=None)


def _with_repeated_hours(times: pd.DataFrame) -> pd.DataFrame:
    """Move the second of the two hours to after the first, on days when the clocks go back.

    A mark says which is the second. Where there is none, the order of the day's rows does.
    """
    times["repeat"] = False
    early_sunday = (times.day.dt.day_of_week == 6) & (times.clock <= 5 * _HOUR_LENGTH)
    season = times.day.dt.month.isin([3, 4, 9, 10, 11])
    doubled = times.duplicated(["day", "clock"], keep=False)
    for day in times.day[early_sunday & season & doubled].unique():
        rows = times[times.day == day]
        counts = rows.clock.value_counts()
        twice = rows[rows.clock.map(counts) > counts.min()]
        if twice.empty or twice.clock.max() - twice.clock.min() >= _HOUR_LENGTH:
            continue
        second = twice.mark.isin(_REPEAT_MARKS)
        if second.nunique() == 1:
            once = rows.clock.drop(twice.index)
            if counts.max() > 2 or len(once) < 2 or not is_sorted(once):
                continue
            second = twice.clock.duplicated("first" if once.is_monotonic_increasing else "last")
        later = twice.clock[second]
        ranks = pd.to_timedelta(later.rank(method="dense"), unit="ms")
        times.loc[later.index, "clock"] = twice.clock.max() + ranks
        times.loc[later.index, "repeat"] = True
    return times
