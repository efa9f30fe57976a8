"""An audit's tables. docs/reference/audit.md lists their columns."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import Plugin
from dynvcg.scenario import toml_text
from dynvcg.strategies.base import Strategy
from dynvcg.study.audit import bids, describing
from dynvcg.study.audit.cases import Case, Deviation, Member, Trial, Trials, rules_of
from dynvcg.study.audit.search import Tried
from dynvcg.study.audit.verdicts import Measured
from dynvcg.study.common.matches import Replicate, measure
from dynvcg.study.common.reporting import match_table
from dynvcg.study.common.statistics import mean
from dynvcg.wording import listed

_FIGURES = ["gain", "low", "high", "replicates", "search_gain"]
_DRAWN = {"truthfulness": 3, "rationality": 1, "coalition": 3}  # lies in the table `reports`
_ABOUT_A_LIE = ["kind", "rank", "scored", "rivals", "sentence", "figure"]


class Finalist(NamedTuple):
    case: Case
    deviation: Deviation
    search_gain: float


class Tables:
    """Makes the tables. The paths of the user's files start from `folder`.

    A `spec` is a value here. `as_stored` turns it into text.
    """

    def __init__(self, trials: Trials, fresh: Sequence[Replicate], folder: Path) -> None:
        self._trials, self._fresh, self._folder = trials, fresh, folder
        self._plan = trials.runner.plan
        self._setup = self._plan.instances[fresh[0].instance]
        self._auction = self._setup.model.auction
        self._same_market = len({instance for instance, _ in fresh}) == 1

    def deviations(self, finalists: Sequence[Finalist], gains: Measured) -> pd.DataFrame:
        table = self._finalists(finalists, gains)
        moved = [
            mean(self._trials.changes_allocation(Trial(case, deviation, self._fresh[: len(row)])))
            for (case, deviation, _), row in zip(finalists, gains.rows, strict=True)
        ]
        table["changes_allocation"] = np.array(moved)
        table["spec"] = [
            spec.get(bidder, "truthful") for spec, bidder in table[["spec", "bidder"]].to_numpy()
        ]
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

    def reports(
        self, finalists: Mapping[str, Sequence[Finalist]], found: Mapping[str, Measured]
    ) -> pd.DataFrame:
        """The bids of the best few lies of each kind. One liar stands for each group of liars."""
        tables = []
        for kind, most in _DRAWN.items():
            drawn: set[object] = set()
            for (case, deviation, _), gain in _ranked(finalists[kind], found[kind]):
                plays = zip(case.liars, self._plays(case, deviation), strict=True)
                liars = [(seats[0], plugin) for seats, plugin in plays if plugin]
                sentence = self._sentence(case, deviation)
                key = case.scored, sentence if kind == "truthfulness" else ""
                fixed = liars and all(describing.has_fixed_bids(plugin) for _, plugin in liars)
                if len(drawn) == most or key in drawn or not fixed:
                    continue
                drawn.add(key)
                table = bids.bids_table(self._setup, liars)
                scored = self._names(case, deviation)["bidder"]
                figure = -gain if kind == "rationality" else gain
                about = kind, len(drawn), scored, case.rivals, sentence, figure
                tables.append(table.assign(**dict(zip(_ABOUT_A_LIE, about, strict=True))))  # type: ignore[arg-type]
        columns = [*_ABOUT_A_LIE, *bids.COLUMNS]
        return pd.concat(tables or [pd.DataFrame(columns=columns)], ignore_index=True)[columns]

    def replay(self, deviations: pd.DataFrame, rivals: Iterable[Choice]) -> list[str]:
        """The values for --set that play the first of these. A random market has none."""
        if not self._same_market:
            return []
        best = deviations.iloc[0]
        others = next((choice for choice in rivals if choice.label == best["rivals"]), None)
        liars = {best["bidder"]: best["spec"]}
        settings = describing.settings(self._auction, liars, others, self._folder)
        return [f"rounds={self._setup.rounds}", *settings]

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

    def _plays(self, case: Case, deviation: Deviation) -> list[Plugin[Strategy] | None]:
        """The strategy of each group of liars, or None if it doesn't deviate."""
        return [
            self._plan.entrant(entrant)
            if isinstance(deviation, Member) or rules_of(deviation, liar)
            else None
            for liar, entrant in enumerate(self._trials.entrants(case, deviation))
        ]

    def _sentence(self, case: Case, deviation: Deviation) -> str:
        plays = self._plays(case, deviation)
        return describing.sentence(self._setup, case, plays, self._same_market)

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
                "sentence": self._sentence(case, deviation),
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


def _ranked(finalists: Sequence[Finalist], found: Measured) -> list[tuple[Finalist, float]]:
    """The finalists that were measured, each with its mean gain, the largest first."""
    means = found.intervals().mean
    order = np.argsort(-means, kind="stable").tolist()
    return [(finalists[row], float(means[row])) for row in order if np.isfinite(means[row])]


def best_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def as_summary(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(ci=table[["low", "high"]].to_numpy().tolist()).drop(columns=["low", "high"])


def as_stored(table: pd.DataFrame) -> pd.DataFrame:
    """The table with each `spec` as TOML, which a scenario, --set and --strategy all take."""
    return table.assign(spec=pd.array([toml_text.inline(spec) for spec in table["spec"]], "string"))
