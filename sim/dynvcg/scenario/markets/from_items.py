"""A market given as items and bidders' values. Its allocations are listed if they are few."""

import numpy as np

from dynvcg.errors import InputError
from dynvcg.limits import MAX_ACTIONS, MAX_ENTRIES, check_rules
from dynvcg.model.allocations import Bundle, count_allocations
from dynvcg.model.items import ItemAuction, ItemModel, Items
from dynvcg.model.market import Model
from dynvcg.scenario.markets.item_transitions import read_moves
from dynvcg.scenario.markets.listing import listed_model
from dynvcg.scenario.markets.valuations import read_valuations
from dynvcg.scenario.roster import Roster
from dynvcg.scenario.schema import Document
from dynvcg.scenario.tables.reading import Axis, read_by_state


def item_model(document: Document, roster: Roster) -> Model:
    """The model of a scenario with items: an `ItemModel` if it is too large to list."""
    market = document.market
    if market.states is None and market.transitions is not None:
        raise InputError("market.states: is missing")
    stock = market.items or {}
    states, names = Axis("state", market.states or ["always"]), Axis("item", list(stock))
    supply = tuple(stock.values())
    lists, rewards = read_valuations(roster, states, names, supply)

    reserves = np.zeros((len(states.names), len(supply)))
    reserved = [names.position(item, "seller.reserve") for item in document.seller.reserve]
    for j, (item, value) in zip(reserved, document.seller.reserve.items(), strict=True):
        reserves[:, j] = read_by_state(value, states, f"seller.reserve.{item}")

    written = [[1.0]] if market.transitions is None else market.transitions
    buys = np.array([bool(bundles) for bundles in lists])
    moves, kernel = read_moves(written, states, roster, sum(supply), buys)
    items = Items.of(names.names, supply, lists, moves)
    auction = ItemAuction(tuple(states.names), (), tuple(roster.names), items=items)
    model = ItemModel(auction, kernel, reserves, rewards)
    if _can_be_listed(supply, lists, len(states.names)):
        return listed_model(model, lists, roster, reserved)
    _refuse_externalities(roster)
    check_rules(len(states.names), len(moves.rules))
    return model


def _can_be_listed(supply: Bundle, lists: list[list[Bundle]], states: int) -> bool:
    most = min(MAX_ACTIONS, MAX_ENTRIES // (states * (states + len(lists))))
    with_one_winner = sum(map(len, lists))
    return with_one_winner < most and count_allocations(supply, lists, most)[0] <= most


def _refuse_externalities(roster: Roster) -> None:
    for group in roster.groups:
        if group.entry.externalities:
            raise InputError(
                f"{group.key}.externalities: the market has too many allocations to list, and "
                "externalities need them all. Remove `externalities`, or make the market "
                "smaller: sell fewer, larger lots, or add `demand = 1` to each bidder"
            )
