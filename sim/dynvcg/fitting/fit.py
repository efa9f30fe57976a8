"""Turn a price history into a scenario, and say what was estimated and what was assumed."""

import math
import os
import textwrap
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.errors import InputError
from dynvcg.fitting.bidders import AssumedBidders
from dynvcg.fitting.history import Columns, read_history
from dynvcg.fitting.regimes import clusters, detrended, smoothed, transition_counts, without_spikes
from dynvcg.limits import MAX_BIDDERS, MAX_UNITS
from dynvcg.model.market import Floats, Ints
from dynvcg.scenario.dumping import write_new
from dynvcg.scenario.loading import load
from dynvcg.scenario.scenario import Scenario
from dynvcg.scenario.toml_text import section
from dynvcg.wording import counted, printable

MIN_PRICES_PER_STATE = 5
FEW_DEPARTURES = 10
MAX_WANTED_LOTS = 100_000  # by all bidders together; the file has a value for each
_REGIME_NAMES = {2: ("low", "high"), 3: ("low", "middle", "high")}


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted scenario. `account` says what was read, estimated and assumed."""

    scenario: Scenario
    text: str  # the scenario file, which starts with the account as a comment
    states: tuple[str, ...]
    prices: Floats  # [S]: each regime's mean price
    kernel: Floats  # [S, S], or with a supply column [supply level, S, S]
    counts: Floats  # how often each transition was observed, in the shape of `kernel`
    account: str

    def __repr__(self) -> str:
        return self.account

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the scenario to a file that doesn't exist yet."""
        return write_new(Path(path), self.text)


