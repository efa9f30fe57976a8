"""Charts as matplotlib figures."""

import io
import math
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from dynvcg.reports.charts.base import Chart, Legend
from dynvcg.reports.style import LINE_HEIGHT, drawing_style, shortened, text_width

_WIDTH = 5.4  # of one chart, in inches
_SYMBOL = 0.65  # inches that a legend's entry needs besides its label
_UNDATED = {
    "pdf": {"CreationDate": None},
    "png": {},
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
}


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def encoded(self, kind: str) -> bytes:
        """As a PDF, PNG or SVG file, which is the same every time."""
        file = io.BytesIO()
        with drawing_style():
            self.savefig(file, format=kind, metadata=_UNDATED[kind])
        return file.getvalue()

    def _repr_svg_(self) -> str:
        svg = self.encoded("svg").decode()
        return svg[svg.index("<svg") :]


def draw(charts: Sequence[Chart], titles: bool = False) -> Picture:
    """The charts side by side in one figure, each with its legend below it."""
    with drawing_style():
        figure, legend_rows = Picture(), 0
        for index, chart in enumerate(charts):
            axes = figure.add_subplot(1, len(charts), index + 1)
            axes.locator_params(nbins=5)
            axes.set(xlabel=shortened(chart.x_label, 4.4), ylabel=shortened(chart.y_label, 2.6))
            if titles:
                axes.set_title(chart.title, weight="bold")
            if legend := chart.draw(axes):
                rows = _add_legend(figure, legend, centre=(index + 0.5) / len(charts))
                legend_rows = max(legend_rows, rows)
        below = LINE_HEIGHT * legend_rows
        height = max(chart.height() for chart in charts) + below + 0.3 * titles
        figure.set_size_inches(_WIDTH * len(charts), height)
        # `figure.tight_layout()` would leave an engine attached, and then saving draws twice.
        TightLayoutEngine(rect=(0, below / height, 1, 1)).execute(figure)
    return figure


def _add_legend(figure: Figure, legend: Legend, centre: float) -> int:
    """Put a legend at the bottom, in as many columns as fit. Returns its number of rows."""
    symbols = [symbol for symbol, _ in legend]
    labels = [shortened(label, _WIDTH - 2 * _SYMBOL) for _, label in legend]
    columns = int(_WIDTH / (max(map(text_width, labels)) + _SYMBOL))
    figure.legend(symbols, labels, loc="lower center", bbox_to_anchor=(centre, 0), ncols=columns)
    return math.ceil(len(labels) / columns)
