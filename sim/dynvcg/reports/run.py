"""The page of one run."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dynvcg.model.market import Floats, Ints
from dynvcg.reports.charts.base import Chart
from dynvcg.reports.charts.lines import Lines, OverTime, Series
from dynvcg.reports.charts.rows import (
    Shares,
)
from dynvcg.reports.events import event_charts, event_table, marked
from dynvcg.reports.headings import SINCE_LAST_POINT, run_heading
from dynvcg.reports.page import Contents, Page
from dynvcg.reports.policy import policy_charts
from dynvcg.reports.run_tables import (
    REGRETS,
    bid_counts,
    by_seat,
    every_bidder,
    received,
    summary_tables,
)

_POINTS = 250  # on a line
_LINES = 6  # bidders that get a line of their own


def run_page(result: Contents) -> Page:
    summary = result.summary
    charts = [
        *event_charts(result),
        _regret(result),
        *_mean_bids(result),
        *_bidders(result),
        *_crowd(summary),
        *policy_charts(result.tables["policy"]),
        *_confidence(result),
        *_bids(summary),
    ]
    tables = [*summary_tables(summary), *event_table(result.events), *every_bidder(summary)]
    title, sizes = run_heading(summary)
    facts = f"{sizes}. Figures are averages per round."
    return Page(title, facts, result.findings, marked(charts, result), tables)


def regret_chart(name: str, title: str, caption: str, series: list[Series]) -> Chart:
    return OverTime(
        name=name,
        title=title,
        caption=caption,
        y_label="regret per round",
        series=series,
        log_y=True,
    )


def by_episode(result: Contents, column: str, label: str) -> Series:
    """A column of the episode table against the rounds played."""
    episodes = result.tables["episodes"]
    shown = _spread_out(result)
    x, y = (episodes[key].to_numpy()[shown].astype(float) for key in ("end", column))
    return Series(label, x, y)


def _spread_out(result: Contents) -> Ints:
    """The episodes whose ends are evenly spaced on the time axis, with the first and the last."""
    ends = result.tables["episodes"]["end"].to_numpy(float)
    spacing: Any = np.linspace if result.events else np.geomspace
    if len(ends) <= _POINTS:
        return np.arange(len(ends))
    return np.unique(np.searchsorted(ends, spacing(ends[0], ends[-1], _POINTS)))


def _regret(result: Contents) -> Chart:
    caption = (
        "Offline VCG's average minus this run's average so far. The seller's and the bidders' "
        "regrets add up to the welfare regret. A regret below zero is a gain."
    )
    series = [by_episode(result, f"regret_{side}", side) for side in REGRETS]
    return regret_chart("regret", "Regret against offline VCG", caption, series)


def _by_bidder(result: Contents, column: str, order: Ints, levels: Floats | None) -> list[Series]:
    """A column of the bidders' table against the rounds played, for the first seats in `order`."""
    names, shown = list(result.summary["utilities"]), _spread_out(result)
    ends, table = result.tables["episodes"]["end"].to_numpy(float), result.by_bidder(column)
    return [
        Series(names[i], ends[shown], table[shown, i], level=None if levels is None else levels[i])
        for i in sorted(order[:_LINES])
    ]


def _mean_bids(result: Contents) -> Iterator[Chart]:
    summary = result.summary
    if learners := set(summary.get("learners", ())):
        others = np.array([name not in learners for name in summary["utilities"]])
        few = f" Shown are {_LINES} of {len(others):,} bidders: learners first, and then by value."
        yield OverTime(
            name="mean-bids",
            title="Bids over time",
            caption=SINCE_LAST_POINT + few * (len(others) > _LINES),
            y_label="mean bid",
            series=_by_bidder(result, "mean_bid", np.lexsort((-received(summary), others)), None),
        )


def _bidders(result: Contents) -> Iterator[Chart]:
    summary = result.summary
    order = np.argsort(-received(summary), kind="stable")
    few = f" These {_LINES} of {len(order):,} bidders receive the most value, here and offline."
    steady = "stretches" not in summary  # or else offline VCG's average is no level to approach
    for name, column, key, y_label, caption in (
        ("prices", "price", "payments", "price", SINCE_LAST_POINT),
        ("utilities", "utility_so_far", "utilities", "utility", "The average of the run so far."),
    ):
        levels = by_seat(summary["offline"][key]) if steady else None
        yield OverTime(
            name=name,
            title=f"Bidders' {name}",
            caption=caption + few * (len(order) > _LINES),
            y_label=f"{y_label} per round",
            series=_by_bidder(result, column, order, levels),
            level_label="offline VCG" * steady,
        )


def _crowd(summary: dict[str, Any]) -> Iterator[Chart]:
    """Every bidder's averages, where not every bidder has a line of her own."""
    if len(ranks := np.arange(1.0, len(summary["utilities"]) + 1)) <= _LINES:
        return
    for key, noun in (("payments", "payment"), ("utilities", "utility")):
        here, there = by_seat(summary[key]), by_seat(summary["offline"][key])
        order = np.lexsort((-here, -there))
        yield Lines(
            name=f"all-{key}",
            title=f"Every bidder's {noun}",
            caption="The whole run's average.",
            x_label=f"bidders, from the highest offline {noun} to the lowest",
            y_label=f"{noun} per round",
            series=[
                Series("this run", ranks, here[order]),
                Series("offline VCG", ranks, there[order]),
            ],
            log_x=len(ranks) > 50,  # the few who win would be too close together
        )


def _confidence(result: Contents) -> Iterator[Chart]:
    episodes = result.tables["episodes"]
    widths = {"kernel_width": "transition probabilities", "reward_width": "mean bids"}
    series = [by_episode(result, key, label) for key, label in widths.items() if key in episodes]
    if any((line.y > 0).any() for line in series):
        yield OverTime(
            name="confidence",
            title="The seller's confidence intervals",
            caption="The mean width of the intervals that the seller used to plan each episode.",
            y_label="mean width",
            series=series,
            log_y=True,
        )


def _bids(summary: dict[str, Any]) -> Iterator[Chart]:
    bids = bid_counts(summary).drop(columns="clipped")
    bids = bids.div(bids.sum(axis=1), axis=0).dropna()
    if (bids["on time"] < 1).any():
        bids = bids.sort_values(["lost", "late"], ascending=False, kind="stable")
        yield Shares(
            name="bids",
            title="Late and lost bids",
            caption="A late bid counts at a later update. "
            * bool(bids["late"].any())
            + "A lost bid was withheld, dropped or past its deadline. The bidders with the most "
            "lost bids come first.",
            x_label="share of bids",
            rows=bids.index.tolist(),
            parts={kind: bids[kind].to_numpy() for kind in ("on time", "late", "lost")},
        )
