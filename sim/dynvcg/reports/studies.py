"""The pages of tournaments and sweeps, and the parts that all studies share."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.reports.charts.base import Chart
from dynvcg.reports.charts.grids import HeatMap
from dynvcg.reports.charts.lines import Lines, Series
from dynvcg.reports.charts.rows import (
    Intervals,
)
from dynvcg.reports.headings import study_heading
from dynvcg.reports.page import Contents, Page, Table
from dynvcg.wording import setting

BARS = "Bars are 95% intervals over replicates."
PAIRED = (
    "A gain is a bidder's utility minus what she earns by bidding truthfully, against the same "
    "rivals and with the same random numbers."
)
_MEASURES = {
    "regret_welfare": "welfare regret",
    "revenue": "revenue",
    "welfare": "welfare",
    "worst_utility": "lowest utility",
    "regret_seller": "seller's regret",
    "regret_bidders": "bidders' regret",
}


def tournament_page(result: Contents) -> Page:
    tables = result.tables
    standings = tables["standings"]
    order = standings["strategy"].tolist()

    def ranking(name: str, column: str, title: str, x_label: str, caption: str) -> Chart:
        return intervals(
            standings,
            order,
            (column, f"{column}_low", f"{column}_high"),
            name=name,
            title=title,
            caption=f"{caption} {BARS}",
            x_label=f"{x_label} per round",
            zero=column != "utility",
        )

    effect = "The change when one bidder switches to it from truthful bidding."
    charts = [
        ranking("ranking", "gain", "Gain by strategy", "gain", f"Best first. {PAIRED}"),
        *_payoffs(tables["payoffs"], order),
        ranking(
            "utilities", "utility", "Utility by strategy", "utility", "The mean over all bidders."
        ),
        *_dynamics(tables["dynamics"]),
        ranking("welfare", "welfare_effect", "Effect on welfare", "change in welfare", effect),
        ranking("revenue", "revenue_effect", "Effect on revenue", "change in revenue", effect),
    ]
    shown = ["rank", "strategy", "utility", "gain", "gain_low", "gain_high", "tied_with", "matches"]
    shown += ["missing"] * bool(standings["missing"].any())
    return study_page(
        result,
        charts,
        titled("Standings", standings[shown].astype({"rank": "Int64"})),
        titled(
            "Gain by bidder", tables["seats"].sort_values("gain", ascending=False, kind="stable")
        ),
        titled(
            "Profiles",
            tables["profiles"],
            "A profile gives each bidder a strategy. In an equilibrium, nobody gains by a switch. "
            "Each row shows the switch that decides this, and the most stable come first.",
        ),
    )


def _payoffs(payoffs: pd.DataFrame, order: list[str]) -> Iterator[Chart]:
    if gains := payoffs.set_index(["strategy", "rivals"])["gain"].dropna().to_dict():
        rivals = payoffs["rivals"].unique().tolist()
        columns = [name for name in dict.fromkeys([*order, *rivals]) if name in rivals]
        yield HeatMap(
            name="payoffs",
            title="Payoffs against each kind of rival",
            caption="One bidder's gain per round over truthful bidding, when all her rivals play "
            "the same strategy.",
            x_label="her rivals' strategy",
            y_label="her strategy",
            rows=order,
            columns=columns,
            cells=np.array([[gains.get((own, c), np.nan) for c in columns] for own in order]),
            signed=True,
        )


def _dynamics(dynamics: pd.DataFrame) -> Iterator[Chart]:
    series = [
        Series(str(strategy), path["time"].to_numpy(float), path["share"].to_numpy(float))
        for strategy, path in dynamics.groupby("strategy", sort=False)
    ]
    if series:
        yield Lines(
            name="dynamics",
            title="Population dynamics",
            caption="Strategies start with equal shares. Then bidders copy those that earn more "
            "(replicator dynamics).",
            x_label="time",
            y_label="share of the population",
            series=sorted(series, key=lambda line: -line.y[-1]),
        )


def sweep_page(result: Contents) -> Page:
    means, grid = result.tables["means"], result.summary["grid"]
    numeric = [key for key in grid if means[key].dtype.kind in "iuf" and len(grid[key]) > 1]
    along = max(numeric or grid, key=lambda key: len(grid[key]))
    others = [key for key in grid if key != along and len(grid[key]) > 1]
    names = [] if along in numeric else means[along].unique().tolist()
    charts = []
    for measure, title in _MEASURES.items():
        rows = means[means["measure"] == measure]
        x = rows[along].map(names.index) if names else rows[along]
        rows = rows.assign(_x=x.astype(float)).sort_values("_x", kind="stable")
        series = [
            Series(
                ", ".join(f"{key} = {value}" for key, value in zip(others, cell, strict=False)),
                line["_x"].to_numpy(float),
                line["mean"].to_numpy(float),
                band=(line["low"].to_numpy(float), line["high"].to_numpy(float)),
            )
            for cell, line in rows.groupby(others or ["measure"], sort=False, dropna=False)
        ]
        charts.append(
            Lines(
                name=measure.replace("_", "-"),
                title=title.capitalize(),
                caption="The mean over replicates, with its 95% interval.",
                x_label=along,
                y_label=f"{title} per round",
                series=series,
                x_names=[str(name) for name in names],
                log_x=not names,
                log_y=measure == "regret_welfare" and bool((rows["low"] > 0).all()),
            )
        )
    cells = means.set_index([*grid, "measure"])["mean"].unstack(sort=False)[list(_MEASURES)]
    cells = cells.rename(columns=_MEASURES).reset_index(allow_duplicates=True)
    for key in grid:
        cells[key] = cells[key].map(setting, "ignore")
    return study_page(
        result, charts, Table("Means", cells, "means.csv has more measures, and intervals.")
    )


def intervals(table: pd.DataFrame, rows: list[str], columns: Sequence[str], **text: Any) -> Chart:
    mean, low, high = (table[column].to_numpy(float) for column in columns)
    return Intervals(rows=rows, mean=mean, low=low, high=high, **text)


def titled(title: str, frame: pd.DataFrame, caption: str = "") -> Table:
    """A table whose headings are the columns' names, as words."""
    words = {
        name: name.replace("bidders_", "bidders' ").replace("_", " ") for name in frame.columns
    }
    return Table(title, frame.rename(columns=words), caption)


def study_page(result: Contents, charts: Sequence[Chart], *tables: Table) -> Page:
    title, sizes = study_heading(result.summary)
    failures = result.tables["failures"]
    return Page(
        title,
        f"{sizes}. Figures are averages per round. Low and high are the ends of 95% intervals.",
        result.findings,
        charts,
        [table for table in (*tables, titled("Missing matches", failures)) if len(table.frame)],
    )
