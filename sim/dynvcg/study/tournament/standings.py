"""A tournament's tables, from the scores of its matches."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats
from dynvcg.study.common.matches import Match, Profile, Replicate, measure, switch, utilities
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.statistics import LEVEL, estimate, holm, judge, mean, p_values
from dynvcg.study.tournament import games
from dynvcg.study.tournament.lineups import Lineups

_EFFECTS = ("utility", "gain", "welfare_effect", "revenue_effect")


class EmpiricalGame:
    """The payoffs of k entrants in n seats. Making one plays its matches.

    Truthful is the first entrant, and also plays in any seats that don't take part.
    """

    def __init__(
        self,
        runner: MatchRunner,
        entrants: Sequence[int],
        seats: list[int],
        replicates: Sequence[Replicate],
        budget: int,
    ) -> None:
        self.runner, self.entrants, self.replicates = runner, entrants, replicates
        everyone = runner.plan.instances[0].model.auction.bidders
        self._seats, self._all_truthful = seats, (entrants[0],) * len(everyone)
        self.bidders = [everyone[seat] for seat in seats]
        self.labels = [runner.plan.entrants[entrant].label for entrant in entrants]
        self.lineups = lineups = Lineups(len(entrants), len(self.bidders), budget)
        runner.play(self._match(r, p) for r in replicates for p in lineups.profiles(r.seed))
        # Both are [replicates, n, k, effects]; the second is by the rivals' strategy first.
        self.by_seat = np.array([self._effects(r, lineups.rivals(r.seed)) for r in replicates])
        self.by_rivals = np.array(
            [[self._effects(r, [[p]] * lineups.n) for r in replicates] for p in lineups.symmetric()]
        )

    def standings(self) -> pd.DataFrame:
        """Best first, with each strategy's number as the index."""
        found = estimate(mean(self.by_seat, axis=1))
        columns: dict[str, Any] = {"strategy": self.labels}
        for index, name in enumerate(_EFFECTS):
            for suffix, figures in zip(("", "_low", "_high"), found, strict=True):
                columns[name + suffix] = figures[:, index]
        return pd.DataFrame(columns).sort_values("gain", ascending=False, kind="stable")

    def comparisons(self, order: Sequence[int]) -> pd.DataFrame:
        """Paired differences in gain, with p-values adjusted for the number of pairs."""
        better, worse = np.array(list(combinations(order, 2)), int).reshape(-1, 2).T
        gains, labels = self.by_seat[..., 1], np.array(self.labels, object)
        differences = mean(gains[..., better] - gains[..., worse], axis=1)
        difference, low, high = estimate(differences)
        return pd.DataFrame(
            {
                "better": labels[better],
                "worse": labels[worse],
                "difference": difference,
                "low": low,
                "high": high,
                "p_value": holm(p_values(differences)),
            }
        )

    def seats(self) -> pd.DataFrame:
        """Utility and gain by strategy and bidder."""
        return self._grid(self.by_seat.swapaxes(1, 2), "bidder", self.bidders)

    def payoffs(self) -> pd.DataFrame:
        """Utility and gain by strategy, against rivals who all play one strategy."""
        return self._grid(mean(self.by_rivals, axis=2).transpose(1, 2, 0, 3), "rivals", self.labels)

    def profiles(self, tolerance: float) -> tuple[pd.DataFrame, list[Profile]]:
        """A row for each examined profile, all truthful first, that says whether it is an
        equilibrium and which deviation decides that. Also the equilibria, most stable first."""
        payoffs = cache(lambda profile: self._utilities(self.scores(profile)))
        rows, stable = [], []
        for profile in self.lineups.examined():
            table = games.deviations(payoffs, profile, self.lineups.k)
            seats = np.arange(len(profile))
            gains = table - table[:, seats, profile][..., None]
            switches = np.arange(self.lineups.k) != np.array(profile)[:, None]
            answer, deciding = judge(gains[:, switches] - tolerance)
            means = mean(gains)
            means[switches] = np.where(deciding, means[switches], -np.inf)
            seat, strategy = games.best_deviation(means, profile)
            gain, low, high = map(float, estimate(gains[:, seat, strategy]))
            played = self.scores(profile)
            rows.append(
                {
                    "profile": " | ".join(self.labels[own] for own in profile),
                    **{name: float(mean(measure(played, name))) for name in ("welfare", "revenue")},
                    "bidder": self.bidders[seat],
                    "deviation": self.labels[strategy],
                    "gain": gain,
                    "low": low,
                    "high": high,
                    "equilibrium": answer,
                }
            )
            if answer == "yes":
                stable.append((gain, profile))
        return pd.DataFrame(rows), [profile for _, profile in sorted(stable)]

    def dynamics(self) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The population's path from equal shares, and where it ends."""
        k, n = self.lineups.k, self.lineups.n
        if self.lineups.full:
            payoffs = np.array(
                [mean(self._utilities(self.scores(p))) for p in self.lineups.examined()]
            )
            fitness = games.random_seating(payoffs.reshape(*[k] * n, n))
        else:
            payoffs = mean(self.by_rivals[..., 0], axis=(1, 2)).T
            fitness = games.against_identical_rivals(payoffs)
        shares = np.full((len(games.TIMES), k), np.nan)
        if np.isfinite(payoffs).all():
            shares = games.replicator(fitness, np.full(k, 1 / k))
        path = {
            "time": games.TIMES.repeat(k),
            "strategy": self.labels * len(shares),
            "share": shares.ravel(),
        }
        return pd.DataFrame(path), {
            "shares": dict(zip(self.labels, shares[-1], strict=True)),
            "gain": games.exploitability(fitness, shares[-1]),
        }

    def scores(self, profile: Profile) -> Floats:
        return self.runner.scores(self._match(r, profile) for r in self.replicates)

    def _match(self, replicate: Replicate, profile: Profile) -> Match:
        entrants = list(self._all_truthful)
        for seat, strategy in zip(self._seats, profile, strict=True):
            entrants[seat] = self.entrants[strategy]
        return Match(*replicate, tuple(entrants))

    def _utilities(self, scores: Floats) -> Floats:
        return utilities(scores).take(self._seats, axis=-1)

    def _effects(self, replicate: Replicate, by_seat: Sequence[Sequence[Profile]]) -> Floats:
        """[n, k, effects]: each seat tries each strategy, averaged over its line-ups of rivals."""
        k, effects = self.lineups.k, []
        for seat, lineups in enumerate(by_seat):
            profiles = (switch(rivals, seat, own) for rivals in lineups for own in range(k))
            scores = self.runner.scores(self._match(replicate, p) for p in profiles)
            figures = np.stack(
                [
                    utilities(scores)[:, self._seats[seat]],
                    measure(scores, "welfare"),
                    measure(scores, "revenue"),
                ]
            ).T.reshape(len(lineups), k, 3)
            effects.append(mean(np.concatenate([figures[..., :1], figures - figures[:, :1]], -1)))
        return np.array(effects)

    def _grid(self, samples: Floats, name: str, labels: Sequence[str]) -> pd.DataFrame:
        """A row for each strategy and label, from [replicates, k, len(labels), effects]."""
        gain, low, high = (figures.ravel() for figures in estimate(samples[..., 1]))
        cells = pd.MultiIndex.from_product([self.labels, labels], names=["strategy", name])
        return cells.to_frame(index=False).assign(
            utility=mean(samples[..., 0]).ravel(), gain=gain, low=low, high=high
        )


def ties(comparisons: pd.DataFrame, ranked: Sequence[str]) -> list[list[int]]:
    """For each rank, the others that it can't be told from."""
    close = comparisons[comparisons["p_value"] >= LEVEL]
    pairs = set(map(frozenset, zip(close["better"], close["worse"], strict=True)))
    return [
        [rank for rank, other in enumerate(ranked, 1) if frozenset((own, other)) in pairs]
        for own in ranked
    ]
