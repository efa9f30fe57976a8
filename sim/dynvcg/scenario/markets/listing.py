"""Turn a small market of items into tables, with a number and a name for every allocation."""

import numpy as np

from dynvcg.errors import InputError
from dynvcg.model.allocations import Bundle, allocations
from dynvcg.model.items import ItemModel, ListedItems
from dynvcg.model.market import Auction, Floats, Ints, Model
from dynvcg.model.moves import Blend
from dynvcg.scenario.roster import Roster
from dynvcg.scenario.tables.reading import Axis, read_by_state


def listed_model(
    model: ItemModel, lists: list[list[Bundle]], roster: Roster, reserved: list[int]
) -> Model:
    """The market with every allocation listed.

    `lists` has each bidder's bundles, and `reserved` the items in `seller.reserve`. The reserves
    are added in the order in which they were written, which fixes the rounding.
    """
    auction, items = model.auction, model.auction.items
    receives = allocations(tuple(items.supply), lists)
    won = np.take_along_axis(items.sizes, receives, axis=1)  # [n, A]: units
    rewards = np.ascontiguousarray(np.take_along_axis(model.rewards, receives[:, None], axis=2))
    private = not _add_externalities(rewards, roster, Axis("state", auction.states), won)

    kept = items.supply - items.sold(receives.T)  # [A, I]
    own = np.zeros(rewards.shape[1:])
    for j in reserved:
        own += np.outer(model.seller_rewards[:, j], kept[:, j])

    names = auction.states, _action_names(model, receives), auction.bidders
    listed = Auction(*names, receives=receives if private else None)
    return ListedItems(listed, _kernel(model, won), own, rewards, items, won)


def _action_names(model: ItemModel, receives: Ints) -> tuple[str, ...]:
    items = model.auction.items
    awards: list[list[str]] = [[] for _ in receives.T]
    for name, wanted, picks in zip(model.auction.bidders, items.wanted, receives, strict=True):
        for action in np.flatnonzero(picks):
            awards[action].append(f"{name}: {items.bundle_names[wanted[picks[action]]]}")
    return tuple(", ".join(parts) or "keep" for parts in awards)


def _add_externalities(rewards: Floats, roster: Roster, states: Axis, won: Ints) -> bool:
    """Add each bidder's value of a rival winning anything. Returns whether anyone has one."""
    for group in roster.groups:
        key = f"{group.key}.externalities"
        for name, value in group.entry.externalities.items():
            rivals, effect = roster.find(name, key), read_by_state(value, states, f"{key}.{name}")
            if len(rivals) == 1 and rivals == group.indices:
                raise InputError(f"{key}: {name!r} is the bidder herself; name a rival")
            winners = (won[rivals] > 0).sum(axis=0)
            for i, scale in zip(group.indices, group.scales, strict=True):
                rewards[i] += np.outer(scale * effect, winners - (won[i] > 0) * (i in rivals))
    return any(group.entry.externalities for group in roster.groups)


def _kernel(model: ItemModel, won: Ints) -> Floats:
    """[S, A, S]. The rules are added one by one, so that every machine rounds in the same way."""
    moves, sold = model.auction.items.moves, won.sum(axis=0)
    if not isinstance(moves, Blend):
        return np.ascontiguousarray(model.kernel[:, sold])
    kernel = np.zeros((len(model.kernel), len(sold), len(model.kernel)))
    for rule in range(len(moves.rules)):
        units = won[moves.rule_of == rule].sum(axis=0) + (moves.units - sold) * (rule == 0)
        kernel += model.kernel[:, rule, None] * (units / moves.units)[:, None]
    return kernel
