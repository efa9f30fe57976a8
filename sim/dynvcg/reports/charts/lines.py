"""Charts of lines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator
from numpy.typing import ArrayLike

from dynvcg.model.market import Floats
from dynvcg.reports.charts.base import Chart, Legend, name_columns
from dynvcg.reports.style import COLOURS, GREY, INK, line_style
from dynvcg.wording import power_of_ten

MAX_SERIES = 2 * len(COLOURS)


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
class OverTime(Lines):
    """Lines against the rounds played."""

    x_label: str = "rounds"
    log_x: bool = True
    marks: Mapping[int, int] = field(default_factory=dict)  # by number: the round of an event

    def draw(self, axes: Axes) -> Legend:
        axes.margins(y=0.12 if self.marks else 0.05)
        legend = super().draw(axes)
        place = {"ha": "center", "va": "top", "transform": axes.get_xaxis_transform()}
        place["bbox"] = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": GREY}
        for count, at in self.marks.items():
            axes.axvline(at, color=GREY, linewidth=0.8, zorder=1)
            axes.text(at, 0.985, str(count), {"color": INK, "size": 8, **place})
        if not self.log_x:
            axes.locator_params("x", nbins=5)
            axes.xaxis.set_major_formatter(FuncFormatter(lambda at, _: _short(at)))
        return legend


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
