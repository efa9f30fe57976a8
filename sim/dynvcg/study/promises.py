"""An audit's verdicts, a sentence for each promise.

A promise is *broken* when some case is past its limit with 95% confidence, allowing for the
number of cases (Bonferroni). It *holds* when every case's own 95% interval is within the limit.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats
from dynvcg.study.reporting import figure, interval
from dynvcg.study.statistics import LEVEL, estimate


@dataclass(frozen=True)
class Promise:
    name: str
    excess: Floats  # [replicates, cases]: by how much each is past the limit
    limit: float
    worst: tuple[float, ...]  # that case's mean and interval
    fact: str  # the same in words

    @property
    def verdict(self) -> str:
        if (estimate(self.excess, LEVEL / self.excess.shape[1]).low > 0).any():
            return "broken"
        return "holds" if (estimate(self.excess).high <= 0).all() else "unclear"

    def summary(self) -> dict[str, Any]:
        value, *ci = self.worst
        return {"verdict": self.verdict, "value": value, "ci": ci, "limit": self.limit}

    def sentence(self, rounds: int) -> str:
        is_it, more = "holds" if self.verdict == "holds" else f"is {self.verdict}", ""
        if self.verdict == "unclear":
            complete = np.isfinite(self.excess).all()
            more = "; it takes more replicates to tell" if complete else "; matches are missing"
        return (
            f"{self.name} {is_it} at {rounds:,} rounds: {self.fact} "
            f"({interval(*self.worst[1:])}; limit {figure(self.limit)}){more}."
        )


def efficiency(table: pd.DataFrame, limit: float) -> Promise:
    regret, optimum = table["regret"].to_numpy(), table["offline_welfare"].mean()
    worst = tuple(map(float, estimate(regret)))
    share = f", or {worst[0] / optimum:z.1%} of offline VCG's welfare" if optimum > 0 else ""
    fact = f"with all bidders truthful, welfare regret is {figure(worst[0])} a round{share}"
    return Promise("Efficiency", regret[:, None] - limit, limit, worst, fact)


def rationality(table: pd.DataFrame, utilities: Floats, tolerance: float) -> Promise:
    row = table.iloc[0]
    fact = f"the worst-off truthful bidder, {_who(row)}, earns {figure(row['utility'])} a round"
    worst = row["utility"], row["low"], row["high"]
    return Promise("Individual rationality", -utilities - tolerance, -tolerance, worst, fact)


def truthfulness(table: pd.DataFrame, gains: Floats, tolerance: float, tried: int) -> Promise:
    row = table.iloc[0]
    fact = (
        f"the best of {tried:,} deviations tried, {row['strategy']} by {_who(row)}, gains "
        f"{figure(row['gain'])} a round on fresh seeds"
    )
    worst = row["gain"], row["low"], row["high"]
    return Promise("Truthfulness", gains - tolerance, tolerance, worst, fact)


def _who(row: "pd.Series[Any]") -> str:
    if row["rivals"] == "truthful":
        return f"{row['bidder']} among truthful rivals"
    return f"{row['bidder']} among rivals who play {row['rivals']}"
