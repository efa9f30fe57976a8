"""Who gets what at the end of a run, and under offline VCG."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats, Ints
from dynvcg.reports.charts.base import MAX_ROWS, Chart
from dynvcg.reports.charts.grids import HeatMap
from dynvcg.reports.charts.lines import Lines, Series
from dynvcg.reports.charts.rows import (
    Bars,
)

_STATES = 4  # side by side
_CELLS = 12  # along a side of the heat map
_HERE = "this run, at its end"


def policy_charts(policy: pd.DataFrame) -> Iterator[Chart]:
    return _units(policy) if "item" in policy else _allocations(policy)


def _allocations(policy: pd.DataFrame) -> Iterator[Chart]:
    states = policy["state"].unique().tolist()
    learned, optimal, visits = (
        policy[key].to_numpy().reshape(len(states), -1).T
        for key in ("learned", "as_good", "visits")
    )
    allocations = policy["allocation"][: len(learned)].tolist()
    columns = _largest(visits.sum(axis=0))
    # A state's optimal allocations share one weight, so that ties don't hide what the run chose.
    rows = _largest((learned + optimal / optimal.sum(axis=0).clip(1))[:, columns].sum(axis=1))
    caption = "How often each allocation is chosen in each state, from never (white) to always."
    for shown, names, noun in ((rows, allocations, "allocations"), (columns, states, "states")):
        if len(shown) < len(names):
            caption += f" The {len(shown)} most used of {len(names):,} {noun} are shown."
    yield HeatMap(
        name="policy",
        title="Allocations at the end of the run",
        caption=caption,
        x_label="state",
        rows=[allocations[row] for row in rows],
        columns=[states[column] for column in columns],
        cells=learned[np.ix_(rows, columns)],
        boxed=optimal[np.ix_(rows, columns)] > 0,
        boxed_label="best for welfare",
    )


def _largest(weights: Floats) -> Ints:
    """The indices to show: all if they fit, or else those with the largest weights."""
    if len(weights) <= _CELLS:
        return np.arange(len(weights))
    heaviest = np.argsort(-weights, kind="stable")[:_CELLS]
    return np.sort(heaviest[weights[heaviest] >= weights.max() / 100])


def _units(policy: pd.DataFrame) -> Iterator[Chart]:
    """The largest winners by state. If there are more bidders, all of them in a second chart."""
    if policy.empty:  # nothing was sold, or should have been
        return
    totals = policy.groupby(["bidder", "state"], sort=False)[["learned", "optimal"]].sum()
    learned, optimal = (totals[key].unstack(fill_value=0, sort=False) for key in totals)
    order = (100 * optimal + learned).sum(axis=1).sort_values(ascending=False, kind="stable").index
    bidders, states = order[:MAX_ROWS], policy["state"].unique()[:_STATES]
    caption = "The units of all items that each bidder gets in a round, on average, in each state."
    if len(bidders) < len(order):
        caption += f" The {len(bidders)} bidders who get most are shown."
    if len(states) < learned.shape[1]:
        caption += f" The first {len(states)} of {learned.shape[1]:,} states are shown."
    yield Bars(
        name="policy",
        title="Units by bidder and state",
        caption=caption,
        x_label="units per round",
        rows=bidders.tolist(),
        groups=list(states),
        bars=learned.loc[bidders, states].to_numpy(),
        marks=optimal.loc[bidders, states].to_numpy(),
        bar_label=_HERE,
        mark_label="offline VCG",
    )
    if len(order) > MAX_ROWS:
        ranks = np.arange(1.0, len(order) + 1)
        yield Lines(
            name="all-units",
            title="Units of all winners",
            caption="A running total over the bidders, with each state counted equally.",
            x_label="bidders, from the most units under offline VCG to the fewest",
            y_label="units per round, in total",
            series=[
                Series(label, ranks, table.loc[order].mean(axis=1).cumsum().to_numpy())
                for label, table in ((_HERE, learned), ("offline VCG", optimal))
            ],
        )
