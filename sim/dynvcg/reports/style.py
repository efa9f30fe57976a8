"""How figures look, whatever the user's matplotlib settings are."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from dynvcg.wording import printable

# Okabe and Ito's palette, which colour-blind readers can tell apart, without its faint yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
INK, GREY = "#1f2328", "#6e7781"
LINE_HEIGHT = 0.21  # of text, in inches
_MARKERS = "os^Dv"
_FONT, _SIZE = "DejaVu Sans", 9  # matplotlib ships it
_DRAWING = threading.RLock()  # all threads share matplotlib's settings and the warning filters

_SETTINGS: dict[Any, Any] = {
    **{key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"},
    "text.parse_math": False,  # `$a_$` is a name
    "svg.fonttype": "none",
    "svg.hashsalt": "dynvcg",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "font.size": _SIZE,
    "font.sans-serif": [_FONT, "Helvetica", "Arial"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-7, 7),
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,  # a fixed place saves measuring every label
    "grid.color": "#e6e8eb",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "savefig.dpi": 200,
}


@contextmanager
def drawing_style() -> Iterator[None]:
    """Apply the settings above. Characters that the font lacks give no warning, because in SVG
    the viewer's fonts draw them."""
    with _DRAWING, matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def line_style(index: int, points: int = 1) -> dict[str, Any]:
    """The colour and marker of a series. The marker identifies it in black-and-white print."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markevery": None if points <= 20 else [points - 1],
    }


@lru_cache(maxsize=1024)
def text_width(text: str) -> float:
    """The width of a label in inches."""
    font = FontProperties(family=[_FONT], size=_SIZE)
    with _DRAWING, warnings.catch_warnings(action="ignore"):
        return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def shortened(name: object, inches: float) -> str:
    """A label of at most this width. The middle is cut, as names often differ at the end."""
    label = text = printable(name)
    keep = min(len(text), 60)
    while len(label) > 60 or text_width(label) > inches:
        keep = int(keep * 0.85)
        label = f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
    return label
