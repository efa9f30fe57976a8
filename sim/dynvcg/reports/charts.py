"""The kinds of chart. Each holds plain data, and draws it on the axes that it is given."""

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
from dynvcg.reports.style import COLOURS, GREY, INK, fitted, look, width_of
from dynvcg.wording import number, power_of_ten

MAX_SERIES = 2 * len(COLOURS)
MAX_ROWS = 20  # of a chart that has a row for each name
_ROW = 0.21  # inches for a line of text
_PARTS = COLOURS[5], COLOURS[1], COLOURS[6]  # light to dark
_TILT = 35  # degrees, of labels too wide to stand side by side

Key = list[tuple[Any, str]]  # a legend: each handle with its label


class Room(NamedTuple):
    """Inches for the axes, and for the labels to their left and below."""

    height: float = 2.5
    left: float = 0.8
    bottom: float = 0.55


@dataclass(kw_only=True)
class Chart(ABC):
    name: str  # of its file, and for `plot`
    title: str
    caption: str = ""
    x_label: str = ""
    y_label: str = ""

    def room(self) -> Room:
        return Room()

    def key(self) -> Key:
        return []

    @abstractmethod
    def draw(self, axes: Axes) -> None: ...


class Series(NamedTuple):
    label: str
    x: Floats
    y: Floats
    band: tuple[Floats, Floats] | None = None
    level: float | None = None  # what it is compared with, as a dotted line


@dataclass(kw_only=True)
class Lines(Chart):
    """A log axis stays linear if its values span too little. Negative y shows as dashed |y|."""

    series: Sequence[Series]
    log_x: bool = False
    log_y: bool = False
    level_label: str = ""
    x_names: Sequence[str] = ()  # for x = 0, 1, 2...

    def __post_init__(self) -> None:
        if (more := len(self.series) - MAX_SERIES) > 0:
            self.series = self.series[:MAX_SERIES]
            self.caption += f" {more:,} more lines are left out."
        self.log_x = self.log_x and _spans([s.x for s in self.series], 10)
        sizes = [abs(s.y[abs(s.y) > 0]) for s in self.series]
        self.log_y = self.log_y and _spans(sizes, 4)

    def room(self) -> Room:
        return Room(bottom=0.35 + _column_room(self.x_names))

    def key(self) -> Key:
        key = [(Line2D([], [], **look(i)), s.label) for i, s in enumerate(self.series) if s.label]
        if self.log_y and any((s.y < 0).any() for s in self.series):
            key.append((Line2D([], [], color=GREY, linestyle="--"), "below zero"))
        if self.level_label:
            key.append((Line2D([], [], color=GREY, linestyle=":"), self.level_label))
        return key

    def draw(self, axes: Axes) -> None:
        for index, (_, x, y, band, level) in enumerate(self.series):
            style = look(index, points=len(x))
            if self.x_names:  # nothing lies between names, so the points stand side by side
                x = x + 0.6 * ((index + 0.5) / len(self.series) - 0.5)
                axes.plot(x, y, **look(index), linestyle="")
            elif self.log_y:
                size = np.where(y == 0, np.nan, abs(y))
                axes.plot(x, size, **style, linestyle="--")
                axes.plot(x, np.where(y > 0, y, np.nan), color=style["color"])
            else:
                axes.plot(x, y, **style)
            if band is not None and (self.x_names or len(x) == 1):
                axes.vlines(x, *band, color=style["color"], linewidth=1)
            elif band is not None:
                axes.fill_between(x, *band, color=style["color"], alpha=0.18, linewidth=0)
            if level is not None:
                axes.axhline(level, color=style["color"], linestyle=":", linewidth=1.3)
        if self.log_x:
            axes.set_xscale("log")
            _log_ticks(axes.xaxis)
        if self.log_y:
            axes.set_yscale("log")
            _log_ticks(axes.yaxis)
            floor = min(np.nanmin(abs(s.y[s.y != 0][-1:]), initial=np.inf) for s in self.series)
            if any((s.y < 0).any() for s in self.series):  # a change of sign dips without limit
                axes.set_ylim(bottom=max(axes.get_ylim()[0], floor / 10))
        if self.x_names:
            _name_columns(axes, self.x_names)
            axes.set_xlim(-0.5, len(self.x_names) - 0.5)
        elif not self.log_x and all((s.x % 1 == 0).all() for s in self.series):
            axes.locator_params("x", integer=True)


