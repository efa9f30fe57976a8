"""Charts as matplotlib figures."""

import io
import math
from collections.abc import Sequence

from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from dynvcg.reports.charts import Chart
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
    """The charts side by side in one figure."""
    with drawing_style():
        figure = Picture()
        panels = figure.subfigures(1, len(charts), squeeze=False)[0]
        heights = []
        for chart, panel in zip(charts, panels, strict=True):
            heights.append(_draw_panel(chart, panel))
            if titles:
                panel.suptitle(chart.title, weight="bold")
        figure.set_size_inches(_WIDTH * len(charts), max(heights) + 0.3 * titles)
        # Once only: an engine that is attached to the figure would draw everything twice.
        ConstrainedLayoutEngine(w_pad=0.1).execute(figure)
    return figure


def _draw_panel(chart: Chart, panel: SubFigure) -> float:
    """Draw a chart with its legend, and return the height in inches that they need."""
    axes = panel.add_subplot()
    axes.locator_params(nbins=5)
    axes.set(xlabel=shortened(chart.x_label, 4.4), ylabel=shortened(chart.y_label, 2.6))
    if not (legend := chart.draw(axes)):
        return chart.height()
    labels = [shortened(label, _WIDTH - 2 * _SYMBOL) for _, label in legend]
    columns = int(_WIDTH / (max(map(text_width, labels)) + _SYMBOL))
    panel.legend(
        [symbol for symbol, _ in legend], labels, loc="outside lower center", ncols=columns
    )
    return chart.height() + LINE_HEIGHT * math.ceil(len(labels) / columns)
