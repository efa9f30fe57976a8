"""Tables and wording that all studies use."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.study.common.matches import Failure, Match, Plan, measure, payments, utilities
from dynvcg.study.common.runner import MatchRunner
from dynvcg.wording import number


def match_table(runner: MatchRunner, seeds: Sequence[int]) -> pd.DataFrame:
    """A row for each match and seat, for matches that share their bidders."""
    matches, plan = list(runner.asked), runner.plan
    scores, bidders = runner.scores(matches), plan.instances[0].model.auction.bidders
    replicates = {seed: replicate for replicate, seed in enumerate(seeds)}
    numbers, played = np.unique([match.entrants for match in matches], return_inverse=True)
    labels = np.array([plan.entrant(number).label for number in numbers.tolist()], object)
    by_match = pd.DataFrame(
        {
            "match": range(len(matches)),
            "replicate": [replicates[match.seed] for match in matches],
            "seed": [match.seed for match in matches],
        }
    )
    by_seat = by_match.loc[by_match.index.repeat(len(bidders))].reset_index(drop=True)
    return by_seat.assign(
        bidder=bidders * len(matches),
        strategy=labels[played.ravel()],
        utility=utilities(scores).ravel(),
        payment=payments(scores).ravel(),
        **{name: measure(scores, name).repeat(len(bidders)) for name in ("welfare", "revenue")},
    )


def failure_table(plan: Plan, failures: Mapping[Match, Failure]) -> pd.DataFrame:
    rows = [
        (
            match.seed,
            " | ".join(plan.labels(match)),
            "" if failure.culprit is None else plan.entrant(failure.culprit).label,
            failure.cause,
        )
        for match, failure in failures.items()
    ]
    columns = {"seed": "int64", "strategies": "string", "culprit": "string", "cause": "string"}
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


def failure_findings(failures: pd.DataFrame, matches: int) -> list[str]:
    return [
        f"{len(rows):,} of {matches:,} matches are missing"
        + (f" because {culprit!s} failed" if culprit else "")
        + f": {rows['cause'].iloc[0].rstrip('.')}."
        for culprit, rows in failures.groupby("culprit", sort=False)
    ]


def interval(low: Any, high: Any) -> str:
    if math.isnan(low):
        return "too few replicates for an interval"
    return f"95% interval {number(low)} to {number(high)}"


def jsonable(node: Any) -> Any:
    """Plain values, with a table as its rows and None for NaN."""
    if isinstance(node, pd.DataFrame):
        node = node.to_dict("records")
    if isinstance(node, Mapping):
        return {key: jsonable(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [jsonable(value) for value in node]
    if isinstance(node, np.generic | np.ndarray):
        node = node.item()
    return None if pd.isna(node) else node
