"""Score a run against offline VCG on each stretch's true model.

Values are visit counts times true means: the expectation given the path, free of value noise.
Only where bidders see their draws before they bid do the draws count.
"""

from array import array
from collections.abc import Mapping, Sequence
from math import nan
from typing import Any

import numpy as np

from dynvcg.mechanisms.offline import Solution
from dynvcg.mechanisms.stretches import Stretches
from dynvcg.model.market import Auction, Floats, Ints
from dynvcg.roles.records import DELIVERY_KINDS, EpisodeRecord, Learned, StepResult


class Scorecard:
    """Totals by episode. They are kept in flat arrays, which are small and quick to save."""

    learned: Learned  # once the run has ended

    def __init__(self, auction: Auction, coalitions: Mapping[str, Sequence[int]]) -> None:
        self.auction, self.coalitions = auction, coalitions
        self._earlier_parts: list[tuple[EpisodeRecord, Floats]] = []  # each with its values
        self.visits: Ints = np.zeros((), np.int64)  # takes the shape of the episodes' visits
        self.lengths, self.mixing = array("q"), array("q")
        self.notes: dict[str, array[float]] = {}  # NaN in the episodes that lack a note
        self.figures: dict[str, array[float]] = {}  # by episode and bidder
        self._values, self._prices, self._payments = array("d"), array("d"), array("d")
        self._delivery_counts = array("q")

    def measure_against(self, stretches: Stretches, benchmark: Solution) -> None:
        """Call this first, and again after unpickling: these are large, so they are not saved."""
        self.stretches, self.benchmark = stretches, benchmark

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("stretches", "benchmark")}

    @property
    def values(self) -> Floats:
        """[episodes, 1 + n]: the seller's, and then each bidder's."""
        return np.array(self._values).reshape(-1, 1 + len(self.auction.bidders))

    @property
    def prices(self) -> Floats:
        """[episodes, n]"""
        return np.array(self._prices).reshape(-1, len(self.auction.bidders))

    @property
    def payments(self) -> Floats:
        """[episodes, n]"""
        return np.array(self._payments).reshape(-1, len(self.auction.bidders))

    @property
    def delivery_counts(self) -> Ints:
        """[episodes, n, DELIVERY_KINDS]"""
        shape = -1, len(self.auction.bidders), len(DELIVERY_KINDS)
        return np.array(self._delivery_counts).reshape(shape)

    def add(self, progress: StepResult) -> None:
        for part in progress.episodes:
            self.visits = self.visits + part.visits
            values = self.stretches.at(part.start).model.earnings(part.visits)
            if part.drawn is not None:
                values[1:] = np.where(np.isnan(part.drawn), values[1:], part.drawn)
            if self._earlier_parts:
                earlier, before = self._earlier_parts.pop()
                part, values = earlier.followed_by(part), before + values
            if part.ends_episode:
                self._add_episode(part, values)
            else:
                self._earlier_parts.append((part, values))
        if progress.delivery_counts:
            self._add_delivery_counts(progress.delivery_counts)
        if progress.learned is not None:
            self.learned = progress.learned

    def _add_episode(self, episode: EpisodeRecord, values: Floats) -> None:
        self._add_notes(episode.notes)
        self.lengths.append(episode.rounds)
        self.mixing.append(episode.mixing)
        self._values.frombytes(values.tobytes())
        self._prices.frombytes(episode.prices.tobytes())
        self._payments.frombytes(episode.payments.tobytes())
        for name, column in episode.figures.items():
            self.figures.setdefault(name, array("d")).frombytes(column.tobytes())

    def _add_notes(self, notes: Mapping[str, float]) -> None:
        for name in notes:
            if name not in self.notes:
                self.notes[name] = array("d", [nan]) * len(self.lengths)
        for name, column in self.notes.items():
            column.append(notes.get(name, nan))

    def _add_delivery_counts(self, by_episode: Mapping[int, Ints]) -> None:
        """Late bids add to the counts of earlier episodes."""
        stored, width = self._delivery_counts, len(self.auction.bidders) * len(DELIVERY_KINDS)
        missing = max(max(by_episode) * width - len(stored), 0)
        stored.frombytes(bytes(missing * stored.itemsize))
        rows = np.frombuffer(stored, np.int64).reshape(-1, width)
        rows[np.array(list(by_episode)) - 1] += np.reshape(list(by_episode.values()), (-1, width))

    def running(self) -> dict[str, Floats]:
        """Averages per round, from the start of the run to the end of each episode."""
        rounds = np.cumsum(self.lengths)[:, None]
        values, payments = np.cumsum(self.values, 0) / rounds, np.cumsum(self.payments, 0) / rounds
        welfare, revenue = values.sum(axis=1), payments.sum(axis=1)
        offline = (stretch.benchmark for stretch in self.stretches)
        figures = [np.array([b.welfare, b.seller_utility, b.utilities.sum()]) for b in offline]
        best_welfare, best_seller, best_bidders = self.stretches.averages(figures, rounds[:, 0]).T
        utilities, seller_utility = values[:, 1:] - payments, values[:, 0] + revenue
        return {
            "welfare": welfare,
            "revenue": revenue,
            "seller_utility": seller_utility,
            "utilities": utilities,
            "payments": payments,
            "regret_welfare": best_welfare - welfare,
            "regret_seller": best_seller - seller_utility,
            "regret_bidders": best_bidders - utilities.sum(axis=1),
        }

    def summary(self) -> dict[str, Any]:
        """The whole run's figures, as in summary.json."""
        final = {key: column[-1] for key, column in self.running().items()}
        names, best = self.auction.bidders, self.benchmark
        delivery_counts = self.delivery_counts.sum(axis=0).tolist()

        def by_name(column: Floats) -> dict[str, float]:
            return dict(zip(names, column.tolist(), strict=True))

        return {
            "rounds": sum(self.lengths),
            "episodes": len(self.lengths),
            **{key: float(final[key]) for key in ("welfare", "revenue", "seller_utility")},
            "utilities": by_name(final["utilities"]),
            "payments": by_name(final["payments"]),
            "regret": {k: float(final[f"regret_{k}"]) for k in ("welfare", "seller", "bidders")},
            "offline": {
                "welfare": float(best.welfare),
                "revenue": float(best.revenue),
                "seller_utility": float(best.seller_utility),
                "utilities": by_name(best.utilities),
                "payments": by_name(best.prices),
            },
            "coalitions": {
                coalition: {
                    "members": [names[seat] for seat in seats],
                    "utility": float(final["utilities"][list(seats)].sum()),
                    "offline_utility": float(best.utilities[list(seats)].sum()),
                }
                for coalition, seats in self.coalitions.items()
            },
            "bids": {
                name: dict(zip(DELIVERY_KINDS, counts, strict=True))
                for name, counts in zip(names, delivery_counts, strict=True)
            },
            "restarts": int(np.nansum(self.notes.get("restarts", ()))),
        }
