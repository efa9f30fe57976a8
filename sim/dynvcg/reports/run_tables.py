"""The tables of one run."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats
from dynvcg.reports.crowds import MOST_ROWS, largest_and_rest
from dynvcg.reports.page import Table

REGRETS = {"welfare": "Welfare regret", "seller": "Seller's regret", "bidders": "Bidders' regret"}
_HEADERS = ["bidder", "strategy", "payment", "offline payment", "utility", "offline utility"]
_CROWD = (
    "The table names the bidders who receive the most value. Any who are not truthful come first. "
    "summary.json has every bidder."
)


def summary_tables(summary: dict[str, Any]) -> Iterator[Table]:
    """A run's figures beside offline VCG's, as the terminal and the report show them."""
    offline = summary["offline"]

    def totals(side: dict[str, Any]) -> list[float]:
        kept = sum(side["utilities"].values())
        return [side["welfare"], side["seller_utility"], kept, side["revenue"]]

    overall = {
        "average per round": ["welfare", "seller's utility", "bidders' utility", "revenue"],
        "this run": totals(summary),
        "offline VCG": totals(offline),
        "regret": [*_regrets(summary, max(map(abs, totals(offline)))), np.nan],
    }
    yield Table("Totals", pd.DataFrame(overall))
    rows = _bidder_rows(summary)
    truthful = set(summary.get("truthful", ()))
    untruthful = [name not in truthful for name in summary["strategies"]]
    caption = _CROWD * (len(rows) > MOST_ROWS)
    rows = largest_and_rest(rows, untruthful, received(summary))
    yield Table("Bidders", pd.DataFrame(rows, columns=_HEADERS), caption)
    if coalitions := summary["coalitions"].items():
        rows = [(name, joint["utility"], joint["offline_utility"]) for name, joint in coalitions]
        rows = largest_and_rest(rows, (row[1] for row in rows))
        yield Table("Coalitions", pd.DataFrame(rows, columns=["coalition", *_HEADERS[-2:]]))
    if budgets := summary.get("budgets"):
        rows = [(name, own["budget"], own["spent"]) for name, own in budgets.items()]
        rows = largest_and_rest(rows, (row[2] for row in rows))
        yield Table("Budgets", pd.DataFrame(rows, columns=["bidder", "budget", "spent in all"]))
    bids = bid_counts(summary)
    if bids.drop(columns="on time").any(axis=None):
        rows = largest_and_rest(list(bids.itertuples()), -bids["on time"], bids["clipped"])
        yield Table("Number of bids", pd.DataFrame(rows, columns=["bidder", *bids]))


def every_bidder(summary: dict[str, Any]) -> Iterator[Table]:
    """The whole of a table that `summary_tables` has shortened."""
    if len(rows := _bidder_rows(summary)) > MOST_ROWS:
        yield Table("Every bidder", pd.DataFrame(rows, columns=_HEADERS))


def _regrets(summary: dict[str, Any], largest: float) -> Sequence[float | str]:
    """As text with their own digits, if they are too small for the table's decimal places."""
    regrets = [summary["regret"][side] for side in REGRETS]
    smallest = min((abs(regret) for regret in regrets if abs(regret) > 1e-14 * largest), default=0)
    return [f"{regret: .2e}" for regret in regrets] if 0 < smallest < 1e-4 * largest else regrets


def _bidder_rows(summary: dict[str, Any]) -> list[Sequence[Any]]:
    offline = summary["offline"]
    sides = summary["payments"], offline["payments"], summary["utilities"], offline["utilities"]
    return [
        [name, strategy, *(side[name] for side in sides)]
        for name, strategy in summary["strategies"].items()
    ]


def bid_counts(summary: dict[str, Any]) -> pd.DataFrame:
    counts = pd.DataFrame.from_dict(summary["bids"], orient="index")
    return counts.rename(columns={"on_time": "on time"})


def received(summary: dict[str, Any]) -> Floats:
    """[n]: the size of each bidder's value, in this run and under offline VCG together."""
    sides = summary, summary["offline"]
    here, there = (abs(by_seat(s["utilities"]) + by_seat(s["payments"])) for s in sides)
    return here + there


def by_seat(by_name: dict[str, float]) -> Floats:
    return np.fromiter(by_name.values(), float)
