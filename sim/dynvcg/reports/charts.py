"""The kinds of chart. Each holds plain data, and draws it on the axes that it is given."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import FuncFormatter, LogLocator, PercentFormatter
from numpy.typing import ArrayLike

from dynvcg.model.market import Bools, Floats
from dynvcg.reports.style import COLOURS, GREY, INK, LINE_HEIGHT, line_style, shortened, text_width
from dynvcg.wording import number, power_of_ten

MAX_SERIES = 2 * len(COLOURS)
MAX_ROWS = 20  # of a chart that has a row for each name
MAX_ROWS_WITH_NOTES = 12
_PART_COLOURS = COLOURS[5], COLOURS[1], COLOURS[6]  # light to dark

Legend = list[tuple[Any, str]]  # each symbol with its label


@dataclass(kw_only=True)
class Chart(ABC):
    name: str  # of its file, and for `plot`
    title: str
    caption: str = ""
    x_label: str = ""
    y_label: str = ""

    def height(self) -> float:
        """In inches, with the labels of the axes."""
        return 3.3

    @abstractmethod
    def draw(self, axes: Axes) -> Legend:
        """Draw the data, and return the entries of the legend."""


class Series(NamedTuple):
    label: str
    x: Floats
    y: Floats
    band: tuple[Floats, Floats] | None = None
    level: float | None = None  # what it is compared with, as a dotted line


@dataclass(kw_only=True)
class Lines(Chart):
    """A line for each series. An axis is logarithmic only if asked for and if its values cover a
    wide range. On such an axis, a negative y is drawn as a dashed |y|."""

    series: Sequence[Series]
    log_x: bool = False
    log_y: bool = False
    level_label: str = ""
    x_names: Sequence[str] = ()  # for x = 0, 1, 2...
    marks: Sequence[int] = ()  # values of x that get a vertical line and a number

    def __post_init__(self) -> None:
        if (more := len(self.series) - MAX_SERIES) > 0:
            self.series = self.series[:MAX_SERIES]
            self.caption += f" {more:,} more lines are left out."
        self.log_x = self.log_x and _spans_factor([s.x for s in self.series], 10)
        sizes = [abs(s.y[abs(s.y) > 0]) for s in self.series]
        self.log_y = self.log_y and _spans_factor(sizes, 4)

    def draw(self, axes: Axes) -> Legend:
        for index, series in enumerate(self.series):
            self._draw_series(axes, series, index)
        legend = [(Line2D([], [], **line_style(i)), s.label) for i, s in enumerate(self.series)]
        self._draw_marks(axes)
        if self.log_x:
            axes.set_xscale("log")
            _log_ticks(axes.xaxis)
        elif self.x_names:
            name_columns(axes, self.x_names)
        elif all((s.x % 1 == 0).all() for s in self.series):
            axes.locator_params("x", integer=True)
        if self.log_y:
            axes.set_yscale("log")
            _log_ticks(axes.yaxis)
        if self.log_y and any((s.y < 0).any() for s in self.series):
            # Where the sign changes, |y| falls towards 0. The axis does not follow it there.
            last = min(np.nanmin(abs(s.y[s.y != 0][-1:]), initial=np.inf) for s in self.series)
            axes.set_ylim(bottom=max(axes.get_ylim()[0], last / 10))
            legend.append((Line2D([], [], color=GREY, linestyle="--"), "below zero"))
        legend.append((Line2D([], [], color=GREY, linestyle=":"), self.level_label))
        return [(symbol, label) for symbol, label in legend if label]

    def _draw_marks(self, axes: Axes) -> None:
        if not self.marks:
            return
        numbered, width = -math.inf, max(s.x.max(initial=1) for s in self.series)
        for count, at in enumerate(self.marks, 1):
            axes.axvline(at, color=GREY, linewidth=0.8, zorder=1)
            if at - numbered > width / 25:  # or else the numbers would overlap
                place = {"ha": "center", "va": "top", "transform": axes.get_xaxis_transform()}
                place["bbox"] = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": GREY}
                axes.text(at, 0.985, str(count), {"color": INK, "size": 8, **place})
                numbered = at
        axes.margins(y=0.12)
        axes.locator_params("x", nbins=5)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda at, _: _short(at)))

    def _draw_series(self, axes: Axes, series: Series, index: int) -> None:
        _, x, y, band, level = series
        style = line_style(index, points=len(x))
        if self.x_names:  # separate points, with those of one name side by side
            x = x + 0.6 * ((index + 0.5) / len(self.series) - 0.5)
            axes.plot(x, y, **line_style(index), linestyle="")
        elif self.log_y:
            axes.plot(x, np.where(y == 0, np.nan, abs(y)), **style, linestyle="--")
            axes.plot(x, np.where(y > 0, y, np.nan), color=style["color"])
        else:
            axes.plot(x, y, **style)
        if band is not None and (self.x_names or len(x) == 1):
            axes.vlines(x, *band, color=style["color"], linewidth=1)
        elif band is not None:
            axes.fill_between(x, *band, color=style["color"], alpha=0.18, linewidth=0)
        if level is not None:
            axes.axhline(level, color=style["color"], linestyle=":", linewidth=1.3)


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
class HeatMap(Rows):
    """Shares in blue or, if `signed`, gains in blue and losses in red. Cells show their number
    if there are few of them."""

    columns: Sequence[str]
    cells: Floats
    signed: bool = False
    boxed: Bools = field(default_factory=lambda: np.zeros((0, 0), bool))
    boxed_label: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.cells, self.columns = self.cells[:MAX_ROWS, :MAX_ROWS], self.columns[:MAX_ROWS]
        self.top = (np.nanmax(abs(self.cells), initial=0) or 1) if self.signed else 1
        if self.signed:
            darkest = max(self.cells[np.isfinite(self.cells)], key=abs, default=0.0)
            self.caption += f" Red is a loss and blue a gain; the darkest is {number(darkest)}."

    def draw(self, axes: Axes) -> Legend:
        cells, top = self.cells, self.top
        colours, bottom = ("RdBu", -top) if self.signed else ("Blues", 0)
        y, x = (np.arange(count + 1) - 0.5 for count in cells.shape)
        axes.pcolormesh(x, y, cells, cmap=colours, vmin=bottom, vmax=top, ec="white", linewidth=0.5)
        outline: dict[str, Any] = {"fill": False, "edgecolor": COLOURS[1], "linewidth": 2}
        for row, column in np.argwhere(self.boxed[:MAX_ROWS, :MAX_ROWS]).tolist():
            axes.add_patch(Rectangle((column - 0.47, row - 0.46), 0.94, 0.92, **outline))
        if cells.shape[1] <= 7 and cells.size <= 64:
            for row, column in np.argwhere(np.isfinite(cells)).tolist():
                cell = cells[row, column]
                text = number(float(f"{cell:.2g}")) if self.signed else f"{cell:.1%}"
                colour = "white" if abs(cell) > 0.6 * top else INK
                axes.text(column, row, text, color=colour, size=7.5, ha="center", va="center")
        self.name_rows(axes)
        name_columns(axes, self.columns)
        axes.grid(False)
        axes.spines[:].set_visible(False)
        return [(Patch(**outline), self.boxed_label)] if self.boxed_label else []


def _spans_factor(columns: Sequence[ArrayLike], factor: float) -> bool:
    """Whether all are positive, and the largest is this many times the smallest."""
    values = np.concatenate([np.zeros(0), *columns])
    return bool(len(values) and 0 < values.min() <= values.max() / factor)


def _short(rounds: float) -> str:
    for name, size in (("trillion", 1e12), ("billion", 1e9), ("million", 1e6)):
        if rounds >= size:
            return f"{rounds / size:g} {name}"
    return f"{rounds:,.0f}"


def _log_ticks(axis: Axis) -> None:
    """Label a log axis in plain text, since matplotlib's own labels are slow to draw."""
    low, high = axis.get_data_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 99 * low else (1,), numticks=9))
    plain = low >= 1e-4 and high < 1e4
    axis.set_major_formatter(FuncFormatter(lambda at, _: f"{at:,g}" if plain else power_of_ten(at)))
    axis.minorticks_off()


def name_columns(axes: Axes, names: Sequence[str]) -> None:
    """Label x = 0, 1, 2... The labels are tilted if they are too wide to stand side by side."""
    step = math.ceil(len(names) / MAX_ROWS)
    labels = [shortened(name, 1.4) for name in names[::step]]
    axes.set_xticks(range(0, len(names), step), labels)
    axes.set_xlim(-0.5, len(names) - 0.5)
    if (max(map(text_width, labels)) + 0.1) * len(labels) > 3.2:
        for label in axes.get_xticklabels():
            label.set(rotation=35, ha="right", rotation_mode="anchor")
