"""The charts and tables of a run in which bidders come and go, values change, or budgets bind."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dynvcg.reports.charts.base import Chart
from dynvcg.reports.charts.lines import OverTime, Series
from dynvcg.reports.page import Contents, Event, Table
from dynvcg.wording import listed

_POINTS = 500
_LINES = 6
_GAP = 1 / 14  # of the run, between two marks


def marked(charts: Sequence[Chart], result: Contents) -> list[Chart]:
    """With the run's events on the axes of time. Those are linear then, to keep events apart."""
    if not (events := result.events):
        return list(charts)
    marks: dict[int, int] = {}
    for count, event in enumerate(events, 1):
        if not marks or event.round - max(marks.values()) > _GAP * result.summary["rounds"]:
            marks[count] = event.round
    if len(marks) == len(events) <= 5:
        note = f"Events: {listed([f'({k}) {event.text}' for k, event in enumerate(events, 1)], 5)}."
    else:
        note = f"Numbers mark {len(marks)} of the {len(events):,} rows in the table of events."
    return [
        replace(chart, marks=marks, log_x=False, caption=f"{chart.caption} {note}")
        if isinstance(chart, OverTime)
        else chart
        for chart in charts
    ]


def event_charts(result: Contents) -> Iterator[Chart]:
    summary, episodes = result.summary, result.tables["episodes"]
    ends = episodes["end"].to_numpy(float)
    shown = np.unique(ends.searchsorted(np.linspace(0, ends[-1], _POINTS)))
    if stretches := summary.get("stretches"):
        edges = np.append(0, ends[shown])
        totals = np.append(0, (episodes["welfare"] * episodes["rounds"]).cumsum().to_numpy()[shown])
        best = np.repeat([stretch["offline_welfare"] for stretch in stretches], 2)
        steps = np.ravel([(stretch["start"], stretch["stop"]) for stretch in stretches])
        here = edges.repeat(2)[1:-1], (np.diff(totals) / np.diff(edges)).repeat(2)
        yield OverTime(
            name="welfare",
            title="Welfare as the market changes",
            caption="Each step is an average. Offline VCG knows of each change at once.",
            log_x=False,
            y_label="welfare per round",
            series=[Series("this run", *here), Series("offline VCG", steps * 1.0, best)],
        )
    if budgets := {k: own for k, own in summary.get("budgets", {}).items() if own["budget"]}:
        payments = result.by_bidder("payment")
        spent = (payments * episodes["rounds"].to_numpy()[:, None]).cumsum(axis=0)[shown].T
        by_name = dict(zip(summary["utilities"], spent, strict=True))
        largest = sorted(budgets, key=lambda name: -budgets[name]["spent"])[:_LINES]
        yield OverTime(
            name="spending",
            title="Spending against budget",
            caption="All that a bidder has paid so far."
            + f" These {_LINES} bidders spent most." * (len(budgets) > _LINES),
            log_x=False,
            y_label="share of her budget",
            series=[Series(k, ends[shown], by_name[k] / budgets[k]["budget"]) for k in largest],
        )


def event_table(events: Sequence[Event]) -> Iterator[Table]:
    if events:
        columns = ["mark", "round", "event", "welfare afterwards"]
        rows = [(count, *event) for count, event in enumerate(events, 1)]
        yield Table("Events", pd.DataFrame(rows, columns=columns))
