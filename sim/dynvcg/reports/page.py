"""A report's content, and its HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, StrictUndefined, Template

from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.market import Floats
from dynvcg.reports.charts.base import Chart
from dynvcg.reports.crowds import KEPT_ROWS, MOST_ROWS
from dynvcg.reports.figures import Picture, draw
from dynvcg.reports.terms import terms_in
from dynvcg.wording import cell_text, decimals, printable

OVERVIEW = "overview"  # the first two charts in one figure
MAX_ROWS = 200  # of a table


class Event(NamedTuple):
    round: int
    text: str
    recovery: str


@dataclass
class Contents:
    """The result of a run or a study, as plain data."""

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    findings: list[str]
    folder: Path | None
    events: Sequence[Event]

    @property
    def kind(self) -> str:
        return str(self.summary["kind"])

    def by_bidder(self, column: str) -> Floats:
        """[episodes, bidders]: a column of a run's table of bidders."""
        return self.tables["bidders"][column].to_numpy().reshape(len(self.tables["episodes"]), -1)


@dataclass
class Table:
    title: str
    frame: pd.DataFrame  # its columns are the headings
    caption: str = ""
    command: str = ""  # for the reader to copy

    def as_text(self) -> dict[str, Any]:
        """What the template shows. All numbers get the decimal places of the median column."""
        shown = self.frame.head(MAX_ROWS)
        sizes = shown.head(KEPT_ROWS).select_dtypes("float").abs().max()  # not a crowd's total
        places = decimals([sizes[sizes > 0].median()])
        cut = f" The first {MAX_ROWS} of {len(self.frame):,} rows are shown."
        return {
            "title": self.title,
            "caption": self.caption + cut * (len(self.frame) > MAX_ROWS),
            "command": self.command,
            "long": len(shown) > MOST_ROWS,
            "headings": list(shown.columns),
            "numeric": [dtype.kind in "iuf" for dtype in shown.dtypes],
            "rows": [[cell_text(cell, places) for cell in row] for row in rows_of(shown)],
        }


@dataclass
class Page:
    title: str
    facts: str  # one line, under the title
    findings: Sequence[str]
    charts: Sequence[Chart]
    tables: Sequence[Table]

    def html(self, whole: bool = True) -> str:
        """A complete HTML file or, for a notebook, a fragment with the first figures and table."""
        charts, tables = (self.charts, self.tables) if whole else (self.charts[:2], self.tables[:1])
        texts = [self.facts, *self.findings, *(f"{c.title} {c.caption}" for c in charts)]
        return _template().render(
            terms=terms_in(" ".join(texts)) if whole else {},
            page=self,
            whole=whole,
            figures=[(chart, draw([chart])._repr_svg_()) for chart in charts],
            tables=[table.as_text() for table in tables],
        )

    @property
    def figure_names(self) -> list[str]:
        return [OVERVIEW, *(chart.name for chart in self.charts)] if self.charts else []

    def figure(self, name: str) -> Picture:
        """The figure with this name. A single chart has no title, as a paper adds a caption."""
        if name not in self.figure_names:
            raise InputError(
                f"there is no figure {name!r}: {did_you_mean(name, self.figure_names)}"
            )
        if name == OVERVIEW:
            return draw(self.charts[:2], titles=True)
        return draw([next(chart for chart in self.charts if chart.name == name)])


def rows_of(frame: pd.DataFrame) -> list[list[object]]:
    """The cells as Python values. Missing ones are empty text."""
    return list(frame.astype(object).where(frame.notna(), "").to_numpy().tolist())


@cache
def _template() -> Template:
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.filters["printable"] = printable
    return jinja.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
