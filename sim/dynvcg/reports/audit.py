"""The page of an audit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dynvcg.reports.bid_chart import Bids
from dynvcg.reports.charts import MAX_ROWS_WITH_NOTES, Chart, Lines, Series
from dynvcg.reports.page import Contents, Page, Table
from dynvcg.reports.replay import replay_command
from dynvcg.reports.studies import BARS, PAIRED, intervals, study_page, titled
from dynvcg.wording import number

_TITLES = {"truthfulness": "Lie", "coalition": "Joint lie", "rationality": "Harmful lie"}
_NAMES = {"truthfulness": "lie", "coalition": "coalition", "rationality": "harm"}


def audit_page(result: Contents) -> Page:
    tables, promises = result.tables, result.summary["promises"]
    deviations, rationality = tables["deviations"], tables["rationality"]
    regret = tables["efficiency"]["regret"].to_numpy(float)
    lies = list(_lies(tables["reports"], result.summary)) if "reports" in tables else []
    charts = [
        intervals(
            deviations,
            (deviations["bidder"] + ": " + deviations["strategy"]).tolist(),
            ("gain", "low", "high"),
            notes=[f"rivals: {rivals}" for rivals in deviations["rivals"]],
            name="deviations",
            title="Gain by deviation",
            caption=f"The best deviations found, measured on fresh seeds, {PAIRED}. {BARS}",
            x_label="gain per round",
        ),
        *(chart for chart in lies if chart.name.startswith("lie")),
        intervals(
            rationality,
            rationality["bidder"].tolist(),
            ("utility", "low", "high"),
            notes=[f"rivals: {rivals}" for rivals in rationality["rivals"]],
            name="rationality",
            title="Truthful bidders' utility",
            caption=f"Worst first. Individual rationality promises at least 0. {BARS}",
            x_label="utility per round",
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
            level_label="the promised limit",
        ),
        *(chart for chart in lies if chart.name.startswith("coalition")),
    ]
    verdicts = pd.DataFrame(
        [
            [name, found["verdict"], found["value"], *(found["ci"] or [None] * 2), found["limit"]]
            for name, found in promises.items()
        ],
        columns=["promise", "verdict", "value", "low", "high", "limit"],
    ).astype(dict.fromkeys(("value", "low", "high", "limit"), float))
    command = replay_command(result.summary, "scenario.toml")
    return study_page(
        result,
        charts,
        Table(
            "Promises",
            verdicts,
            "The value is the welfare regret, utility or gain that decides the verdict.",
        ),
        _readable(
            "Deviations",
            deviations,
            "deviations.csv has a spec for each, which replays it." * ("spec" in deviations)
            + f" To replay the first, run this in the results folder: {command}" * bool(command),
        ),
        _readable("Truthful bidders", rationality),
        _readable(
            "Coalitions",
            tables.get("coalitions", pd.DataFrame()),
            "Their members' joint gain. VCG does not promise to prevent it, so it changes no "
            "verdict.",
        ),
    )


def _readable(title: str, table: pd.DataFrame, caption: str = "") -> Table:
    table = table.drop(columns=["family", "spec"], errors="ignore")
    return titled(title, table.rename(columns={"sentence": "the lie"}), caption)


def _lies(reports: pd.DataFrame, summary: dict[str, object]) -> Iterator[Chart]:
    market = "" if summary["markets"] == "own" else " The values are those of the first market."
    for (kind, rank), rows in reports.groupby(["kind", "rank"], sort=False):
        first = rows.iloc[0]
        who, figure = first["scored"], number(first["figure"])
        caption = {
            "truthfulness": f"In it, {who} {first['sentence']}. She gains {figure} per round "
            f"(rivals: {first['rivals']}).",
            "coalition": f"In it, {first['sentence']}. Together they gain {figure} per round.",
            "rationality": f"In it, {first['sentence']}. Then {who}, who is truthful, earns "
            f"{figure} per round.",
        }[str(kind)]
        edges = np.unique(rows[["start", "stop"]]) / rows["stop"].max()
        shape = len(rows) // (len(edges) - 1), len(edges) - 1
        cells = rows.iloc[:: shape[1]]
        # The liars share the rows that there is room for.
        order = np.argsort(cells.groupby("bidder").cumcount().to_numpy(), kind="stable")
        order[:MAX_ROWS_WITH_NOTES].sort()
        cells = cells.iloc[order]
        whose = cells["bidder"] + ": " if kind != "truthfulness" else ""
        yield Bids(
            name=f"{_NAMES[str(kind)]}-{rank}",
            title=f"{_TITLES[str(kind)]} {'against' if kind == 'rationality' else 'of'} {who}",
            caption=caption + market,
            x_label="her value, then her bid in each part of the run",
            rows=(whose + cells["receives"]).tolist(),
            notes=[f"in {state}" for state in cells["state"]],
            values=cells["value"].to_numpy(float),
            bids=rows["bid"].to_numpy(float).reshape(shape)[order],
            delays=rows["delay"].to_numpy(int).reshape(shape)[order],
            edges=edges,
        )
