"""The tables of a comparison. Unless a name says otherwise, figures are the `measured` ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from dynvcg.engine.setup import Setup
from dynvcg.model.market import Floats
from dynvcg.study.common.matches import Match
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.statistics import estimate, judge, mean
from dynvcg.study.compare.periods import ENDS, MEASURES, SHARES, measured, split
from dynvcg.wording import listed

REFERENCE = "offline VCG"  # the last row of a table


@dataclass
class MechanismScores:
    """The scores of one mechanism. Arrays are by replicate first."""

    label: str
    reason: str  # for its bidders
    setups: list[Setup]
    strategies: list[str]  # by seat
    totals: Floats  # [replicates, measures, periods]
    utilities: Floats  # [replicates, bidders]
    truthful_welfare: Floats
    whole_run: bool

    @classmethod
    def of(
        cls,
        runner: MatchRunner,
        label: str,
        reason: str,
        own: list[Match],
        truthful: list[Match],
        whole_run: bool,
    ) -> Self:
        setups, names = list(map(runner.plan.setup, own)), runner.plan.labels(own[0])
        honest = measured(split(runner.scores(truthful))[0][:, 0], whole_run)
        return cls(label, reason, setups, names, *split(runner.scores(own)), honest, whole_run)

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan(self.totals).all())

    @property
    def figures(self) -> Floats:
        """[replicates, measures]"""
        return measured(self.totals, self.whole_run)

    @property
    def change(self) -> Floats:
        """[replicates, measures]: from the second quarter of the run to its last half."""
        change: Floats = self.totals[..., -1] - self.totals[..., -2]
        return change

    @property
    def bidders(self) -> str:
        """The bidders' strategies, in words."""
        counts = Counter(self.strategies)
        if len(counts) == 1:
            return self.strategies[0]
        return listed([f"{count:,} {strategy}" for strategy, count in counts.items()])


def tables(samples: Sequence[MechanismScores], limit: float) -> dict[str, pd.DataFrame]:
    """The tables by name. A mechanism has settled if its figures change by less than `limit`."""
    first = samples[0]
    names, best = first.setups[0].model.auction.bidders, [s.benchmark for s in first.setups]
    offline = np.array([[one.welfare, one.revenue] for one in best])
    offline_utilities = np.array([one.utilities for one in best])
    rows, runs, periods = [], [], []
    utilities = [_utilities(s.label, names, s.strategies, s.utilities) for s in samples]
    utilities.append(_utilities(REFERENCE, names, ["truthful"] * len(names), offline_utilities))
    for sample in samples:
        setup, whole = sample.setups[0], sample.totals @ SHARES
        terms = setup.order.sale_terms
        settled = judge(np.hstack([sample.change, -sample.change]) - limit)[0]
        rows.append(
            _row(sample.label, sample.bidders, sample.figures, sample.utilities, first)
            | {
                "rounds": setup.rounds,
                "feedback": ("bid-to-win" if terms.tells_bid_to_win else "own") if terms else None,
                "settled": "not judged" if sample.whole_run else settled,
                **_by_measure("{}_change", mean(sample.change)),
                **_by_measure("whole_run_{}", mean(whole)),
                "truthful_welfare": float(mean(sample.truthful_welfare)),
            }
        )
        run = {
            "mechanism": sample.label,
            "replicate": range(len(whole)),
            "seed": [one.seed for one in sample.setups],
            **_by_measure("{}", sample.figures.T),
            "bidders_utility": sample.utilities.sum(axis=1),
        }
        runs.append(pd.DataFrame(run | _by_measure("whole_run_{}", whole.T)))
        period = {"mechanism": sample.label, "until": (ENDS * setup.rounds).round().astype(int)}
        for name, figures in zip(MEASURES, sample.totals.swapaxes(0, 1), strict=True):
            period |= _with_interval(name, figures)
        periods.append(pd.DataFrame(period))
    rows.append(_row(REFERENCE, "truthful", offline, offline_utilities, first))
    parts = {"utilities": utilities, "periods": periods, "runs": runs}
    return {
        "mechanisms": pd.DataFrame(rows).astype({"rounds": "Int64"}),
        **{name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()},
    }


def _row(
    label: str, who: str, totals: Floats, utilities: Floats, first: MechanismScores
) -> dict[str, Any]:
    row = {"mechanism": label, "bidders": who}
    figures = _by_measure("{}", totals.T) | {"bidders_utility": utilities.sum(axis=1)}
    for name, values in (figures | _by_measure("{}_gap", (totals - first.figures).T)).items():
        row |= _with_interval(name, values)
    return row


def _utilities(
    label: str, bidders: Sequence[str], strategies: Sequence[str], utilities: Floats
) -> pd.DataFrame:
    seats = {"mechanism": label, "bidder": bidders, "strategy": strategies}
    return pd.DataFrame(seats | _with_interval("utility", utilities))


def _by_measure(pattern: str, figures: Floats) -> dict[str, Any]:
    return {pattern.format(name): figure for name, figure in zip(MEASURES, figures, strict=True)}


def _with_interval(name: str, samples: Floats) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate(samples), strict=True))
