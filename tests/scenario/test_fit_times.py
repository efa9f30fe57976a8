"""One series of prices, written as exchanges write it, must give one market."""

import numpy as np
import pandas as pd
import pytest

from dynvcg import InputError, fit
from dynvcg.fitting.history import Columns, read_history

HOUR = pd.Timedelta(hours=1)


def series(zone, start, step="h"):
    """Three days with a clock change on the second, and a different price in every row."""
    days = pd.date_range(start, periods=4, tz=zone)
    times = pd.date_range(days[0], days[-1], freq=step, inclusive="left")
    return pd.Series(np.random.default_rng(0).permutation(len(times)) + 0.5, times, name="Price")


def period(t, minutes=60):
    return (t - t.normalize()) // pd.Timedelta(minutes=minutes) + 1


def flag(t):
    return "Y" if t.fold else "N"


def entsoe(t):
    ends = (t, t + pd.Timedelta(minutes=15))
    return " - ".join(f"{e:%d/%m/%Y %H:%M:%S}" + f" ({e:%Z})" * (e.hour == 2) for e in ends)


def epex_hour(t):
    return f"{t.hour + 1}" + "AB"[t.fold] * (t.hour == 2 and t.day == 29)


AUTUMN, SPRING = ("Europe/Berlin", "2023-10-28"), ("Europe/Berlin", "2023-03-25")
TEXAS = ("America/Chicago", "2023-11-04")
# The header, a row's time, and the series. These say which of the two hours is which.
MARKED = {
    "offsets": ("time", lambda t: t.isoformat(), AUTUMN),
    "entso-e": ("MTU (CET/CEST)", entsoe, (*AUTUMN, "15min")),
    "epex": ("Delivery day;Hour", lambda t: f"{t:%d/%m/%Y};{epex_hour(t)}", AUTUMN),
    "gme": ("Data;Ora", lambda t: f"{t:%Y%m%d};{period(t)}", AUTUMN),
    "omie": ("Año;Mes;Día;Hora", lambda t: f"{t:%Y;%m;%d};{period(t)}", AUTUMN),
    "elexon": (
        "Settlement Date;Settlement Period",
        lambda t: f"{t:%d/%m/%Y};{period(t, 30)}",
        ("Europe/London", "2023-10-28", "30min"),
    ),
    "ercot day-ahead": (
        "DeliveryDate;HourEnding;DSTFlag",
        lambda t: f"{t:%Y-%m-%d};{t.hour + 1:02}:00;{flag(t)}",
        TEXAS,
    ),
    "ercot real-time": (
        "Delivery Date;Delivery Hour;Delivery Interval;Repeated Hour Flag",
        lambda t: f"{t:%Y-%m-%d};{t.hour + 1};{t.minute // 15 + 1};{flag(t)}",
        (*TEXAS, "15min"),
    ),
    "nyiso": ("Time Stamp;Time Zone", lambda t: f"{t:%Y-%m-%d %H:%M;%Z}", TEXAS),
    "caiso": (
        "OPR_DT;INTERVALSTARTTIME_GMT",
        lambda t: f"{t:%Y-%m-%d};{t.tz_convert('UTC'):%Y-%m-%dT%H:%M:%S}-00:00",
        TEXAS,
    ),
    "aemo": (
        "SETTLEMENTDATE",
        lambda t: f"{t:%Y/%m/%d %H:%M:%S}",
        ("Australia/Brisbane", "2023-04-01", "5min"),
    ),
    "iso interval": ("When", lambda t: f"{t.isoformat()}/{(t + HOUR).isoformat()}", AUTUMN),
    "short interval": ("Date;Product", lambda t: f"{t:%Y-%m-%d;%H:%M}-{t + HOUR:%H:%M}", SPRING),
    "dash": ("Date", lambda t: f"{t:%d.%m.%Y - %H:%M}", SPRING),
    "dot": ("Date", lambda t: f"{t:%d.%m.%Y %H.%M}", SPRING),
    "hour only": ("Date", lambda t: f"{t:%Y-%m-%dT%H}", SPRING),
    "duration": ("Date;Time", lambda t: f"{t:%Y-%m-%d};{period(t) * HOUR}", SPRING),
    "compact": ("Date", lambda t: f"{t.tz_convert('UTC'):%Y%m%d%H%M}", AUTUMN),
    "spring": ("Date;Hour", lambda t: f"{t:%d-%b-%Y};{period(t)}", SPRING),
}
# In these, only the order of the rows says so.
UNMARKED = {
    "interval": ("MTU", lambda t: f"{t:%d.%m.%Y %H:%M} - {t + HOUR:%d.%m.%Y %H:%M}", AUTUMN),
    "smard": ("Datum;Anfang", lambda t: f"{t:%d.%m.%Y;%H:%M}", (*AUTUMN, "15min")),
    "smard english": (
        "Start date;End date",
        lambda t: f"{t:%b %d, %Y %I:%M %p};{t + HOUR:%b %d, %Y %I:%M %p}",
        AUTUMN,
    ),
    "nord pool": (";Hours", lambda t: f"{t:%d-%m-%Y;%H}\xa0-\xa0{t + HOUR:%H}", AUTUMN),
    "pjm": ("datetime_beginning_ept", lambda t: f"{t:%Y-%m-%d %I:%M:%S %p}", TEXAS),
    "24:00": ("Date", lambda t: f"{t:%Y-%m-%d} {t.hour + 1:02}:00", TEXAS),
    "ending 00:00": ("Date;Hour ending", lambda t: f"{t:%Y-%m-%d};{t + HOUR:%H:%M}", SPRING),
}


