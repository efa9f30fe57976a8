"""A run as *stretches* of rounds, in each of which the bidders and the true market are constant."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dynvcg.mechanisms.offline import Solution
from dynvcg.mechanisms.stake import stake
from dynvcg.model.market import Bools, Floats, Ints, Model
from dynvcg.model.presence import model_among


@dataclass(frozen=True, eq=False)
class Stretch:
    start: int
    stop: int
    model: Model  # with all the run's bidders
    present: Bools  # [n]
    benchmark: Solution  # offline VCG among those present, without budgets


class Stretches(tuple[Stretch, ...]):
    """All of a run's, in order."""

    def at(self, round: int) -> Stretch:
        return self[bisect_right(self, round, key=lambda stretch: stretch.start) - 1]

    def averages(self, figures: Sequence[float | Floats], stops: Ints) -> Floats:
        """From a figure for each stretch: its average from round 0 to each of these rounds."""
        starts, table = np.array([one.start for one in self]), np.array(figures)
        if len(self) == 1:
            return np.asarray(table.repeat(len(stops), axis=0))
        totals = np.cumsum(table.T * [one.stop - one.start for one in self], axis=-1)
        last = starts.searchsorted(stops) - 1
        beyond = np.array([one.stop for one in self])[last] - stops
        return np.asarray(((totals[..., last] - table.T[..., last] * beyond) / stops).T)

    def benchmark(self) -> Solution:
        """The last stretch's policy, with figures that are averages over the whole run."""
        figures = ("welfare", "prices", "utilities", "seller_utility", "revenue")
        means = {key: self._mean([getattr(s.benchmark, key) for s in self]) for key in figures}
        return replace(self[-1].benchmark, **means)

    def stake(self) -> float:
        """See `stake.py`."""
        stakes = [stake(model_among(s.model, s.present), s.benchmark.welfare) for s in self]
        return float(self._mean(stakes))

    def _mean(self, figures: Sequence[float | Floats]) -> Any:
        mean = self.averages(figures, np.array([self[-1].stop]))[0]
        return mean if mean.ndim else float(mean)
