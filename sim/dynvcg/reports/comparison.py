"""The page that compares several runs."""

from collections.abc import Iterator, Sequence

import pandas as pd

from dynvcg.errors import InputError
from dynvcg.reports.charts import Lines
from dynvcg.reports.page import Contents, Page, Table
from dynvcg.reports.run import REGRETS, by_episode
from dynvcg.wording import listed, number, printable

_SETTINGS = ("scenario", "mechanism", "rounds", "seed")


def comparison_page(results: Sequence[Contents]) -> Page:
    for result in results:
        if result.kind != "run":
            where = result.folder or "one result"
            raise InputError(f"only runs can be compared, and {where} holds this: {result.kind}")
    labels = _labels(results)
    runs = pd.DataFrame(
        {
            "run": label,
            **{key: summary[key] for key in (*_SETTINGS, "welfare", "revenue")},
            **{f"{side} regret": summary["regret"][side] for side in REGRETS},
            "lowest utility": min(summary["utilities"].values()),
        }
        for label, summary in zip(labels, (result.summary for result in results), strict=True)
    ).astype({"seed": str})
    charts = [
        Lines(
            name=f"regret-{side}",
            title=title,
            caption="Against each run's own offline VCG, averaged over the run so far.",
            x_label="rounds",
            y_label="regret a round",
            series=[
                by_episode(result, f"regret_{side}", label)
                for result, label in zip(results, labels, strict=True)
            ],
            log_x=True,
            log_y=True,
        )
        for side, title in zip(
            REGRETS, ("Welfare regret", "The seller's regret", "The bidders' regret"), strict=True
        )
    ]
    utilities = pd.DataFrame([result.summary["utilities"] for result in results], labels).T
    return Page(
        f"{len(results)} runs compared",
        f"Of {listed(runs['scenario'].unique().tolist())}. Figures are averages a round.",
        list(_findings(runs, results)),
        charts,
        [
            Table("Runs", runs),
            Table("Utilities", utilities.reset_index(names="bidder", allow_duplicates=True)),
        ],
    )


def _labels(results: Sequence[Contents]) -> list[str]:
    """The shortest names that tell the runs apart: their folders', or else what differs."""
    if all(folders := [result.folder for result in results]):
        paths = [folder.absolute() for folder in folders if folder]
        for names in ([p.name for p in paths], [f"{p.parent.name}/{p.name}" for p in paths]):
            if len(set(names)) == len(results):
                return [printable(name) for name in names]
    varied = [key for key in _SETTINGS if len({result.summary[key] for result in results}) > 1]
    return [
        ", ".join([f"run {place}", *(f"{key} {result.summary[key]}" for key in varied)])
        for place, result in enumerate(results, 1)
    ]


def _findings(runs: pd.DataFrame, results: Sequence[Contents]) -> Iterator[str]:
    for column, noun in (("welfare regret", "Welfare regret"), ("revenue", "Revenue")):
        ranked = runs.sort_values(column, kind="stable")
        (least, *_, most), (low, *_, high) = ranked["run"], ranked[column]
        if low == high:
            yield f"{noun} was {number(low)} a round in every run."
        else:
            yield (
                f"{noun} was lowest in {least} ({number(low)} a round) and highest in {most} "
                f"({number(high)})."
            )
    if losing := runs["run"][runs["lowest utility"] < 0].tolist():
        yield f"A bidder lost money in {listed(losing)}."
    if single := runs["run"][[result.summary["episodes"] == 1 for result in results]].tolist():
        yield f"The seller never updated in {listed(single)}."
    if varied := [key for key in _SETTINGS if runs[key].nunique() > 1]:
        yield f"The runs differ in {listed(varied)}."
    if any(result.summary["offline"] != results[0].summary["offline"] for result in results):
        yield "Their markets differ, so each run has its own offline VCG to be measured against."
    yield "Each run is one sample. For differences with confidence intervals, use `dynvcg sweep`."
