"""An audit's tables. docs/studies.md lists their columns."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats
from dynvcg.scenario import toml_text
from dynvcg.study.audit import describing
from dynvcg.study.audit.cases import Case, Deviation, Member, Trial, Trials
from dynvcg.study.audit.search import Tried
from dynvcg.study.audit.verdicts import Measured
from dynvcg.study.common.matches import Replicate, measure
from dynvcg.study.common.reporting import match_table
from dynvcg.study.common.statistics import mean
from dynvcg.wording import listed

_FIGURES = ["gain", "low", "high", "replicates", "search_gain"]


class Finalist(NamedTuple):
    case: Case
    deviation: Deviation
    search_gain: float


class Tables:
    """`folder` is where the paths of the user's files start. A `spec` is a value, not yet text."""

    def __init__(self, trials: Trials, fresh: Sequence[Replicate], folder: Path) -> None:
        self._trials, self._fresh, self._folder = trials, fresh, folder
        self._plan = trials.runner.plan
        self._auction = self._plan.instances[fresh[0].instance].model.auction

    def deviations(self, finalists: Sequence[Finalist], gains: Measured) -> pd.DataFrame:
        table = self._finalists(finalists, gains)
        moved = [
            mean(self._trials.changes_allocation(Trial(case, deviation, self._fresh[: len(row)])))
            for (case, deviation, _), row in zip(finalists, gains.rows, strict=True)
        ]
        table["changes_allocation"] = np.array(moved)
        table["spec"] = [spec[bidder] for spec, bidder in table[["spec", "bidder"]].to_numpy()]
        names = ["bidder", "rivals", "strategy", "family", "sentence"]
        return table[[*names, *_FIGURES, "changes_allocation", "spec"]]

    def rationality(self, finalists: Sequence[Finalist], losses: Measured) -> pd.DataFrame:
        table = self._finalists(finalists, losses)
        table = table.assign(utility=-table["gain"], low=-table["high"], high=-table["low"])
        return table[
            ["bidder", "rivals", "utility", "low", "high", "replicates", "sentence", "spec"]
        ]

    def coalitions(self, finalists: Sequence[Finalist], gains: Measured) -> pd.DataFrame:
        table = self._finalists(finalists, gains).rename(columns={"bidder": "members"})
        return table[["members", "family", "sentence", *_FIGURES, "spec"]]

    def efficiency(self, scores: Floats) -> pd.DataFrame:
        fresh = self._fresh[: len(scores)]
        return pd.DataFrame(
            {
                "replicate": range(len(scores)),
                "seed": [seed for _, seed in fresh],
                "welfare": measure(scores, "welfare"),
                "offline_welfare": [self._plan.instances[v].benchmark.welfare for v, _ in fresh],
                "regret": measure(scores, "regret_welfare"),
            }
        )

    def search(self, searches: Iterable[Tried]) -> pd.DataFrame:
        rows = [
            {**self._names(tried.case, deviation), "gain": float(mean(gains)), "seeds": len(gains)}
            for tried in searches
            for deviation, gains in tried.gains.items()
            if deviation != ()
        ]
        return best_first(pd.DataFrame(rows))

    def matches(self, searched: Sequence[Replicate]) -> pd.DataFrame:
        seeds = [seed for _, seed in (*self._fresh, *searched)]
        matches = match_table(self._trials.runner, seeds)
        in_search = matches["replicate"] >= len(self._fresh)
        matches.insert(1, "stage", np.where(in_search, "search", "fresh"))
        matches["replicate"] -= in_search * len(self._fresh)
        return matches

    def _names(self, case: Case, deviation: Deviation) -> dict[str, object]:
        entrants = dict.fromkeys(self._trials.entrants(case, deviation))
        return {
            "bidder": listed([self._auction.bidders[seat] for seat in case.scored], 8),
            "rivals": case.rivals,
            "strategy": " | ".join(self._plan.entrant(entrant).label for entrant in entrants),
            "family": deviation.family if isinstance(deviation, Member) else "lie",
        }

    def _finalists(self, finalists: Sequence[Finalist], found: Measured) -> pd.DataFrame:
        rows = [
            {
                **self._names(case, deviation),
                "search_gain": search_gain,
                "sentence": describing.sentence(self._auction, case, deviation),
                "spec": describing.specs(self._auction, case, deviation, self._folder),
            }
            for case, deviation, search_gain in finalists
        ]
        columns = ["bidder", "rivals", "strategy", "family", "search_gain", "sentence", "spec"]
        gain, low, high = found.intervals()
        sizes = np.array([len(row) for row in found.rows], np.int64)
        return pd.DataFrame(rows, columns=columns).assign(
            gain=gain, low=low, high=high, replicates=sizes
        )


def best_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def as_summary(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(ci=table[["low", "high"]].to_numpy().tolist()).drop(columns=["low", "high"])


def as_stored(table: pd.DataFrame) -> pd.DataFrame:
    """With each `spec` as TOML, which a scenario, --set and --strategy all take."""
    return table.assign(spec=pd.array([toml_text.inline(spec) for spec in table["spec"]], "string"))
