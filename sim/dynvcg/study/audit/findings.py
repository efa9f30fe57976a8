"""An audit's verdicts, a sentence for each promise, with the case that decides it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats
from dynvcg.study.common.reporting import interval
from dynvcg.study.common.statistics import estimate, judge, mean
from dynvcg.wording import counted, listed, number

_VERDICTS = {"yes": "holds", "no": "broken", "unclear": "unclear"}


@dataclass(frozen=True)
class Promise:
    name: str
    verdict: str
    limit: float
    figures: tuple[float, ...]  # the deciding case's mean and interval
    fact: str  # the deciding case in words
    doubt: str  # why the verdict is unclear, if it is

    def summary(self) -> dict[str, Any]:
        value, *ci = self.figures
        return {"verdict": self.verdict, "value": value, "ci": ci, "limit": self.limit}

    def sentence(self, rounds: int) -> str:
        is_it = "holds" if self.verdict == "holds" else f"is {self.verdict}"
        return (
            f"{self.name} {is_it} at {rounds:,} rounds: {self.fact} "
            f"({interval(*self.figures[1:])}; limit {number(self.limit)}){self.doubt}."
        )


def findings(
    promises: Mapping[str, Promise], rounds: int, audited: list[str], bidders: int, negative: bool
) -> Iterator[str]:
    """A sentence for each promise, then caveats. `negative` is whether any value is below 0."""
    yield from (promise.sentence(rounds) for promise in promises.values())
    if negative and promises["rationality"].verdict != "holds":
        yield "VCG promises individual rationality only where no value is negative."
    if len(audited) < bidders:
        yield f"Of {bidders:,} bidders, this audit covers {listed(audited, 6)}."


def efficiency(table: pd.DataFrame, limit: float, missing: int) -> Promise:
    regret, optimum = table["regret"].to_numpy(), table["offline_welfare"].mean()
    lost = float(mean(regret))
    share = f", or {lost / optimum:z.1%} of offline VCG's welfare" if optimum > 0 else ""
    fact = f"with all bidders truthful, welfare regret is {number(lost)} per round{share}"
    return _promise("Efficiency", regret[:, None], limit, [fact], missing)


def rationality(table: pd.DataFrame, utilities: Floats, tolerance: float, missing: int) -> Promise:
    """The table has a row for each column of `utilities`."""
    facts = [
        f"{'the worst-off' if row['utility'] == table['utility'].min() else 'one'} truthful "
        f"bidder, {_who(row)}, earns {number(row['utility'])} per round"
        for _, row in table.iterrows()
    ]
    return _promise("Individual rationality", utilities, -tolerance, facts, missing, sign=-1)


def truthfulness(
    table: pd.DataFrame, gains: Floats, tolerance: float, tried: int, missing: int
) -> Promise:
    """The table has a row for each column of `gains`."""
    facts = [
        f"{'the best' if row['gain'] == table['gain'].max() else 'one'} of "
        f"{counted(tried, 'deviation')} tried, {row['strategy']} by {_who(row)}, gains "
        f"{number(row['gain'])} per round on fresh seeds"
        for _, row in table.iterrows()
    ]
    return _promise("Truthfulness", gains, tolerance, facts, missing)


def _promise(
    name: str, samples: Floats, limit: float, facts: list[str], missing: int, sign: int = 1
) -> Promise:
    """Judge [replicates, cases] against an upper limit, or a lower one if `sign` is -1.

    `facts` describes each case, and `missing` counts the matches that failed.
    """
    answer, deciding = judge(excess := sign * (samples - limit))
    if answer == "yes" and missing:
        answer = "unclear"
    cases = np.flatnonzero(deciding)
    case = cases[np.nan_to_num(mean(excess)[cases], nan=-np.inf).argmax()]
    if answer != "unclear":
        doubt = ""
    elif missing:
        doubt = f"; {missing:,} of the matches that test it failed, and one of them might break it"
    elif estimate(excess[:, case]).low > 0:
        doubt = f"; among {len(facts):,} cases that may be chance, so add replicates"
    else:
        doubt = "; more replicates are needed to decide"
    figures = tuple(map(float, estimate(samples[:, case])))
    return Promise(name, _VERDICTS[answer], limit, figures, facts[case], doubt)


def _who(row: "pd.Series[Any]") -> str:
    return f"{row['bidder']} (rivals: {row['rivals']})"
