"""Turn a price history into a scenario, and say what was estimated and what was assumed."""

import os
import textwrap
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dynvcg.errors import InputError
from dynvcg.model.market import Floats, Ints
from dynvcg.scenario.dumping import inline, write_new
from dynvcg.scenario.fitting.history import Columns, read_history
from dynvcg.scenario.fitting.regimes import (
    clusters,
    detrended,
    smoothed,
    transition_counts,
    without_spikes,
)
from dynvcg.scenario.loading import load
from dynvcg.scenario.scenario import Scenario
from dynvcg.wording import printable

MIN_PRICES_PER_STATE = 5
FEW_DEPARTURES = 10
_REGIME_NAMES = {2: ("low", "high"), 3: ("low", "middle", "high")}


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted scenario. Its text opens with the account, as a comment."""

    scenario: Scenario
    text: str
    states: tuple[str, ...]
    prices: Floats  # [S]: each regime's mean price
    kernel: Floats  # [S, S], or with a supply column [lots sold, S, S]
    counts: Floats  # the observed transitions behind it, in the same shape
    account: str

    def __repr__(self) -> str:
        return self.account

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the scenario to a file that doesn't exist yet."""
        return write_new(Path(path), self.text)


def fit(
    path: str | os.PathLike[str],
    price: str,
    *,
    out: str | os.PathLike[str] | None = None,
    states: int = 3,
    bidders: int = 3,
    supply: str | None = None,
    detrend: bool = False,
    trend_window: int | None = None,
    where: str | Sequence[str] = (),
    pseudo_count: float = 1.0,
    rounds: int = 10_000_000,
    date: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Fit:
    """Fit a market to the `price` column of a CSV or xlsx file, and write it to `out` if given.

    The states are price regimes. A `supply` column makes their transitions depend on the amount
    sold. `where` keeps the rows that meet conditions such as "Country=EU" or "Date>=2021-01-01".
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"fit reads a CSV or xlsx file, not a {type(path).__name__}")
    path = Path(path).expanduser()
    _within("states", states, 2, 50)
    _within("bidders", bidders, 2, 100)
    _within("pseudo-count", pseudo_count, 1e-6, 1e6)
    columns = Columns(price, supply, date, date_format, decimal)
    history = read_history(path, columns, [where] if isinstance(where, str) else where, sheet)
    prices, estimated = history.prices, []
    if len(prices) < MIN_PRICES_PER_STATE * states:
        raise InputError(
            f"{path}: {states} regimes need at least {MIN_PRICES_PER_STATE * states} prices on "
            f"different dates, and there are {len(prices)} ({'; '.join(history.notes)})"
        )
    if detrend or trend_window is not None:
        window = max(11, len(prices) // 20) if trend_window is None else trend_window
        _within("trend-window", window, 3, len(prices))
        prices = detrended(prices, window)
        estimated.append(f"a trend, the median of {window} dates; prices are at its latest level")

    regimes = _varied(prices, states, f"{path}: the column {price!r}")
    usual = without_spikes(prices)
    spikes = prices[abs(prices - usual) > np.ptp(usual)]
    prices = np.where(np.isin(prices, spikes), usual, prices)
    means = np.bincount(regimes, prices) / np.bincount(regimes)
    names = _REGIME_NAMES.get(len(means), tuple(f"regime-{s + 1}" for s in range(len(means))))
    estimated += _describe([f"regime {name}" for name in names], prices, regimes)
    levels: Ints = np.zeros(len(prices), int)
    if history.supply is not None:
        levels = _varied(history.supply, min(3, bidders), f"{path}: the column {supply!r}")
        labels = [f"supply level {level}" for level in range(levels.max() + 1)]
        estimated += _describe(labels, history.supply, levels)
    counts = transition_counts(regimes, levels)
    kernel = smoothed(counts, pseudo_count)
    estimated.append(
        f"the transitions, from {len(prices) - 1:,} steps plus {pseudo_count:g} for each pair of "
        f"regimes; the least likely has probability {kernel.min():.2g}"
    )
    lots = max(1, len(kernel) - 1)
    parts = {
        "Read": history.notes,
        "Estimated": estimated,
        "Assumed": _assumptions(means, bidders, lots, supply),
        "Take care": _cautions(names, counts, states, spikes),
    }
    account = "\n".join(_paragraph(title, lines) for title, lines in parts.items() if lines)
    text = textwrap.indent(account, "# ") + "\n\n" + _toml(names, kernel, means, bidders, rounds)
    scenario = load(tomllib.loads(text), {"name": Path(out or path).stem})
    if history.supply is None:
        kernel, counts = kernel[0], counts[0]
    result = Fit(scenario, text, names, means, kernel, counts, account)
    if out is not None:
        result.save(out)
    return result


def _within(option: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"--{option} must be between {least:g} and {most:g}, not {value:g}")


def _varied(values: Floats, count: int, place: str) -> Ints:
    groups = clusters(values, count)
    if groups.max() == 0:
        raise InputError(f"{place} hardly ever changes, so there is nothing to fit")
    return groups


def _describe(labels: Sequence[str], values: Floats, groups: Ints) -> list[str]:
    parts = (values[groups == group] for group in range(len(labels)))
    return [
        f"{label}: {len(part):,} dates, {_short(part.min())} to {_short(part.max())}, "
        f"mean {_short(part.mean())}"
        for label, part in zip(labels, parts, strict=True)
    ]


def _assumptions(means: Floats, bidders: int, lots: int, supply: str | None) -> list[str]:
    lines = [
        "a round is one step from a date to the next, however far apart they are",
        f"{bidders} truthful bidders want one lot each, and {lots} "
        f"{'is' if lots == 1 else 'are'} on offer. Their values are not from the data: they lie "
        f"{_step(bidders):.0%} apart, in an order that turns with the regime, and the best "
        "losing value is the regime's mean price",
        "sales don't move the market; name a --supply column to estimate how they do"
        if supply is None
        else "supply level k stands for k lots sold, and causes the moves that followed it, "
        "though the history shows only that they went together",
    ]
    return lines + ["bidders' values are negative where prices are"] * bool(means.min() < 0)


def _cautions(names: Sequence[str], counts: Floats, asked: int, spikes: Floats) -> list[str]:
    lines = [f"the prices allow only {len(names)} regimes, not {asked}"] * (len(names) < asked)
    if len(spikes):
        lines.append(
            "prices far outside the usual range count as its nearest end: "
            + ", ".join(map(_short, spikes[:5]))
            + ", ..." * (len(spikes) > 5)
        )
    pooled = counts.sum(axis=0)
    for name, departures in zip(names, pooled.sum(axis=1) - pooled.diagonal(), strict=True):
        if departures < FEW_DEPARTURES:
            lines.append(
                f"departures from regime {name}: only {departures:.0f}, so its transitions are "
                "uncertain. Try fewer --states, or --detrend if prices drift"
            )
    if len(counts) > 1 and (thin := int((counts.sum(axis=2) < FEW_DEPARTURES).sum())):
        lines.append(
            f"pairs of regime and supply level with under {FEW_DEPARTURES} dates: {thin}. "
            "They lean on the other levels"
        )
    return lines


def _paragraph(title: str, lines: Sequence[str]) -> str:
    bullets = (
        textwrap.fill(printable(line), 96, initial_indent="- ", subsequent_indent="  ")
        for line in lines
    )
    return "\n".join([f"{title}:", *bullets])


def _step(bidders: int) -> float:
    return max(0.01, round(min(0.1, 0.5 / bidders), 2))


def _short(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def _rounded(values: Floats) -> str:
    return inline([float(f"{value:.6g}") for value in values])


def _toml(names: Sequence[str], kernel: Floats, means: Floats, bidders: int, rounds: int) -> str:
    lots = max(1, len(kernel) - 1)
    ranks = (np.arange(bidders)[:, None] - np.arange(len(means))) % bidders
    values = means + np.abs(means) * _step(bidders) * (lots - ranks)
    value_range = np.array([min(0, values.min()), max(0, values.max())]) * 1.25
    matrices = ["[\n" + "".join(f"  {_rounded(row)},\n" for row in rows) + "]" for rows in kernel]
    transitions = f"transitions = {matrices[0]}"
    if len(kernel) > 1:
        steps = textwrap.indent(",\n".join(matrices), "  ")
        transitions = f"transitions.by_units_sold = [\n{steps},\n]"
    return "\n".join(
        [
            f"rounds = {rounds:_}\nseed = 1\nvalue_range = {_rounded(value_range)}",
            'noise = "uniform"\n',
            f"[market]\nstates = {inline(list(names))}\nitems = {{ lot = {lots} }}",
            transitions + "\n",
            "[mechanism] # ihmdp-vcg's episodes would be too long for such rare transitions",
            'name = "fast-vcg"\n',
            *(
                f'[[bidders]]\nname = "bidder-{i}"\ndemand = 1\nvalues.lot = {_rounded(row)}\n'
                for i, row in enumerate(values, 1)
            ),
        ]
    )
