"""A report's content, and its HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined, Template

from dynvcg.errors import InputError, did_you_mean
from dynvcg.reports.charts import Chart
from dynvcg.reports.figures import Picture, draw
from dynvcg.wording import decimals, printable

OVERVIEW = "overview"  # the first two charts in one figure
MAX_ROWS = 200  # of a table


@dataclass
class Contents:
    """The result of a run or a study, as plain data."""

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    findings: list[str]
    folder: Path | None

    @property
    def kind(self) -> str:
        return str(self.summary["kind"])


@dataclass
class Table:
    title: str
    frame: pd.DataFrame  # its columns are the headings
    caption: str = ""

    def view(self) -> dict[str, Any]:
        """Every cell as text. Numbers share the decimals that suit the typical column."""
        shown = self.frame.head(MAX_ROWS)
        columns = [shown.iloc[:, index] for index in range(shown.shape[1])]
        sizes = shown.select_dtypes("float").abs().max()
        places = decimals([sizes[sizes > 0].median()])
        cut = f" The first {MAX_ROWS} of {len(self.frame):,} rows are shown."
        return {
            "title": self.title,
            "caption": self.caption + cut * (len(self.frame) > MAX_ROWS),
            "headings": list(shown.columns),
            "numeric": [column.dtype.kind in "iuf" for column in columns],
            "rows": list(zip(*(_cells(column, places) for column in columns), strict=True)),
        }


@dataclass
class Page:
    title: str
    facts: str  # one line, under the title
    findings: Sequence[str]
    charts: Sequence[Chart]
    tables: Sequence[Table]

    def html(self, whole: bool = True) -> str:
        """A file that needs no other or, for a notebook, its opening as a fragment."""
        charts, tables = (self.charts, self.tables) if whole else (self.charts[:2], self.tables[:1])
        return _template().render(
            page=self,
            whole=whole,
            figures=[(chart, draw([chart])._repr_svg_()) for chart in charts],
            tables=[table.view() for table in tables],
        )

    @property
    def figure_names(self) -> list[str]:
        return [OVERVIEW, *(chart.name for chart in self.charts)] if self.charts else []

    def figure(self, name: str) -> Picture:
        """A single chart has no title, since a paper gives it a caption."""
        if name not in self.figure_names:
            raise InputError(
                f"there is no figure {name!r}: {did_you_mean(name, self.figure_names)}"
            )
        if name == OVERVIEW:
            return draw(self.charts[:2], titles=True)
        return draw([next(chart for chart in self.charts if chart.name == name)])


def _cells(column: "pd.Series[Any]", places: int) -> list[str]:
    spec = {"i": ",", "u": ",", "f": f"z,.{places}f"}.get(column.dtype.kind, "")
    return [
        "" if absent else printable(format(cell, spec))
        for cell, absent in zip(column.tolist(), column.isna(), strict=True)
    ]


@cache
def _template() -> Template:
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.filters["printable"] = printable
    return jinja.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
