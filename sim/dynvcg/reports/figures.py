"""Charts as matplotlib figures.

Margins come from the labels' widths, as matplotlib's layout engines would draw everything twice.
"""

import io
from collections.abc import Sequence

from matplotlib.figure import Figure

from dynvcg.reports.charts import Chart, Key
from dynvcg.reports.style import fitted, house_style, width_of

_WIDTH, _RIGHT, _LINE, _TITLE = 5.4, 0.3, 0.2, 0.32  # inches
_HANDLE = 0.5  # a legend entry's width, less its label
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
        with house_style():
            self.savefig(file, format=kind, metadata=_UNDATED[kind])
        return file.getvalue()

    def _repr_svg_(self) -> str:
        svg = self.encoded("svg").decode()
        return svg[svg.index("<svg") :]


def draw(charts: Sequence[Chart], titles: bool = False) -> Picture:
    """The charts side by side."""
    with house_style():
        rooms = [chart.room() for chart in charts]
        keys = [_wrapped(chart.key()) for chart in charts]
        bottom, height = max(room.bottom for room in rooms), max(room.height for room in rooms)
        key_rows = max(-(-len(key) // columns) for key, columns in keys)
        key_top = bottom + height + 0.15 + _LINE * key_rows
        figure = Picture(figsize=(_WIDTH * len(charts), key_top + (_TITLE if titles else 0.05)))
        wide, tall = figure.get_size_inches()
        for index, (chart, room, (key, columns)) in enumerate(
            zip(charts, rooms, keys, strict=True)
        ):
            edge, inner = index * _WIDTH, _WIDTH - room.left - _RIGHT
            box = (edge + room.left) / wide, bottom / tall, inner / wide, height / tall
            axes = figure.add_axes(box)
            axes.locator_params("y", nbins=5)
            axes.locator_params("x", nbins=int(inner / 0.75))
            chart.draw(axes)
            axes.set_xlabel(fitted(chart.x_label, inner + _RIGHT))
            axes.set_ylabel(fitted(chart.y_label, height + 0.3))
            axes.xaxis.set_label_coords(0.5, (0.24 - room.bottom) / height)
            axes.yaxis.set_label_coords((0.2 - room.left) / inner, 0.5)
            corner = (edge + 0.08) / wide, key_top / tall
            if key:
                handles, labels = zip(*key, strict=True)
                tight = {"borderaxespad": 0, "borderpad": 0.2, "columnspacing": 1}
                figure.legend(
                    handles, labels, loc="upper left", bbox_to_anchor=corner, ncols=columns, **tight
                )
            if titles:
                figure.text(corner[0], corner[1] + 0.09 / tall, chart.title, size=11, weight="bold")
    return figure


def _wrapped(key: Key) -> tuple[Key, int]:
    """A legend's entries cut to fit, and the most columns that they can stand in."""
    key = [(handle, fitted(label, _WIDTH - 2 * _HANDLE)) for handle, label in key]
    widths = [width_of(label) + _HANDLE for _, label in key]
    widest = sorted(widths, reverse=True)
    return key, max((n for n in range(1, len(key) + 1) if sum(widest[:n]) < _WIDTH), default=1)
