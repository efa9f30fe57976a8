"""A run's scorecard as tidy tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.mechanisms.offline import optimal_allocations
from dynvcg.model.items import ItemModel
from dynvcg.model.market import Model
from dynvcg.model.presence import model_among
from dynvcg.results.scorecard import Scorecard
from dynvcg.roles.records import DELIVERY_KINDS


def run_tables(card: Scorecard) -> dict[str, pd.DataFrame]:
    """The policy and the estimates stand beside the market as it is at the end."""
    model = card.stretches[-1].model
    auction, running = card.auction, card.running()
    numbers, lengths = np.arange(1, len(card.lengths) + 1), np.array(card.lengths)
    values, payments, ends = card.values, card.payments, lengths.cumsum()
    episodes = {
        "episode": numbers,
        "end": ends,
        "rounds": lengths,
        "mixing": np.array(card.mixing),
        "welfare": values.sum(axis=1) / lengths,
        "revenue": payments.sum(axis=1) / lengths,
        **{key: column for key, column in running.items() if key.startswith("regret")},
    }
    if len(card.stretches) > 1:
        offline = card.stretches.averages([s.benchmark.welfare for s in card.stretches], ends)
        episodes["offline_welfare"] = np.diff(offline * ends, prepend=0) / lengths
    notes = {name: np.array(column) for name, column in card.notes.items() if name not in episodes}
    delivery_counts = card.delivery_counts
    return {
        "episodes": pd.DataFrame(episodes | notes),
        "bidders": _long(
            {"episode": numbers.tolist(), "bidder": auction.bidders},
            end=ends[:, None],
            price=card.prices,
            payment=payments / lengths[:, None],
            utility=(values[:, 1:] - payments) / lengths[:, None],
            utility_so_far=running["utilities"],
            **{kind: delivery_counts[..., index] for index, kind in enumerate(DELIVERY_KINDS)},
            **{name: np.reshape(column, payments.shape) for name, column in card.figures.items()},
        ),
        **(_by_bundle(card, model) if isinstance(model, ItemModel) else _by_pair(card, model)),
    }


def _by_pair(card: Scorecard, model: Model) -> dict[str, pd.DataFrame]:
    auction = card.auction
    pairs = {"state": auction.states, "allocation": auction.actions}
    return {
        "policy": _long(
            pairs,
            learned=card.learned.policy,
            optimal=card.benchmark.policy,
            as_good=optimal_allocations(
                model_among(model, card.stretches[-1].present), card.benchmark
            ),
            visits=card.visits,
        ),
        "estimates": _long(
            {"bidder": auction.bidders, **pairs},
            mean_bid=card.learned.mean_bids,
            mean_value=model.rewards,
        ),
    }


def _by_bundle(card: Scorecard, model: ItemModel) -> dict[str, pd.DataFrame]:
    """Rows only for what a bidder received, or would under the last policy or offline VCG."""
    auction, items, best = model.auction, model.auction.items, card.benchmark
    assert best.menu is not None
    rounds = card.visits[0].sum(axis=1, keepdims=True)  # in each state
    chances = {
        "learned": card.learned.policy,
        "optimal": items.by_bundle(best.menu, best.policy),
        "average": card.visits / np.maximum(rounds, 1),
    }
    received = np.any(list(chances.values()), axis=0) & (items.sizes[:, None] > 0)
    seat, state, bundle = used = np.nonzero(received)
    wanted = items.wanted[seat, bundle]
    estimates = {
        "bidder": np.take(auction.bidders, seat),
        "state": np.take(auction.states, state),
        "allocation": np.take(items.bundle_names, wanted),
        "mean_bid": card.learned.mean_bids[used],
        "mean_value": model.rewards[used],
        "visits": card.visits[used],
    }
    row, item = np.nonzero(items.bundles[wanted])
    units = {
        key: table[used][row] * items.bundles[wanted[row], item] for key, table in chances.items()
    }
    policy = pd.DataFrame({"state": state[row], "bidder": seat[row], "item": item, **units})
    names = {"state": auction.states, "bidder": auction.bidders, "item": items.names}
    policy = policy.groupby(list(names), as_index=False).sum()
    return {
        "policy": policy.assign(**{key: np.take(names[key], policy[key]) for key in names}),
        "estimates": pd.DataFrame(estimates),
    }


def _long(axes: Mapping[str, Sequence[Any]], **columns: Any) -> pd.DataFrame:
    """A row for each cell of arrays that share these axes."""
    shape = tuple(len(labels) for labels in axes.values())
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    cells = {key: np.broadcast_to(column, shape).ravel() for key, column in columns.items()}
    return pd.DataFrame(cells, index).reset_index()
