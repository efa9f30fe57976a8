"""The page of `dynvcg compare`, which sets mechanisms side by side."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dynvcg.reports.charts.base import Chart
from dynvcg.reports.charts.lines import MAX_SERIES, Lines, OverTime, Series
from dynvcg.reports.charts.rows import (
    BesideReference,
    GroupedIntervals,
)
from dynvcg.reports.crowds import largest_and_rest
from dynvcg.reports.page import Contents, Page, Table
from dynvcg.reports.studies import BARS, study_page, titled

_BIDDERS = 8  # in the chart of single bidders


def compare_page(result: Contents) -> Page:
    tables = result.tables
    table, utilities = tables["mechanisms"], tables["utilities"]
    played, offline = table.iloc[:-1], table.iloc[-1]
    part = "whole" if result.summary.get("whole_run") else "last half"
    period = f"The average over the {part} of each run."

    def totals(measure: str, title: str) -> Chart:
        mean, low, high = played[_with_ends(measure)].to_numpy(float).T
        unsettled = played["settled"].eq("no").map({True: ", not settled", False: ""})
        names = played["bidders"].str.replace(r"\(levels=.*?\)", "", regex=True)
        return BesideReference(
            name=measure.replace("_", "-"),
            title=title,
            caption=f"{period} Percentages are of offline VCG's, and black lines are 95% "
            "intervals.",
            x_label=f"{title.lower()} per round",
            rows=played["mechanism"].tolist(),
            notes=("bidders: " + names + unsettled).tolist(),
            mean=mean,
            low=low,
            high=high,
            reference=offline[measure],
            reference_label=offline["mechanism"],
        )

    charts = [
        totals("welfare", "Welfare"),
        totals("revenue", "Revenue"),
        totals("bidders_utility", "Utility of all bidders"),
        *_utility_charts(utilities, period),
        *(_learning(tables["periods"], name) for name in ("welfare", "revenue")),
    ]
    shown = ["mechanism", "bidders", *_with_ends("welfare"), *_with_ends("revenue")]
    learning = ["mechanism", "rounds", "settled", "welfare_change", "revenue_change"]
    learning += ["whole_run_welfare", "whole_run_revenue", "truthful_welfare"]
    return study_page(
        result,
        charts,
        titled("Mechanisms", table[[*shown, "bidders_utility"]], period),
        Table("Utility by bidder", utility_table(utilities), "utilities.csv has the intervals."),
        titled(
            "Learning",
            played[learning],
            "A change is from the second quarter of the run to its last half.",
        ),
        titled("Left out", tables["left_out"]),
    )


def utility_table(utilities: pd.DataFrame) -> pd.DataFrame:
    """A row for each bidder and a column for each mechanism. A crowd is shortened."""
    wide = _by_bidder(utilities)
    rows = largest_and_rest(list(wide.itertuples(name=None)), wide.abs().sum(axis=1))
    return pd.DataFrame(rows, columns=["utility of", *wide.columns])


def _by_bidder(utilities: pd.DataFrame) -> pd.DataFrame:
    return utilities.set_index(["bidder", "mechanism"])["utility"].unstack(sort=False)


def _utility_charts(utilities: pd.DataFrame, period: str) -> Iterator[Chart]:
    """The bidders who keep the most. If there are others, all of them in a second chart."""
    wide = _by_bidder(utilities)
    *labels, reference = wide.columns
    wide = wide.loc[wide.abs().sum(axis=1).sort_values(ascending=False, kind="stable").index]
    top, figures = wide.index[:_BIDDERS], utilities.set_index(["mechanism", "bidder"])
    cut = f" Shown are the {len(top)} of {len(wide):,} bidders with the largest utilities."
    yield GroupedIntervals(
        name="utilities",
        title="Utility by bidder",
        caption=f"{period} {BARS}" + cut * (len(wide) > len(top)),
        x_label="utility per round",
        rows=top.tolist(),
        groups={
            label: figures.xs(label).loc[top][_with_ends("utility")].to_numpy(float)
            for label in labels[:MAX_SERIES]
        },
        marks=wide[reference].to_numpy(float)[: len(top)],
        mark_label=reference,
    )
    if len(wide) > len(top):
        ranks = np.arange(1.0, len(wide) + 1)
        yield Lines(
            name="all-utilities",
            title="Utility over all bidders",
            caption="A running total. The bidders are in the same order on every line.",
            x_label="bidders, from the largest utility to the smallest",
            y_label="utility per round, in total",
            series=[Series(str(k), ranks, own.cumsum().to_numpy(float)) for k, own in wide.items()],
        )


def _learning(periods: pd.DataFrame, measure: str) -> Chart:
    series = []
    for label, rows in periods.groupby("mechanism", sort=False):
        until, mean, low, high = rows[["until", *_with_ends(measure)]].to_numpy(float).T
        series.append(Series(str(label), until, mean, (low, high)))
    return OverTime(
        name=f"{measure}-over-time",
        title=f"{measure.capitalize()} over time",
        caption="Each point is the average since the point before. A flat end means that play has "
        "settled. Bands are 95% intervals.",
        y_label=f"{measure} per round",
        series=series,
    )


def _with_ends(name: str) -> list[str]:
    return [name, f"{name}_low", f"{name}_high"]
