"""What a run with sealed bids, or with bidders who learn, showed, in sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.results.convergence import CLOSE, start_of_last_tenth
from dynvcg.wording import number


def unsettled_revenue(summary: dict[str, Any], episodes: pd.DataFrame) -> Iterator[str]:
    """One finding if a sealed-bid auction's revenue was still changing, and otherwise none."""
    ends, late = episodes["end"].to_numpy(), start_of_last_tenth(episodes)
    middle = int(np.searchsorted(ends, 0.4 * ends[-1], side="right"))
    if not summary["learners"] or middle == late:
        return
    before, recent = (
        np.average(rows["revenue"], weights=rows["rounds"])
        for rows in (episodes[middle:late], episodes[late:])
    )
    if abs(recent - before) > CLOSE * summary["stake"] > 0:
        yield (
            f"The bids have not settled: revenue was {number(before)} per round in the middle of "
            f"the run, and {number(recent)} at its end. Raise `rounds` to see where they lead."
        )


def auction_findings(summary: dict[str, Any], bidders: pd.DataFrame) -> Iterator[str]:
    """Why a sealed-bid auction's welfare differs from offline VCG's."""
    sealed, gap = summary["sealed"], summary["offline"]["welfare"] - summary["welfare"]
    if not bidders["units"].any():
        yield "Nothing was sold, because no bid at or above the reserve reached the seller in time."
        return
    if sealed["value_known"] == "before":
        yield (
            "Bidders saw each round's drawn value before they bid, and welfare counts those draws. "
            "Offline VCG knows only mean values, so this auction can exceed its welfare."
        )
    if sealed["sales_move_market"] and gap > 0.01 * summary["stake"]:
        yield (
            "Sales move this market. A sealed-bid auction sells to today's highest bids, and "
            "ignores their effect on later rounds. `dynvcg compare` shows what that costs."
        )


def learning(summary: dict[str, Any], bidders: pd.DataFrame) -> Iterator[str]:
    """How the learners' bids changed."""
    if not summary.get("learners") or summary["episodes"] < 2:
        return
    own = bidders[bidders["bidder"].isin(summary["learners"])].dropna(subset="mean_bid")
    if own.empty:
        return
    by_episode = own.groupby("end")["mean_bid"].mean()
    ends = by_episode.index.to_numpy()
    early = by_episode[ends <= max(ends[0], 0.01 * ends[-1])].mean()
    late = by_episode[ends > 0.9 * ends[-1]].mean()
    yield (
        f"The mean bid of the bidders who learn was {number(early)} at the start of the run, and "
        f"{number(late)} at its end."
    )