def read(path, lines, price="Price", where=(), time=None, date_format=None):
    path.write_text("\n".join(lines), encoding="utf-8")
    return read_history(path, Columns(price, None, None, time, date_format, None), where, None)


@pytest.mark.parametrize(
    ("export", "order"),
    [(name, order) for name in MARKED | UNMARKED for order in ("oldest first", "newest first")]
    + [(name, "by price") for name in MARKED],
)
def test_prices_come_back_in_order_of_time(tmp_path, export, order):
    header, spell, when = (MARKED | UNMARKED)[export]
    prices = series(*when)
    rows = {"oldest first": prices, "newest first": prices[::-1], "by price": prices.sort_values()}
    lines = [f"{header};Price", *(f"{spell(t)};{p}" for t, p in rows[order].items())]
    assert read(tmp_path / "p.csv", lines).prices.tolist() == prices.tolist()


def test_a_column_for_each_hour(tmp_path):
    prices = series(*AUTUMN)
    hours = ["1", "2", "3A", "3B", *map(str, range(4, 25))]
    lines = ["# Prices", "Delivery day," + ",".join(f"Hour {h}" for h in hours) + ",Baseload"]
    for day in ("30", "29", "28"):
        cells = list(map(str, prices[f"2023-10-{day}"]))
        cells[3:3] = [""] * (25 - len(cells))
        lines.append(f"{day}/10/2023,{','.join(cells)},7")
    assert read(tmp_path / "p.csv", lines, "Hour").prices.tolist() == prices.tolist()


def test_the_repeated_hour_is_kept_when_its_price_is_the_same(tmp_path):
    lines = ["Date,Price", *(f"{t:%Y-%m-%d %H:%M},{t.hour}" for t in series(*AUTUMN).index)]
    history = read(tmp_path / "p.csv", lines)
    assert history.prices[24:29].tolist() == [0, 1, 2, 2, 3]
    assert "the clocks go back on 1 day: both hours are kept" in history.notes


def test_rows_that_share_a_time_are_reported(tmp_path):
    prices = series(*AUTUMN)
    rows = [(zone, t, p + 2 * i) for i, zone in enumerate(["DE", "FR"]) for t, p in prices.items()]
    lines = ["Date,Hour,Zone,Price", *(f"{t:%Y-%m-%d},{t.hour},{z},{p}" for z, t, p in rows)]
    history = read(tmp_path / "p.csv", lines)
    assert history.prices[:24].tolist() == (prices[:24] + 1).tolist()
    assert "74 merged" in history.notes[1]
    assert "differ in 'Zone' and 'Price'" in history.notes[1]
    assert read(tmp_path / "p.csv", lines, where=["Zone=DE"]).prices.tolist() == prices.tolist()


def test_options_for_the_time(tmp_path):
    prices = series(*TEXAS)
    lines = ["Date,Slot,Price", *(f"{t:%m/%d/%Y},{period(t)},{p}" for t, p in prices.items())]
    with pytest.raises(InputError, match="could be 11 April 2023 or 04 November 2023"):
        read(tmp_path / "p.csv", lines)
    options = {"time": "slot", "date_format": "%m/%d/%Y"}
    assert read(tmp_path / "p.csv", lines, **options).prices.tolist() == prices.tolist()
    with pytest.raises(InputError, match="line 75, column 'slot': 'peak' is not a time of day"):
        read(tmp_path / "p.csv", [*lines, "11/06/2023,peak,3"], **options)


@pytest.mark.parametrize(
    "shape",
    [
        lambda frame: frame,
        lambda frame: frame.tz_localize(None),
        lambda frame: frame.reset_index(names="When"),
        lambda frame: frame.assign(Raw=b"\xff"),
        lambda frame: frame.assign(Zone="DE").set_index("Zone", append=True),
        lambda frame: frame.reindex([*frame.index, frame.index[-1] - HOUR]).astype("Float32"),
    ],
)
def test_dataframes_and_parquet_files(tmp_path, shape):
    prices = series(*AUTUMN)
    prices.to_csv(tmp_path / "p.csv", index=False)
    expected, frame = fit(tmp_path / "p.csv", "Price"), shape(prices[::-1].to_frame())
    frame.to_parquet(tmp_path / "p.parquet")
    for source in (frame, tmp_path / "p.parquet"):
        result = fit(source, "price")
        assert result.counts.tolist() == expected.counts.tolist()
        assert result.prices.tolist() == expected.prices.tolist()


def test_bad_dataframes_and_parquet_files(tmp_path):
    with pytest.raises(InputError, match="DataFrame, row 1, column 'Price': 'inf' is infinite"):
        fit(pd.DataFrame({"Price": [1, np.inf]}), "Price")
    (tmp_path / "p.parquet").write_text("Price\n1\n")
    with pytest.raises(InputError, match="can't be read as Parquet"):
        fit(tmp_path / "p.parquet", "Price")
