"""Charts that are grids of coloured cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch, Rectangle

from dynvcg.model.market import Bools, Floats, Ints
from dynvcg.reports.charts.base import MAX_ROWS, Legend, name_columns
from dynvcg.reports.charts.rows import Rows
from dynvcg.reports.style import COLOURS, GREY, INK
from dynvcg.wording import number, power_of_ten

_MOST_STRETCHES = 6
_TRUE = "#f0f2f4"
_COLOURS = {"below her value": COLOURS[1], "above her value": COLOURS[5], "no bid": GREY}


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
                cell = cells[row, column] * (abs(cells[row, column]) > 1e-9 * top)  # or rounding
                text = number(float(f"{cell:.2g}")) if self.signed else f"{cell:.1%}"
                colour = "white" if abs(cell) > 0.6 * top else INK
                size = 9 if cells.shape[1] <= 4 else 7.5
                axes.text(column, row, text, color=colour, size=size, ha="center", va="center")
        self.name_rows(axes)
        name_columns(axes, self.columns)
        axes.grid(False)
        axes.spines[:].set_visible(False)
        return [(Patch(**outline), self.boxed_label)] if self.boxed_label else []


@dataclass(kw_only=True)
class Bids(Rows):
    """A lie: a row for each state and bundle, and a column for each stretch of time.

    The columns are equally wide, so that a short stretch can be seen.
    """

    values: Floats  # [rows]
    bids: Floats  # [rows, stretches]: NaN where withheld
    delays: Ints  # [rows, stretches]
    edges: Floats  # of the stretches, as shares of the run

    def __post_init__(self) -> None:
        super().__post_init__()
        if (count := len(self.edges) - 1) > _MOST_STRETCHES:
            self.caption += f" The first {_MOST_STRETCHES} of {count} parts of the run are shown."
            self.edges = self.edges[: _MOST_STRETCHES + 1]

    def height(self) -> float:
        return 1.2 + 0.42 * len(self.rows)

    def draw(self, axes: Axes) -> Legend:
        rows, stretches = self.name_rows(axes), list(pairwise(100 * self.edges))
        widest = np.nanmax(abs(self.bids - self.values[:, None]), initial=0) or 1
        used = set()
        for row in rows:
            value = self.values[row]
            _cell(axes, 0, row, number(value), "white")
            for stretch in range(len(stretches)):
                bid, delay = self.bids[row, stretch], int(self.delays[row, stretch])
                if np.isnan(bid):
                    used.add("no bid")
                    _cell(axes, stretch + 1, row, "none", to_rgba(GREY, 0.6))
                    continue
                colour: object = _TRUE
                if bid != value:
                    used.add(kind := "below her value" if bid < value else "above her value")
                    colour = to_rgba(_COLOURS[kind], 0.25 + 0.6 * abs(bid - value) / widest)
                late = f"{delay:,}" if delay < 10_000 else power_of_ten(delay)
                _cell(axes, stretch + 1, row, number(bid) + f"\n{late} late" * bool(delay), colour)
        parts = [f"{a:.3g}–{b:.3g}%" for a, b in stretches] if stretches[1:] else ["bid"]
        name_columns(axes, ["true value", *parts])
        for text in axes.texts:
            text.set_fontsize(9 if len(parts) <= 3 else 7.5)
        axes.grid(False)
        axes.spines[:].set_visible(False)
        return [(Patch(color=c, alpha=0.6), kind) for kind, c in _COLOURS.items() if kind in used]


def _cell(axes: Axes, column: int, row: int, text: str, colour: object) -> None:
    box = Rectangle((column - 0.48, row - 0.46), 0.96, 0.92, linewidth=0)
    box.set(facecolor=colour)
    axes.add_patch(box)
    axes.text(column, row, text, ha="center", va="center")
