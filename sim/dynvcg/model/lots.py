"""A market that sells one item in K units, as a sealed-bid auction needs it.

A bidder takes at most U units. Tables by units have U + 1 columns, for 0 to U units.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynvcg.errors import InputError
from dynvcg.model.items import ItemModel, Items, ListedItems
from dynvcg.model.market import Floats, Ints, Model
from dynvcg.model.moves import Blend


class KernelRows(NamedTuple):
    """Which row of the kernel follows a sale. Each sold unit has its buyer's tag.

    The sum of those tags is one of the sorted `sums`, and `rows` has the row for each. If there are
    no sums, one unit is drawn, and its tag is the row. An unsold unit has the tag 0.
    """

    tags: Ints  # [n]
    sums: Ints
    rows: Ints


@dataclass(frozen=True, eq=False)
class Lots:
    units: int  # K
    own_reserve: Floats  # [S]: the seller's value of a unit that she keeps
    # By bidder, in her own numbering of the allocations:
    held: list[Ints]  # [A]: her units in each
    alone: list[Ints]  # [her most units + 1]: those in which she has 0, 1, ... and others have none
    rows: KernelRows
    is_listed: bool  # if so, the kernel's rows are the allocations
    sales_move: bool  # whether the next state depends on the sale

    @property
    def most(self) -> int:
        """U"""
        return max(map(len, self.alone)) - 1


def lots_of(model: Model) -> Lots:
    """Raises InputError, with the cause, if the market is not of this kind."""
    lots = _lots(model)
    for name, rewards, alone in zip(model.auction.bidders, model.rewards, lots.alone, strict=True):
        if (np.diff(rewards[:, alone], n=2) > 1e-9 * abs(rewards).max()).any():
            raise InputError(
                f"{name!r} values a further unit more than the one before it, so she could win "
                "one unit with her bid for another. Give her `values` or `marginal_values`"
            )
    return lots


def _lots(model: Model) -> Lots:
    moved = bool((abs(model.kernel - model.kernel[:, :1]) > 1e-12).any())
    if isinstance(model, ItemModel):
        items = model.auction.items
        own, units = [np.arange(count) for count in items.counts], _supply(items, model)
        if isinstance(items.moves, Blend):
            none = np.zeros(0, np.int64)
            rows = KernelRows(items.moves.rule_of.astype(np.int64), none, none)
        else:
            rows = KernelRows(
                np.ones(len(own), np.int64), np.arange(units + 1), np.arange(units + 1)
            )
        return Lots(units, model.seller_rewards[:, 0].copy(), own, own, rows, False, moved)
    if isinstance(model, ListedItems):
        held, units = model.units, _supply(model.items, model)
    else:
        held, units = _single_unit(model), 1
    sold = held.sum(axis=0)
    by_units = np.argsort(sold, kind="stable")
    alone = [by_units[(row == sold)[by_units]] for row in held]
    kept = model.seller_rewards[:, by_units[:1]] - model.seller_rewards[:, sold == 1]
    tags = np.random.default_rng(0).integers(1 << 48, size=len(held))  # so that no sums are equal
    sums = tags @ held
    rows = KernelRows(tags, np.sort(sums), np.argsort(sums))
    reserve = _tidy(kept.max(axis=1), model.seller_rewards)
    return Lots(units, reserve, list(held), alone, rows, True, moved)


def marginal_values(rewards: Floats, alone: Ints) -> Floats:
    """[S, her most units + 1]: what each unit adds for a bidder with these `rewards` [S, A]."""
    by_units = rewards[:, alone]
    marginal = np.diff(by_units, axis=1, prepend=by_units[:, :1])
    marginal[:, 2:] = _tidy(marginal[:, 2:], by_units)
    return marginal


def _tidy(differences: Floats, numbers: Floats) -> Floats:
    """Remove the rounding from differences of these numbers, so that equal amounts still tie."""
    return differences.round(13 - int(np.log10(abs(numbers).max() or 1)))


def _supply(items: Items, model: Model) -> int:
    if len(items.names) > 1:
        raise InputError(f"this market has {len(items.names)} different items")
    for name, sizes, count in zip(model.auction.bidders, items.sizes, items.counts, strict=True):
        if (sizes[:count] != np.arange(count)).any():
            raise InputError(
                f"{name!r} values only certain `bundles`. Give her `values` or `marginal_values`"
            )
    if items.counts.max() < 2:
        raise InputError("no bidder values the item")
    return int(items.supply[0])


def _single_unit(model: Model) -> Ints:
    """[n, A]: who gets the item, in a market that is written as tables."""
    receives, advice = model.auction.receives, "Describe the market with `market.items`"
    if receives is None:
        raise InputError(f"this market doesn't say who receives what. {advice}, or add `receives`")
    sold = receives.sum(axis=0)
    if sold.max() > 1 or (sold == 0).sum() != 1 or receives.sum(axis=1).max() != 1:
        raise InputError(
            "a market of tables must have one action that sells nothing, and at most one for each "
            f"bidder that sells to her alone. {advice}"
        )
    if np.isinf(model.seller_rewards).any():
        raise InputError("some allocations are impossible here (-inf in `seller.rewards`)")
    return receives
