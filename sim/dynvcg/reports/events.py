"""The charts and tables of a run in which bidders come and go, values change, or budgets bind."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.reports.charts import Chart, Lines, Series
from dynvcg.reports.crowds import largest_and_rest
from dynvcg.reports.page import Contents, Event, Table
from dynvcg.wording import listed

_POINTS = 500
_LINES = 6
_MARKS = 40


def marked(charts: Sequence[Chart], events: Sequence[Event]) -> list[Chart]:
    """With each event on the axes of time. Those axes are linear then, to keep events apart."""
    if not events:
        return list(charts)
    legend = listed([f"({k}) {event.text}" for k, event in enumerate(events, 1)], 5)
    marks = [event.round for event in events[:_MARKS]]
    return [
        replace(c, marks=marks, log_x=False, caption=f"{c.caption} Events: {legend}.")
        if isinstance(c, Lines) and c.x_label == "rounds"
        else c
        for c in charts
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
        yield Lines(
            name="welfare",
            title="Welfare as the market changes",
            caption="The average of each episode, beside offline VCG's in the market of that time.",
            x_label="rounds",
            y_label="welfare per round",
            series=[Series("this run", *here), Series("offline VCG", steps * 1.0, best)],
        )
    if budgets := {k: own for k, own in summary.get("budgets", {}).items() if own["budget"]}:
        payments = result.tables["bidders"]["payment"].to_numpy().reshape(len(ends), -1)
        spent = (payments * episodes["rounds"].to_numpy()[:, None]).cumsum(axis=0)[shown].T
        by_name = dict(zip(summary["utilities"], spent, strict=True))
        largest = sorted(budgets, key=lambda name: -budgets[name]["spent"])[:_LINES]
        yield Lines(
            name="spending",
            title="Spending against budget",
            caption="All that she has paid so far."
            + f" These {_LINES} bidders spent most." * (len(budgets) > _LINES),
            x_label="rounds",
            y_label="share of her budget",
            series=[Series(k, ends[shown], by_name[k] / budgets[k]["budget"]) for k in largest],
        )


def budget_table(summary: dict[str, Any]) -> Iterator[Table]:
    if budgets := summary.get("budgets"):
        rows = [(name, own["budget"], own["spent"]) for name, own in budgets.items()]
        shown = largest_and_rest(rows, (row[2] for row in rows))
        yield Table("Budgets", pd.DataFrame(shown, columns=["bidder", "budget", "spent in all"]))


def event_table(events: Sequence[Event]) -> Iterator[Table]:
    if events:
        columns = ["mark", "round", "event", "welfare afterwards"]
        rows = [(count, *event) for count, event in enumerate(events, 1)]
        yield Table("Events", pd.DataFrame(rows, columns=columns))
