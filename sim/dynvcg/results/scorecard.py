"""Score a run against offline VCG on the true model.

Values are visit counts times true means: the expectation given the path, free of value noise.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dynvcg.mechanisms.offline import Solution
from dynvcg.model.market import Floats, Ints, Model
from dynvcg.roles.records import DELIVERY_KINDS, Learned, StepResult


class Scorecard:
    """Totals by episode. The arrays by bidder are [episodes, n]."""

    learned: Learned  # once the run has ended

    def __init__(
        self, model: Model, benchmark: Solution, coalitions: Mapping[str, Sequence[int]]
    ) -> None:
        self.auction, self.benchmark, self.coalitions = model.auction, benchmark, coalitions
        self.visits: Ints = np.zeros((), np.int64)  # takes the shape of the episodes' visits
        self.lengths: list[int] = []
        self.mixing: list[int] = []
        self.notes: list[Mapping[str, float]] = []
        self.values: list[Floats] = []  # [1 + n] each
        self.prices: list[Floats] = []
        self.payments: list[Floats] = []
        self.delivery_counts: dict[int, Ints] = {}  # by episode number

    def add(self, progress: StepResult, model: Model) -> None:
        for episode in progress.episodes:
            self.visits = self.visits + episode.visits
            self.lengths.append(episode.rounds)
            self.mixing.append(episode.mixing)
            self.notes.append(episode.notes)
            self.values.append(model.earnings(episode.visits))
            self.prices.append(episode.prices)
            self.payments.append(episode.payments)
        for number, delivery_counts in progress.delivery_counts.items():
            self.delivery_counts[number] = self.delivery_counts.get(number, 0) + delivery_counts
        if progress.learned is not None:
            self.learned = progress.learned

    def running(self) -> dict[str, Floats]:
        """Averages per round, from the start of the run to the end of each episode."""
        rounds = np.cumsum(self.lengths)[:, None]
        values, payments = np.cumsum(self.values, 0) / rounds, np.cumsum(self.payments, 0) / rounds
        welfare, revenue, best = values.sum(axis=1), payments.sum(axis=1), self.benchmark
        utilities, seller_utility = values[:, 1:] - payments, values[:, 0] + revenue
        return {
            "welfare": welfare,
            "revenue": revenue,
            "seller_utility": seller_utility,
            "utilities": utilities,
            "payments": payments,
            "regret_welfare": best.welfare - welfare,
            "regret_seller": best.seller_utility - seller_utility,
            "regret_bidders": best.utilities.sum() - utilities.sum(axis=1),
        }

    def summary(self) -> dict[str, Any]:
        """The whole run's figures, as in summary.json."""
        final = {key: column[-1] for key, column in self.running().items()}
        names, best = self.auction.bidders, self.benchmark
        delivery_counts = np.sum(list(self.delivery_counts.values()), axis=0).tolist()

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
            "restarts": int(sum(notes.get("restarts", 0) for notes in self.notes)),
        }
