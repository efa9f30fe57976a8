"""What a run's events and budgets did, in sentences."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.results.findings.convergence import CLOSE
from dynvcg.wording import counted, listed, number

Summary = dict[str, Any]

_TOLD = 5  # if more rounds have events, they share one finding
_SLOW = 0.15  # a recovery is slow if it takes this share of its stretch
_LASTING = 0.1  # of the stretch must follow a recovery, or it may be chance
_MEMORY = 0.04  # of the stretch, is the memory to suggest
_HIDDEN = {"values", "transitions"}
_HAPPENED = {
    "joins": "{} joined",
    "leaves": "{} left",
    "values": "the values of {} changed",
    "transitions": "the transitions changed",
    "reserve": "the seller's own values changed",
    "out of budget": "{} ran out of budget",
}


def described_events(summary: Summary, episodes: pd.DataFrame) -> list[tuple[int, str, str]]:
    """For each round with events: what happened, and how this run's welfare followed."""
    recovered, described = recoveries(summary, episodes), []
    far = bool(recovered) and _usual_regret(summary, episodes) > CLOSE * summary["stake"]
    for at, events in groupby(summary.get("events", ()), key=lambda event: event["round"]):
        what = listed([_HAPPENED[e["kind"]].format(listed(e["bidders"])) for e in events], 6)
        if at not in recovered:
            how = ""
        elif (rounds := recovered[at]) is None:
            last = at == summary["stretches"][-1]["start"]
            how = f"did not recover before the {'run ended' if last else 'next event'}"
            if out := _out_of_budget(summary, at):
                how += f", with {listed(out)} out of budget"
        elif far:
            how = "fell no further behind than before the first event"
            how += f", except in the first {counted(rounds, 'round')}" if rounds else ""
        else:
            how = f"recovered within {counted(rounds, 'round')}" if rounds else "followed at once"
        described.append((at, what, how))
    return described


def _out_of_budget(summary: Summary, start: int) -> list[str]:
    """Those whom offline VCG serves in the stretch from this round, but whose budgets ran out."""
    stop = next(one["stop"] for one in summary["stretches"] if one["start"] == start)
    events = [event for event in summary["events"] if event["round"] < stop]
    gone = {name for e in events if e["kind"] == "leaves" for name in e["bidders"]}
    out = (name for e in events if e["kind"] == "out of budget" for name in e["bidders"])
    return [name for name in out if name not in gone]


def _usual_regret(summary: Summary, episodes: pd.DataFrame) -> float:
    """The welfare regret per round in the second half of the first stretch, and at least 0."""
    stop = summary["stretches"][0]["stop"]
    rows = episodes[(episodes["end"] > stop / 2) & (episodes["end"] <= stop)]
    gaps = rows["offline_welfare"] - rows["welfare"]
    return max(float(np.average(gaps, weights=rows["rounds"])), 0) if len(rows) else 0


def recoveries(summary: Summary, episodes: pd.DataFrame) -> dict[int, int | None]:
    """By each later stretch's first round: the rounds until welfare recovered, or None.

    It has recovered from the first episode in which, and after which on average, the welfare regret
    is at most that of the first stretch's second half, plus CLOSE of the gains from trade.
    """
    if not (stretches := summary.get("stretches")):
        return {}
    ends, lengths = episodes["end"].to_numpy(), episodes["rounds"].to_numpy()
    gaps, starts = (episodes["offline_welfare"] - episodes["welfare"]).to_numpy(), ends - lengths
    limit = CLOSE * summary["stake"] + _usual_regret(summary, episodes)
    found: dict[int, int | None] = {}
    for stretch in stretches[1:]:
        start, stop = stretch["start"], stretch["stop"]
        rows = np.flatnonzero((ends > start) & ((ends <= stop) | (starts <= start)))
        # The first episode may have begun before the event. All of its regret is put after it.
        rounds = (ends[rows] - np.maximum(starts[rows], start))[::-1]
        lost = (gaps * lengths)[rows][::-1]
        good = ((lost <= limit * rounds) & (lost.cumsum() <= limit * rounds.cumsum()))[::-1]
        good &= rounds.cumsum()[::-1] >= _LASTING * rounds.sum()
        found[start] = int(max(starts[rows[good.argmax()]] - start, 0)) if good.any() else None
    return found


def event_findings(summary: Summary, episodes: pd.DataFrame) -> Iterator[str]:
    recovered = recoveries(summary, episodes)
    stretches = {b["start"]: (a, b) for a, b in pairwise(summary.get("stretches", ()))}
    told = [event for event in described_events(summary, episodes) if event[0] in stretches]
    if len(told) > _TOLD:
        good = sum(rounds is not None for rounds in recovered.values())
        yield (
            f"The market changed {len(told):,} times. After {good:,} of these events, welfare "
            "recovered before the next one. The report has a table of them all."
        )
    else:
        for start, what, how in told:
            before, after = (number(stretch["offline_welfare"]) for stretch in stretches[start])
            change = f"stayed at {before}" if before == after else f"went from {before} to {after}"
            yield (
                f"In round {start:,}, {what}. Offline VCG's welfare {change} per round. This run's "
                f"welfare {how}."
            )
    hidden = {event["round"] for event in summary.get("events", ()) if event["kind"] in _HIDDEN}
    hidden = {start for start in hidden if not _out_of_budget(summary, start)}  # no memory helps
    lengths = {start: stretches[start][1]["stop"] - start for start in hidden}
    if slow := [n for at, n in lengths.items() if (r := recovered[at]) is None or r > _SLOW * n]:
        yield from _slow_seller(summary, min(slow))


def _slow_seller(summary: Summary, stretch: int) -> Iterator[str]:
    advised = max(int(float(f"{_MEMORY * stretch:.1g}")), 100)
    if summary["declared"]["offline"]:
        yield (
            "An offline mechanism takes each bidder's report once, and learns of no later change. "
            f"To follow changes, use fast-vcg with --set mechanism.memory={advised}."
        )
    elif "memory" in summary and (summary["memory"] or np.inf) > 2 * advised:
        yield (
            "The seller was slow to notice a change, because her old evidence outweighed the new. "
            f"Let her forget sooner, with --set mechanism.memory={advised}."
        )


def budget_findings(summary: Summary) -> Iterator[str]:
    if not (budgets := summary.get("budgets")):
        return
    out = [event for event in summary.get("events", ()) if event["kind"] == "out of budget"]
    out_from = {name: event["round"] for event in out for name in event["bidders"]}
    spending = [
        f"{name} spent {number(own['spent'])} of {number(own['budget'])}"
        + (f" (out from round {out_from[name]:,})" if name in out_from else "")
        for name, own in sorted(budgets.items(), key=lambda item: item[0] not in out_from)
    ]
    yield f"Budgets: {listed(spending)}."
    yield (
        "Liquid welfare, in which a bidder's value counts only up to her budget, was "
        f"{number(summary['liquid_welfare'])} per round. Offline VCG is computed without budgets."
    )
