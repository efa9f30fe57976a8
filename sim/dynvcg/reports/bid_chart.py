"""The chart of a lie: a grid of bids beside the true values."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch, Rectangle

from dynvcg.model.market import Floats, Ints
from dynvcg.reports.charts import Legend, Rows, name_columns
from dynvcg.reports.style import COLOURS, GREY
from dynvcg.wording import number, power_of_ten

_MOST_STRETCHES = 6
_TRUE = "#f0f2f4"
_COLOURS = {"below her value": COLOURS[1], "above her value": COLOURS[5], "no bid": GREY}


@dataclass(kw_only=True)
class Bids(Rows):
    """A row for each state and bundle, and a column for each stretch of time.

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
        name_columns(axes, ["true value", *(f"{a:.3g}–{b:.3g}%" for a, b in stretches)])
        axes.grid(False)
        axes.spines[:].set_visible(False)
        return [(Patch(color=c, alpha=0.6), kind) for kind, c in _COLOURS.items() if kind in used]


def _cell(axes: Axes, column: int, row: int, text: str, colour: object) -> None:
    box = Rectangle((column - 0.48, row - 0.46), 0.96, 0.92, linewidth=0)
    box.set(facecolor=colour)
    axes.add_patch(box)
    axes.text(column, row, text, size=7.5, ha="center", va="center")
