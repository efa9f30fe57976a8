"""A market given as items and bidders' values, whose allocations are enumerated and named."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dynvcg.errors import InputError, did_you_mean
from dynvcg.limits import MAX_ACTIONS, check_size
from dynvcg.model.allocations import Bundle, allocations, bundle_name, count_allocations
from dynvcg.model.market import Auction, Floats, Ints, Model
from dynvcg.scenario.markets.valuations import Valuation, read_valuation, too_many_allocations
from dynvcg.scenario.roster import Roster
from dynvcg.scenario.schema import Document
from dynvcg.scenario.tables.reading import Axis, read_by_state, read_probabilities

_KEY = "market.transitions"
_RULES = ("unsold", "sold", "sold_to", "by_units_sold")


def item_model(document: Document, roster: Roster) -> Model:
    """The model of a scenario with items."""
    market = document.market
    if market.states is None and market.transitions is not None:
        raise InputError("market.states: is missing")
    stock = market.items or {}
    states, items = Axis("state", market.states or ["always"]), Axis("item", list(stock))
    supply = tuple(stock.values())
    valuations = _valuations(roster, states, items, supply)
    receives = allocations(supply, [valuation.bundles for valuation in valuations])

    rewards = np.zeros((len(valuations), len(states.names), receives.shape[1]))
    sold = np.zeros((receives.shape[1], len(supply)), np.int64)  # [A, items]
    won = np.zeros_like(receives)  # [n, A]: units
    awards: list[list[str]] = [[] for _ in sold]
    for i, (name, valuation) in enumerate(zip(roster.names, valuations, strict=True)):
        wins = np.flatnonzero(receives[i])
        picks = receives[i, wins] - 1
        units = np.array(valuation.bundles, np.int64).reshape(-1, len(supply))[picks]
        rewards[i][:, wins] = valuation.values[picks].T
        sold[wins] += units
        won[i, wins] = units.sum(axis=1)
        for action, pick in zip(wins, picks, strict=True):
            awards[action].append(f"{name}: {bundle_name(items.names, valuation.bundles[pick])}")
    actions = tuple(", ".join(parts) or "keep" for parts in awards)

    own = np.zeros(rewards.shape[1:])
    for item, value in document.seller.reserve.items():
        j = items.position(item, "seller.reserve")
        own += np.outer(
            read_by_state(value, states, f"seller.reserve.{item}"), supply[j] - sold[:, j]
        )
    private = not _add_externalities(rewards, roster, states, won)
    written = [[1.0]] if market.transitions is None else market.transitions
    kernel = _kernel(written, states, roster, supply, won)
    names = tuple(states.names), actions, tuple(roster.names)
    return Model(Auction(*names, receives=receives if private else None), kernel, own, rewards)


def _valuations(roster: Roster, states: Axis, items: Axis, supply: Bundle) -> list[Valuation]:
    """Each bidder's valuation. Raises InputError if there are too many allocations to list."""
    shared, least = [], 1
    for group in roster.groups:
        shared.append(read_valuation(group, states, items, supply))
        least += len(shared[-1].bundles) * len(group.indices)
        if least > 10 * MAX_ACTIONS:
            raise too_many_allocations(least, exact=False)
    pairs = list(zip(roster.groups, shared, strict=True))
    bundles = [valuation.bundles for group, valuation in pairs for _ in group.indices]
    count, exact = count_allocations(supply, bundles, MAX_ACTIONS)
    if count > MAX_ACTIONS:
        raise too_many_allocations(count, exact)
    check_size(len(states.names), count, len(bundles))
    return [Valuation(v.bundles, v.values * scale) for group, v in pairs for scale in group.scales]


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


def _kernel(written: Any, states: Axis, roster: Roster, supply: Bundle, won: Ints) -> Floats:
    """The kernel [S, A, S]. Unless given by units sold, it averages one matrix for each unit."""

    def matrix(table: Any, key: str) -> Floats:
        return read_probabilities(table, [states, Axis("next state", states.names)], key)

    sold, total = won.sum(axis=0), sum(supply)
    if not isinstance(written, Mapping) or written.keys() & set(states.names) - set(_RULES):
        return np.repeat(matrix(written, _KEY)[:, None], len(sold), axis=1)
    for key in written:
        if key not in _RULES:
            raise InputError(f"{_KEY}: unknown key {key!r}: {did_you_mean(str(key), _RULES)}")
    if (steps := written.get("by_units_sold")) is not None:
        key = f"{_KEY}.by_units_sold"
        if len(written) > 1:
            raise InputError(f"{key}: can't be used with `unsold`, `sold` or `sold_to`")
        if not isinstance(steps, list | np.ndarray) or len(steps) != total + 1:
            raise InputError(f"{key}: expected {total + 1} matrices, for 0 to {total} units sold")
        matrices = np.array([matrix(step, f"{key}.{k}") for k, step in enumerate(steps)])
        return np.ascontiguousarray(matrices[sold].swapaxes(0, 1))

    buyers = written.get("sold_to", {})
    if not isinstance(buyers, Mapping):
        raise InputError(f"{_KEY}.sold_to: expected a matrix for each bidder, by name")
    rules = {key: written.get(key) for key in ("unsold", "sold")}
    rule_of = np.full(len(won), "sold", object)
    for name in sorted(buyers, key=lambda name: -len(roster.find(name, f"{_KEY}.sold_to"))):
        rules[f"sold_to.{name}"] = buyers[name]
        rule_of[roster.find(name, _KEY)] = f"sold_to.{name}"  # a member's rule after her group's
    kernel = np.zeros((len(states.names), len(sold), len(states.names)))
    for key, table in rules.items():
        units = total - sold if key == "unsold" else won[rule_of == key].sum(axis=0)
        if table is not None:
            kernel += matrix(table, f"{_KEY}.{key}")[:, None] * (units / total)[:, None]
        elif units.any():
            raise InputError(f"{_KEY}.{key}: is missing")
    return kernel
