"""The page that compares several runs."""

from collections.abc import Iterator, Sequence

import pandas as pd

from dynvcg.errors import InputError
from dynvcg.reports.events import marked
from dynvcg.reports.headings import seller_learns
from dynvcg.reports.page import Contents, Page, Table
from dynvcg.reports.run import by_episode, regret_chart
from dynvcg.reports.run_tables import REGRETS
from dynvcg.wording import listed, number, printable

_SETTINGS = ("scenario", "mechanism", "rounds", "seed")


def comparison_page(results: Sequence[Contents]) -> Page:
    for result in results:
        if result.kind != "run":
            where = result.folder or "one result"
            raise InputError(f"only runs can be compared, and {where} holds this: {result.kind}")
    labelled = dict(zip(_labels(results), results, strict=True))
    runs = pd.DataFrame(
        {
            "run": label,
            **{key: run.summary[key] for key in (*_SETTINGS, "welfare", "revenue")},
            **{title.lower(): run.summary["regret"][side] for side, title in REGRETS.items()},
            "lowest utility": min(run.summary["utilities"].values()),
        }
        for label, run in labelled.items()
    ).astype({"seed": str})
    charts = [
        regret_chart(
            f"regret-{side}",
            title,
            "Offline VCG's average in the same market, minus the run's average so far.",
            [by_episode(run, f"regret_{side}", label) for label, run in labelled.items()],
        )
        for side, title in REGRETS.items()
    ]
    utilities = pd.DataFrame([run.summary["utilities"] for run in results], list(labelled)).T
    same_events = len({str(result.summary.get("events")) for result in results}) == 1
    return Page(
        f"{len(results)} runs compared",
        f"Scenarios: {listed(runs['scenario'].unique().tolist())}. Figures are averages per round.",
        list(_findings(runs, results)),
        marked(charts, max(results, key=lambda run: run.summary["rounds"]))
        if same_events
        else charts,
        [
            Table("Runs", runs),
            Table("Utilities", utilities.reset_index(names="bidder", allow_duplicates=True)),
        ],
    )


def _labels(results: Sequence[Contents]) -> list[str]:
    """A different name for each run: that of its folder, or else the settings that differ."""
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
            yield f"{noun} was {number(low)} per round in every run."
        else:
            yield (
                f"{noun} was lowest in {least} ({number(low)} per round) and highest in {most} "
                f"({number(high)})."
            )
    if losing := runs["run"][runs["lowest utility"] < 0].tolist():
        yield f"A bidder lost money in {listed(losing)}."
    never = [seller_learns(run.summary) and run.summary["episodes"] == 1 for run in results]
    if single := runs["run"][never].tolist():
        yield f"The seller never updated her policy in {listed(single)}."
    if varied := [key for key in _SETTINGS if runs[key].nunique() > 1]:
        yield f"The runs differ in {listed(varied)}."
    if any(result.summary["offline"] != results[0].summary["offline"] for result in results):
        yield "The markets differ, so each run is compared with offline VCG in its own market."
    yield "Each run is one sample. For differences with confidence intervals, use `dynvcg sweep`."
