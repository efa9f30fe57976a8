"""A run's scorecard as tidy tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.mechanisms.offline import optimal_allocations
from dynvcg.model.market import Model
from dynvcg.results.scorecard import Scorecard
from dynvcg.roles.records import DELIVERY_KINDS


def run_tables(card: Scorecard, model: Model) -> dict[str, pd.DataFrame]:
    auction, running = card.auction, card.running()
    numbers, lengths = np.arange(1, len(card.lengths) + 1), np.array(card.lengths)
    values, payments, ends = np.array(card.values), np.array(card.payments), lengths.cumsum()
    episodes = {
        "episode": numbers,
        "end": ends,
        "rounds": lengths,
        "mixing": card.mixing,
        "welfare": values.sum(axis=1) / lengths,
        "revenue": payments.sum(axis=1) / lengths,
        **{key: column for key, column in running.items() if key.startswith("regret")},
    }
    notes = pd.DataFrame(card.notes, dtype=float).drop(columns=list(episodes), errors="ignore")
    delivery_counts = np.array([card.delivery_counts[number] for number in numbers.tolist()])
    pairs = {"state": auction.states, "allocation": auction.actions}
    return {
        "episodes": pd.DataFrame(episodes).join(notes),
        "bidders": _long(
            {"episode": numbers.tolist(), "bidder": auction.bidders},
            end=ends[:, None],
            price=card.prices,
            payment=payments / lengths[:, None],
            utility=(values[:, 1:] - payments) / lengths[:, None],
            utility_so_far=running["utilities"],
            **{kind: delivery_counts[..., index] for index, kind in enumerate(DELIVERY_KINDS)},
        ),
        "policy": _long(
            pairs,
            learned=card.learned.policy,
            optimal=card.benchmark.policy,
            as_good=optimal_allocations(model, card.benchmark),
            visits=card.visits,
        ),
        "estimates": _long(
            {"bidder": auction.bidders, **pairs},
            mean_bid=card.learned.mean_bids,
            mean_value=model.rewards,
        ),
    }


def _long(axes: Mapping[str, Sequence[Any]], **columns: Any) -> pd.DataFrame:
    """A row for each cell of arrays that share these axes."""
    shape = tuple(len(labels) for labels in axes.values())
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    cells = {key: np.broadcast_to(column, shape).ravel() for key, column in columns.items()}
    return pd.DataFrame(cells, index).reset_index()
