"""What every chart has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from dynvcg.reports.style import shortened, text_width

MAX_ROWS = 20  # names along an axis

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


def name_columns(axes: Axes, names: Sequence[str]) -> None:
    """Label x = 0, 1, 2... The labels are tilted if they are too wide to stand side by side."""
    step = math.ceil(len(names) / MAX_ROWS)
    labels = [shortened(name, 1.4) for name in names[::step]]
    axes.set_xticks(range(0, len(names), step), labels)
    axes.set_xlim(-0.5, len(names) - 0.5)
    if (max(map(text_width, labels)) + 0.1) * len(labels) > 3.2:
        for label in axes.get_xticklabels():
            label.set(rotation=35, ha="right", rotation_mode="anchor")