def fit(
    path: str | os.PathLike[str] | pd.DataFrame,
    price: str,
    *,
    out: str | os.PathLike[str] | None = None,
    states: int = 3,
    bidders: int = 3,
    lots: int | None = None,
    demand: int | None = None,
    supply: str | None = None,
    detrend: bool = False,
    trend_window: int | None = None,
    where: str | Sequence[str] = (),
    pseudo_count: float = 1.0,
    rounds: int = 10_000_000,
    date: str | None = None,
    time: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Fit:
    """Fit a market to the `price` column of a CSV, xlsx or Parquet file, or of a DataFrame.

    The scenario is written to `out`, if that is given.
    The states are price regimes. A `supply` column makes their transitions depend on the amount
    sold. `where` keeps the rows that meet conditions such as "Country=EU" or "Date>=2021-01-01".
    `lots` are on offer in each round, and each bidder would take up to `demand` of them.
    """
    if not isinstance(path, str | os.PathLike | pd.DataFrame):
        raise InputError(f"fit reads a file or a DataFrame, not a {type(path).__name__}")
    source = path if isinstance(path, pd.DataFrame) else Path(path).expanduser()
    _check_range("states", states, 2, 50)
    _check_range("bidders", bidders, 2, MAX_BIDDERS)
    demand = _demand(bidders, lots, demand)
    _check_range("pseudo-count", pseudo_count, 1e-6, 1e6)
    columns = Columns(price, supply, date, time, date_format, decimal)
    history = read_history(source, columns, [where] if isinstance(where, str) else where, sheet)
    prices, estimated = history.prices, []
    if len(prices) < (least := MIN_PRICES_PER_STATE * states):
        raise InputError(
            f"{history.source}: {states} regimes need at least {least} prices at different "
            f"times, and there are {len(prices)} ({'; '.join(history.notes)})"
        )
    if detrend or trend_window is not None:
        window = max(11, len(prices) // 20) if trend_window is None else trend_window
        _check_range("trend-window", window, 3, len(prices))
        prices = detrended(prices, window)
        estimated.append(f"a trend (the median of {window} prices), which is then removed")

    regimes = _clustered(prices, states, f"{history.source}: the column {price!r}")
    usual = without_spikes(prices)
    spikes = prices[abs(prices - usual) > np.ptp(usual)]
    prices = np.where(np.isin(prices, spikes), usual, prices)
    means = np.bincount(regimes, prices) / np.bincount(regimes)
    names = _REGIME_NAMES.get(len(means), tuple(f"regime-{s + 1}" for s in range(len(means))))
    estimated += _describe([f"regime {name}" for name in names], prices, regimes)
    levels: Ints = np.zeros(len(prices), int)
    if history.supply is not None:
        place = f"{history.source}: the column {supply!r}"
        levels = _clustered(history.supply, min(3, bidders) if lots is None else 2, place)
        labels = [f"supply level {level}" for level in range(levels.max() + 1)]
        estimated += _describe(labels, history.supply, levels)
    counts = transition_counts(regimes, levels)
    kernel = smoothed(counts, pseudo_count)
    estimated.append(
        f"the transitions, from {len(prices) - 1:,} steps, with {pseudo_count:g} added to each "
        f"count. The least likely has probability {kernel.min():.2g}"
    )
    assumed = AssumedBidders(bidders, int(lots or max(1, len(kernel) - 1)), demand)
    transitions, effect = _transitions(kernel, assumed.lots)
    parts = {
        "Read": history.notes,
        "Estimated": estimated,
        "Assumed": _assumptions(means, assumed, effect),
        "Warnings": _cautions(names, counts, states, spikes),
    }
    account = "\n".join(_paragraph(title, lines) for title, lines in parts.items() if lines)
    market = {"states": list(names), "items": {"lot": assumed.lots}, "transitions": transitions}
    values = assumed.marginal_values(means)
    text = textwrap.indent(account, "# ") + "\n" + _toml(market, values, rounds)
    scenario = load(tomllib.loads(text), {"name": Path(out or history.source).stem})
    if history.supply is None:
        kernel, counts = kernel[0], counts[0]
    result = Fit(scenario, text, names, means, kernel, counts, account)
    if out is not None:
        result.save(out)
    return result


def _check_range(option: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"--{option} must be between {least:g} and {most:g}, not {value:g}")


def _demand(bidders: int, lots: int | None, demand: int | None) -> int:
    """The lots that each bidder would take. Together, they must want more than there are."""
    if lots is None:
        if demand is not None:
            raise InputError("--demand needs --lots, the number of lots on offer in each round")
        return 1
    _check_range("lots", lots, 1, MAX_UNITS)
    if demand is None:
        return math.ceil(2 * lots / bidders)
    _check_range("demand", demand, lots // bidders + 1, min(lots, MAX_WANTED_LOTS // bidders))
    return demand


def _clustered(values: Floats, count: int, place: str) -> Ints:
    groups = clusters(values, count)
    if groups.max() == 0:
        raise InputError(f"{place} hardly ever changes, so there is nothing to fit")
    return groups


def _describe(labels: Sequence[str], values: Floats, groups: Ints) -> list[str]:
    parts = (values[groups == group] for group in range(len(labels)))
    return [
        f"{label}: {len(part):,} steps, from {_short(part.min())} to {_short(part.max())}, "
        f"mean {_short(part.mean())}"
        for label, part in zip(labels, parts, strict=True)
    ]


def _transitions(kernel: Floats, lots: int) -> tuple[Any, str]:
    """`market.transitions` from a matrix for each supply level, and what that assumes."""
    matrices = list(_rounded(kernel))
    if len(matrices) == 1:
        advice = "Name a --supply column to estimate how they do"
        return matrices[0], f"sales don't change the next regime. {advice}"
    caution = "The history shows only that they happened together"
    if len(matrices) == lots + 1:
        meaning = "supply level k stands for k lots sold, and causes the transitions after it"
        return {"by_units_sold": matrices}, f"{meaning}. {caution}"
    meaning = (
        "supply level 0 stands for no lot sold and level 1 for all, with a weighted average in "
        "between. Supply causes the transitions after it"
    )
    return {"unsold": matrices[0], "sold": matrices[1]}, f"{meaning}. {caution}"


def _assumptions(means: Floats, bidders: AssumedBidders, effect_of_sales: str) -> list[str]:
    lines = [
        "a round is one step from a price to the next, however much time lies between them",
        bidders.description(),
        effect_of_sales,
    ]
    return lines + ["bidders' values are negative where prices are"] * bool(means.min() < 0)


def _cautions(names: Sequence[str], counts: Floats, asked: int, spikes: Floats) -> list[str]:
    lines = [f"the prices allow only {len(names)} regimes, not {asked}"] * (len(names) < asked)
    if len(spikes):
        lines.append(
            "these extreme prices were replaced by the nearest usual price: "
            + ", ".join(map(_short, spikes[:5]))
            + ", ..." * (len(spikes) > 5)
        )
    pooled = counts.sum(axis=0)
    for name, departures in zip(names, pooled.sum(axis=1) - pooled.diagonal(), strict=True):
        if departures < FEW_DEPARTURES:
            lines.append(
                f"the prices left regime {name} only {counted(int(departures), 'time')}, so its "
                "transitions are uncertain. Try fewer --states, or --detrend if prices drift"
            )
    if len(counts) > 1 and (thin := int((counts.sum(axis=2) < FEW_DEPARTURES).sum())):
        lines.append(
            f"pairs of regime and supply level seen under {FEW_DEPARTURES} times: {thin}. "
            "Their transitions are estimated partly from the other levels"
        )
    return lines


def _paragraph(title: str, lines: Sequence[str]) -> str:
    bullets = (
        textwrap.fill(printable(line), 96, initial_indent="- ", subsequent_indent="  ")
        for line in lines
    )
    return "\n".join([f"{title}:", *bullets])


def _short(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def _rounded(values: Floats) -> Floats:
    """The values, rounded to six significant digits."""
    return np.reshape([float(f"{value:.6g}") for value in values.flat], values.shape)


def _toml(market: dict[str, Any], values: Floats, rounds: int) -> str:
    """`values` is [n, demand, S], with each bidder's value of each further lot."""
    totals = values.cumsum(axis=1)
    value_range = _rounded(np.array([min(0, totals.min()), max(0, totals.max())]) * 1.25)
    count = np.asarray(rounds).item()  # a NumPy integer is not a TOML value
    top = {"rounds": count, "seed": 1, "value_range": value_range.tolist(), "noise": "uniform"}
    why = "ihmdp-vcg's episodes would be too long for such rare transitions"
    sections = [section("", top), section("[market]", market)]
    sections.append(section(f"[mechanism] # {why}", {"name": "fast-vcg"}))
    for i, rows in enumerate(_rounded(values).tolist(), 1):
        one_lot = {"demand": 1, "values": {"lot": rows[0]}}
        wanted = one_lot if len(rows) == 1 else {"marginal_values": {"lot": rows}}
        sections.append(section("[[bidders]]", {"name": f"bidder-{i}", **wanted}))
    return "\n".join(sections)