@dataclass(kw_only=True)
class Rows(Chart):
    """A chart with a row for each name. Those past MAX_ROWS are left out."""

    rows: Sequence[str]
    notes: Sequence[str] = ()  # a second line for each

    def __post_init__(self) -> None:
        most = MAX_ROWS * 3 // 5 if self.notes else MAX_ROWS
        if len(self.rows) > most:
            self.caption += f" The first {most} of {len(self.rows):,} are shown."
        lines = (self.rows, self.notes) if self.notes else (self.rows,)
        self.rows = [
            "\n".join(fitted(line, 2.5) for line in label)
            for label in zip(*(column[:most] for column in lines), strict=True)
        ]

    def room(self) -> Room:
        lines = [line for label in self.rows for line in label.split("\n")]
        left = max(map(width_of, lines), default=0) + 0.2 + 0.25 * bool(self.y_label)
        return Room(max(_ROW * len(lines), 2.2), max(left, Room().left))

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

    def draw(self, axes: Axes) -> None:
        at = self.name_rows(axes)
        if self.zero:
            axes.plot([0, 0], [-0.5, len(at) - 0.5], color=GREY, linewidth=1)
        axes.hlines(at, self.low[: len(at)], self.high[: len(at)], color=COLOURS[0])
        axes.plot(self.mean[: len(at)], at, "o", color=COLOURS[0], markersize=5)


@dataclass(kw_only=True)
class Shares(Rows):
    """A bar for each name, divided into parts."""

    parts: dict[str, Floats]

    def key(self) -> Key:
        return [(Patch(color=c), part) for c, part in zip(_PARTS, self.parts, strict=False)]

    def draw(self, axes: Axes) -> None:
        at = self.name_rows(axes)
        edges = np.cumsum([np.zeros(len(at)), *(s[: len(at)] for s in self.parts.values())], axis=0)
        for colour, left, right in zip(_PARTS, edges, edges[1:], strict=False):
            axes.hlines(at, left, right, color=colour, linewidth=11, capstyle="butt")
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


@dataclass(kw_only=True)
class HeatMap(Rows):
    """Shares in blue or, if `signed`, gains in blue and losses in red. Cells show their number
    while they have the room."""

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

    def room(self) -> Room:
        height, left, _ = super().room()
        return Room(height, left, 0.35 + _column_room(self.columns))

    def key(self) -> Key:
        box = Patch(fill=False, edgecolor=COLOURS[1], linewidth=2)
        return [(box, self.boxed_label)] if self.boxed_label else []

    def draw(self, axes: Axes) -> None:
        cells, top = self.cells, self.top
        scale: dict[str, Any] = {"cmap": "Blues", "vmin": 0, "vmax": top}
        if self.signed:
            scale.update(cmap="RdBu", vmin=-top)
        y, x = (np.arange(count + 1) - 0.5 for count in cells.shape)
        axes.pcolormesh(x, y, cells, edgecolor="white", linewidth=0.5, **scale)
        for row, column in np.argwhere(self.boxed[:MAX_ROWS, :MAX_ROWS]).tolist():
            corner = column - 0.47, row - 0.46
            axes.add_patch(Rectangle(corner, 0.94, 0.92, fill=False, ec=COLOURS[1], linewidth=2))
        if cells.shape[1] <= 7 and cells.size <= 64:
            for row, column in np.argwhere(np.isfinite(cells)).tolist():
                cell = cells[row, column]
                text = number(float(f"{cell:.2g}")) if self.signed else f"{cell:.1%}"
                ink = "white" if abs(cell) > 0.6 * top else INK
                axes.text(column, row, text, color=ink, size=7.5, ha="center", va="center")
        self.name_rows(axes)
        _name_columns(axes, self.columns)
        axes.grid(False)
        axes.spines[:].set_visible(False)


def _spans(columns: Sequence[ArrayLike], factor: float) -> bool:
    """Whether all are positive, and the largest is this many times the smallest."""
    values = np.concatenate([np.zeros(0), *columns])
    return bool(len(values) and 0 < values.min() <= values.max() / factor)


def _log_ticks(axis: Axis) -> None:
    """Plain text, since matplotlib's own labels need its slow formula parser."""
    low, high = axis.get_data_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 99 * low else (1,), numticks=9))
    plain = low >= 1e-4 and high < 1e4
    axis.set_major_formatter(FuncFormatter(lambda at, _: f"{at:,g}" if plain else power_of_ten(at)))
    axis.minorticks_off()


def _column_room(names: Sequence[str]) -> float:
    """Inches below the axes. Past one line's worth, the labels are tilted."""
    widest = max((width_of(fitted(name, 1.4)) for name in names), default=0)
    return 0.2 if (widest + 0.1) * len(names) <= 3.2 else 0.21 + widest * np.sin(np.radians(_TILT))


def _name_columns(axes: Axes, names: Sequence[str]) -> None:
    step = -(-len(names) // MAX_ROWS)
    tilt: dict[str, Any] = {"rotation": _TILT, "ha": "right", "rotation_mode": "anchor"}
    labels = [fitted(name, 1.4) for name in names[::step]]
    axes.set_xticks(range(0, len(names), step), labels, **tilt if _column_room(names) > 0.2 else {})
