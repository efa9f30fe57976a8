"""The page of an audit."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from dynvcg.reports.charts.base import Chart
from dynvcg.reports.charts.grids import Bids
from dynvcg.reports.charts.lines import Lines, Series
from dynvcg.reports.charts.rows import (
    MAX_ROWS_WITH_NOTES,
)
from dynvcg.reports.headings import replay_command
from dynvcg.reports.page import Contents, Page, Table
from dynvcg.reports.studies import BARS, PAIRED, intervals, study_page, titled
from dynvcg.wording import number

_LIES = {  # by kind: the name, title and caption of its chart
    "truthfulness": (
        "lie",
        "{place} lie, by {who}",
        "{who} {does}. She gains {figure} per round (rivals: {rivals}).",
    ),
    "coalition": (
        "coalition",
        "Joint lie of {who}",
        "{does}. Together they gain {figure} per round.",
    ),
    "rationality": (
        "harm",
        "Harmful lie against {who}",
        "{does}. Then {who}, who is truthful, earns {figure} per round.",
    ),
}
_PLACES = {1: "The best", 2: "A second", 3: "A third"}
_ONLY_IN_FILES = ["family", "spec", "search_gain", "changes_allocation"]


def audit_page(result: Contents) -> Page:
    tables, promises = result.tables, result.summary["promises"]
    deviations, rationality = tables["deviations"], tables["rationality"]
    regret = tables["efficiency"]["regret"].to_numpy(float)
    lies = list(_lies(tables["reports"], result.summary)) if "reports" in tables else []
    charts = [
        _cases(
            deviations,
            "gain",
            deviations["bidder"] + ": " + deviations["strategy"],
            name="deviations",
            title="Gain by deviation",
            caption=f"The best deviations found, measured on fresh seeds. {PAIRED} {BARS}",
        ),
        *(chart for chart in lies if chart.name.startswith("lie")),
        _cases(
            rationality,
            "utility",
            rationality["bidder"],
            name="rationality",
            title="Truthful bidders' utility",
            caption=f"Worst first. Individual rationality promises at least 0. {BARS}",
        ),
        *(chart for chart in lies if chart.name.startswith("harm")),
        Lines(
            name="efficiency",
            title="Welfare regret when all are truthful",
            caption="Offline VCG's welfare minus the run's, in each replicate.",
            x_label="replicate, from the lowest regret to the highest",
            y_label="regret per round",
            series=[
                Series(
                    "",
                    np.arange(1.0, len(regret) + 1),
                    np.sort(regret),
                    level=promises["efficiency"]["limit"],
                )
            ],
            level_label="the limit for efficiency",
        ),
        *(chart for chart in lies if chart.name.startswith("coalition")),
    ]
    verdicts = pd.DataFrame(
        [
            [name, one["verdict"], one["value"], *(one["ci"] or [None] * 2), one["limit"]]
            for name, one in promises.items()
        ],
        columns=["promise", "verdict", "value", "low", "high", "limit"],
    ).astype(dict.fromkeys(("value", "low", "high", "limit"), float))
    command = replay_command(result.summary, "scenario.toml")
    found = _readable("Deviations", deviations, "deviations.csv has more columns.")
    found.caption += " To replay the first, run this in the results folder:" * bool(command)
    found.command = command
    return study_page(
        result,
        charts,
        Table(
            "Promises",
            verdicts,
            "The value is the welfare regret, utility or gain that decides the verdict.",
        ),
        found,
        _readable("Truthful bidders", rationality),
        _readable(
            "Coalitions",
            tables.get("coalitions", pd.DataFrame()),
            "Their members' joint gain. VCG does not promise to prevent it, so it changes no "
            "verdict.",
        ),
    )


def _cases(table: pd.DataFrame, figure: str, rows: Iterable[str], **text: str) -> Chart:
    notes = [f"rivals: {rivals}" for rivals in table["rivals"]]
    text["x_label"] = f"{figure} per round"
    return intervals(table, list(rows), (figure, "low", "high"), notes=notes, **text)


def _readable(title: str, table: pd.DataFrame, caption: str = "") -> Table:
    """With the figures before the long texts, so that a narrow screen shows them."""
    table = table.drop(columns=_ONLY_IN_FILES, errors="ignore")
    last = [name for name in ("rivals", "sentence", "strategy") if name in table]
    table = table[[*table.columns.drop(last), *last]]
    return titled(title, table.rename(columns={"sentence": "the lie"}), caption)


def _lies(reports: pd.DataFrame, summary: dict[str, object]) -> Iterator[Chart]:
    market = "" if summary["markets"] == "own" else " The values are those of the first market."
    for (kind, rank), rows in reports.groupby(["kind", "rank"], sort=False):
        first = rows.iloc[0]
        name, title, caption = _LIES[str(kind)]
        words = {"who": first["scored"], "does": first["sentence"], "rivals": first["rivals"]}
        edges = np.unique(rows[["start", "stop"]]) / rows["stop"].max()
        shape = len(rows) // (len(edges) - 1), len(edges) - 1
        cells = rows.iloc[:: shape[1]]
        # The liars share the rows that there is room for.
        order = np.argsort(cells.groupby("bidder").cumcount().to_numpy(), kind="stable")
        order[:MAX_ROWS_WITH_NOTES].sort()
        cells = cells.iloc[order]
        whose = cells["bidder"] + ": " if kind != "truthfulness" else ""
        yield Bids(
            name=f"{name}-{rank}",
            title=title.format(who=first["scored"], place=_PLACES[first["rank"]]),
            caption=caption.format(**words, figure=number(first["figure"])) + market,
            x_label="her value, then her bid in each part of the run" * (len(edges) > 2),
            rows=(whose + cells["receives"]).tolist(),
            notes=[f"in {state}" for state in cells["state"]],
            values=cells["value"].to_numpy(float),
            bids=rows["bid"].to_numpy(float).reshape(shape)[order],
            delays=rows["delay"].to_numpy(int).reshape(shape)[order],
            edges=edges,
        )
