"""Charts with a row for each name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from dynvcg.model.market import Floats
from dynvcg.reports.charts.base import MAX_ROWS, Chart, Legend
from dynvcg.reports.style import COLOURS, GREY, INK, LINE_HEIGHT, line_style, shortened
from dynvcg.wording import number, percent

MAX_ROWS_WITH_NOTES = 12
_PART_COLOURS = COLOURS[5], COLOURS[1], COLOURS[6]  # light to dark


@dataclass(kw_only=True)
class Rows(Chart):
    """A chart with a row for each name. Those past MAX_ROWS are left out."""

    rows: Sequence[str]
    notes: Sequence[str] = ()  # a second line for each

    def __post_init__(self) -> None:
        most = MAX_ROWS_WITH_NOTES if self.notes else MAX_ROWS
        if len(self.rows) > most:
            self.caption += f" The first {most} of {len(self.rows):,} are shown."
        lines = (self.rows, self.notes) if self.notes else (self.rows,)
        self.rows = [
            "\n".join(shortened(line, 2.5) for line in label)
            for label in zip(*(column[:most] for column in lines), strict=True)
        ]

    def height(self) -> float:
        return 1.1 + max(LINE_HEIGHT * len(self.rows) * (2 if self.notes else 1), 2.2)

    def name_rows(self, axes: Axes) -> range:
        axes.set_yticks(range(len(self.rows)), self.rows)
        axes.set_ylim(max(len(self.rows), 1) - 0.5, -0.5)
        axes.grid(False, axis="y")
        return range(len(self.rows))


@dataclass(kw_only=True)
class Intervals(Rows):
    """An estimate for each name, with its interval."""

    mean: Floats
    low: Floats
    high: Floats
    zero: bool = True  # whether 0 is the value to compare with

    def draw(self, axes: Axes) -> Legend:
        at = self.name_rows(axes)
        if self.zero:
            axes.plot([0, 0], [-0.5, len(at) - 0.5], color=GREY, linewidth=1)
        axes.hlines(at, self.low[: len(at)], self.high[: len(at)], color=COLOURS[0])
        axes.plot(self.mean[: len(at)], at, "o", color=COLOURS[0], markersize=5)
        return []


@dataclass(kw_only=True)
class Shares(Rows):
    """A bar for each name, divided into parts."""

    parts: dict[str, Floats]

    def draw(self, axes: Axes) -> Legend:
        at = self.name_rows(axes)
        edges = np.cumsum([np.zeros(len(at)), *(s[: len(at)] for s in self.parts.values())], axis=0)
        for colour, left, right in zip(_PART_COLOURS, edges, edges[1:], strict=False):
            axes.hlines(at, left, right, color=colour, linewidth=11, capstyle="butt")
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        return [(Patch(color=c), part) for c, part in zip(_PART_COLOURS, self.parts, strict=False)]


@dataclass(kw_only=True)
class BesideReference(Intervals):
    """A bar for each estimate, and a line for the value that they are compared with."""

    reference: float
    reference_label: str

    def draw(self, axes: Axes) -> Legend:
        at = self.name_rows(axes)
        mean, low, high = (column[: len(at)] for column in (self.mean, self.low, self.high))
        below = np.array(at) + 0.17  # each bar is under its number
        axes.barh(below, mean, 0.4, color=COLOURS[5])
        axes.hlines(below, low, high, color=INK)
        for row, value in enumerate(mean):
            share = (
                f" ({percent(value / self.reference)})" if min(value, self.reference) > 0 else ""
            )
            text = axes.text(0.01, row - 0.08, number(value) + share, va="bottom")
            text.set(transform=axes.get_yaxis_transform(), bbox={"fc": "white", "lw": 0, "pad": 0})
        line = axes.axvline(self.reference, color=INK, linestyle=":")
        return [(line, f"{self.reference_label}: {number(self.reference)}")]


@dataclass(kw_only=True)
class GroupedIntervals(Rows):
    """In each row, an estimate for each group, and a mark to compare them with."""

    groups: dict[str, Floats]  # [rows, 3]: the mean, and the ends of its interval
    marks: Floats
    mark_label: str

    def height(self) -> float:
        return 1.1 + max(len(self.rows) * (0.15 + 0.07 * len(self.groups)), 2.2)

    def draw(self, axes: Axes) -> Legend:
        at, legend = np.array(self.name_rows(axes)), Legend()
        for row in at[1::2]:
            axes.axhspan(row - 0.5, row + 0.5, color=GREY, alpha=0.08, linewidth=0)
        axes.vlines(self.marks, at - 0.42, at + 0.42, color=INK, linestyle=":", linewidth=1.2)
        for index, (label, figures) in enumerate(self.groups.items()):
            y, style = at + 0.8 * ((index + 0.5) / len(self.groups) - 0.5), line_style(index)
            axes.hlines(y, figures[:, 1], figures[:, 2], color=style["color"], linewidth=1)
            legend.append((axes.plot(figures[:, 0], y, linestyle="", **style)[0], label))
        return [*legend, (Line2D([], [], color=INK, linestyle=":"), self.mark_label)]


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
