"""A tournament's tables, from the scores of its matches."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats
from dynvcg.study.common.matches import Match, measure, utilities
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.statistics import LEVEL, estimate, holm, judge, mean, p_values
from dynvcg.study.tournament import games
from dynvcg.study.tournament.games import Profile
from dynvcg.study.tournament.lineups import Lineups

_EFFECTS = ("utility", "gain", "welfare_effect", "revenue_effect")


class EmpiricalGame:
    """Some entrants, truthful bidding first, and all that they played against each other."""

    def __init__(
        self,
        runner: MatchRunner,
        entrants: Sequence[int],
        replicates: Sequence[tuple[int, int]],  # instance and seed
        budget: int,
    ) -> None:
        self.runner, self.entrants, self.replicates = runner, entrants, replicates
        self.bidders = runner.plan.instances[0].setup.model.auction.bidders
        self.labels = [runner.plan.entrants[entrant].label for entrant in entrants]
        self.lineups = lineups = Lineups(len(entrants), len(self.bidders), budget)
        runner.play(self._match(r, p) for r in replicates for p in lineups.profiles(r[1]))
        # Both are [replicates, n, k, effects]; the second is by the rivals' strategy first.
        self.by_seat = np.array([self._duels(r, lineups.rivals(r[1])) for r in replicates])
        self.by_rivals = np.array(
            [[self._duels(r, [[p]] * lineups.n) for r in replicates] for p in lineups.alike()]
        )

    def standings(self) -> pd.DataFrame:
        """Best first, with each entrant's place in the game as the index."""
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
        return self._grid(self.by_seat.swapaxes(1, 2), "bidder", self.bidders)

    def payoffs(self) -> pd.DataFrame:
        return self._grid(mean(self.by_rivals, axis=2).transpose(1, 2, 0, 3), "rivals", self.labels)

    def profiles(self, tolerance: float) -> tuple[pd.DataFrame, list[Profile]]:
        """Whether each examined profile is an equilibrium, with the best of the deviations that
        decide it; and the profiles that are."""
        scores, rows, stable = _ByProfile(self), [], []
        for profile in self.lineups.examined():
            table = games.deviations(scores, profile, self.lineups.k)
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
        frame = pd.DataFrame(rows).sort_values("gain", kind="stable", ignore_index=True)
        return frame, [profile for _, profile in sorted(stable)]

    def dynamics(self) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The population's path from equal shares, and where it ends."""
        k, n = self.lineups.k, self.lineups.n
        if self.lineups.full:
            payoffs = np.array([mean(utilities(self.scores(p))) for p in self.lineups.examined()])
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

    def _match(self, replicate: tuple[int, int], profile: Profile) -> Match:
        return Match(*replicate, tuple(self.entrants[strategy] for strategy in profile))

    def _duels(self, replicate: tuple[int, int], by_seat: Sequence[Sequence[Profile]]) -> Floats:
        """[n, k, effects]: the means over each seat's duels."""
        k, effects = self.lineups.k, []
        for seat, duels in enumerate(by_seat):
            profiles = (games.switch(duel, seat, own) for duel in duels for own in range(k))
            scores = self.runner.scores(self._match(replicate, p) for p in profiles)
            figures = np.stack(
                [
                    utilities(scores)[:, seat],
                    measure(scores, "welfare"),
                    measure(scores, "revenue"),
                ]
            ).T.reshape(len(duels), k, 3)
            effects.append(mean(np.concatenate([figures[..., :1], figures - figures[:, :1]], -1)))
        return np.array(effects)

    def _grid(self, samples: Floats, name: str, labels: Sequence[str]) -> pd.DataFrame:
        """From [replicates, k, len(labels), effects]."""
        gain, low, high = (figures.ravel() for figures in estimate(samples[..., 1]))
        cells = pd.MultiIndex.from_product([self.labels, labels], names=["strategy", name])
        return cells.to_frame(index=False).assign(
            utility=mean(samples[..., 0]).ravel(), gain=gain, low=low, high=high
        )


class _ByProfile(dict[Profile, Floats]):
    """[replicates, n] utilities, looked up when first needed."""

    def __init__(self, game: EmpiricalGame) -> None:
        self._game = game

    def __missing__(self, profile: Profile) -> Floats:
        return self.setdefault(profile, utilities(self._game.scores(profile)))


def ties(comparisons: pd.DataFrame, ranked: Sequence[str]) -> list[list[int]]:
    """For each rank, the others that it can't be told from."""
    close = comparisons[comparisons["p_value"] >= LEVEL]
    pairs = set(map(frozenset, zip(close["better"], close["worse"], strict=True)))
    return [
        [rank for rank, other in enumerate(ranked, 1) if frozenset((own, other)) in pairs]
        for own in ranked
    ]
