"""Who gets the units of an unlisted market, in a run and under offline VCG."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from dynvcg.model.market import Floats
from dynvcg.reports.charts import MAX_ROWS, Chart, Legend, Lines, Rows, Series
from dynvcg.reports.style import COLOURS, INK, shortened
from dynvcg.wording import counted, number

_STATES = 4  # side by side


@dataclass(kw_only=True)
class Bars(Rows):
    """A column of bars for each group, all on one scale, with a mark to compare each bar with."""

    groups: list[str]
    bars: Floats  # [rows, groups]
    marks: Floats
    bar_label: str
    mark_label: str

    def draw(self, axes: Axes) -> Legend:
        at = np.array(self.name_rows(axes))
        top = max(np.ceil(max(self.bars.max(), self.marks.max()) - 1e-9), 1)
        starts = 1.3 * top * np.arange(len(self.groups))
        mark: dict[str, Any] = {
            "marker": "|",
            "markersize": 10,
            "markeredgewidth": 1.8,
            "color": INK,
        }
        for start, bars, marks in zip(starts, self.bars.T, self.marks.T, strict=True):
            axes.barh(at, bars, 0.6, start, color=COLOURS[5])
            axes.plot(start + marks[marks > 0], at[marks > 0], linestyle="", **mark)
        ticks = np.column_stack([starts, starts + top]).ravel()
        axes.set_xticks(ticks, ["0", number(top)] * len(starts))
        axes.set_xlim(-0.05 * top, ticks[-1] + 0.1 * top)
        above = axes.secondary_xaxis("top")
        above.set_xticks(starts + top / 2, [shortened(g, 3.6 / len(starts)) for g in self.groups])
        above.tick_params(length=0)
        above.spines[:].set_visible(False)
        return [
            (Patch(color=COLOURS[5]), self.bar_label),
            (Line2D([], [], linestyle="", **mark), self.mark_label),
        ]


def unit_charts(policy: pd.DataFrame) -> Iterator[Chart]:
    """The largest winners by state. If there are more bidders, all of them in a second chart."""
    if policy.empty:  # nothing was sold, or should have been
        return
    totals = policy.groupby(["bidder", "state"], sort=False)[["learned", "optimal"]].sum()
    learned, optimal = (totals[key].unstack(fill_value=0, sort=False) for key in totals)
    order = (100 * optimal + learned).sum(axis=1).sort_values(ascending=False, kind="stable").index
    bidders, states = order[:MAX_ROWS], policy["state"].unique()[:_STATES]
    caption = "The units of all items that each bidder gets in a round, on average, in each state."
    if (len(bidders), len(states)) != learned.shape:
        caption += (
            f" Shown are the {counted(len(bidders), 'largest winner')}, in "
            f"{len(states)} of {counted(learned.shape[1], 'state')}."
        )
    yield Bars(
        name="policy",
        title="Units by bidder and state",
        caption=caption,
        x_label="units per round",
        rows=bidders.tolist(),
        groups=list(states),
        bars=learned.loc[bidders, states].to_numpy(),
        marks=optimal.loc[bidders, states].to_numpy(),
        bar_label="the last policy",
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
                for label, table in (("the last policy", learned), ("offline VCG", optimal))
            ],
        )
