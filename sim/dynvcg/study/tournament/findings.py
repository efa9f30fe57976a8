"""What a tournament found, in sentences.

`ranked` is the table of standings. Its index is each strategy's number, and truthful bidding is 0.
`tied` lists for each rank the other ranks that it can't be told from.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from dynvcg.study.common.reporting import interval
from dynvcg.wording import listed, number


def ranking(ranked: pd.DataFrame, tied: list[list[int]]) -> Iterator[str]:
    """The winner, the ties, and the strategy that lowers welfare most."""
    best = ranked.drop(0).iloc[0]
    name = best["strategy"]
    gain = f"{number(best['gain'])} per round ({interval(best['gain_low'], best['gain_high'])})"
    if ranked.index[0] == 0:
        yield f"Truthful bidding ranks first. A switch to the second, {name}, gains {gain}."
    else:
        yield f"{name} ranks first: over truthful bidding in the same seat it gains {gain}."
    close = [f"{rank} and {rank + 1}" for rank, others in enumerate(tied, 1) if rank + 1 in others]
    if close:
        yield f"These replicates can't tell apart ranks {', nor '.join(close)}."
    elif not any(tied):
        yield "All differences between ranks are statistically significant."
    worst = ranked.sort_values("welfare_effect", kind="stable").iloc[0]
    if worst["welfare_effect_high"] < 0:
        yield (
            f"{worst['strategy']} lowers welfare most: one bidder who adopts it changes welfare "
            f"by {number(worst['welfare_effect'])} and revenue by "
            f"{number(worst['revenue_effect'])} per round."
        )


def truthful_equilibrium(row: "pd.Series[Any]", tolerance: float, unranked: int) -> str:
    """From the row of the profile in which all are truthful. `unranked` entrants failed."""
    verb = {"yes": "is", "no": "is not", "unclear": "may or may not be"}[row["equilibrium"]]
    if unranked:
        verb += ", among the strategies that finished,"
    doubt = ""
    if row["equilibrium"] == "unclear" and row["low"] > tolerance:
        doubt = "; among so many deviations that may be chance"
    return (
        f"Truthful bidding by all {verb} an equilibrium, to within {number(tolerance)} per round: "
        f"the deviation that decides this, {row['deviation']} by {row['bidder']}, gains "
        f"{number(row['gain'])} ({interval(row['low'], row['high'])}){doubt}."
    )


def equilibria(profiles: pd.DataFrame, full: bool) -> str:
    """How many profiles are equilibria. `full` is whether all profiles were played."""
    among = "profiles" if full else "profiles in which all play the same strategy"
    counts = Counter(profiles["equilibrium"])
    return (
        f"Approximate equilibria among the {len(profiles):,} {among}: {counts['yes']:,} yes, "
        f"{counts['no']:,} no and {counts['unclear']:,} unclear."
    )


def coverage(entered: list[str], bidders: int) -> Iterator[str]:
    if len(entered) < bidders:
        yield (
            f"Of {bidders:,} bidders, this tournament covers {listed(entered, 6)}. The others were "
            "always truthful. To choose who takes part, use --bidder."
        )


def population(
    end: dict[str, Any], tolerance: float, ranked: pd.DataFrame, tied: list[list[int]]
) -> Iterator[str]:
    """Where the replicator dynamics end, from the summary's `population`."""
    labels = list(ranked["strategy"])
    shares = sorted(end["shares"].items(), key=lambda item: -item[1])
    if left := [f"{share:.0%} {label}" for label, share in shares if share >= 0.005]:
        changing = ", and is still changing" * (end["gain"] > tolerance)
        leader, doubt = shares[0][0], ""
        if rivals := listed([labels[rank - 1] for rank in tied[labels.index(leader)]]):
            doubt = f" That may be chance: these replicates can't tell {leader} from {rivals}."
        yield (
            f"A population that imitates the strategies that earn more ends as {listed(left, 5)}"
            f"{changing}.{doubt}"
        )
