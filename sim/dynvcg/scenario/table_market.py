"""A market given as tables: the kernel, and everybody's rewards by state and action."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dynvcg.errors import InputError
from dynvcg.model.market import Auction, Floats, Ints, Model
from dynvcg.scenario.limits import check_size
from dynvcg.scenario.long_form import LongTable
from dynvcg.scenario.roster import Roster
from dynvcg.scenario.schema import Document, MarketSection
from dynvcg.scenario.tables import (
    Axis,
    first,
    outline,
    place_of,
    read_probabilities,
    read_table,
    unpacked,
)

_KEY = "market.transitions"


def table_model(document: Document, roster: Roster, folder: Path) -> Model:
    """The model of a scenario without items."""
    market = document.market
    owners = Axis("bidder", [*(group.entry.name for group in roster.groups), "seller"])

    @cache
    def long_table(file: str) -> LongTable:
        return LongTable(folder / Path(file).expanduser())

    def opened(written: Any, key: str) -> Any:
        written = unpacked(written, folder, key)
        return long_table(written) if isinstance(written, str) else written

    def rewards_of(written: Any, key: str, owner: str) -> Floats:
        if written is None:
            raise InputError(f"{key}: is missing")
        written = opened(written, key)
        if isinstance(written, LongTable):
            written = written.rewards(states, actions, owners, owner)
        elif market.layout == "pymdptoolbox" and len(outline(written)) == 1:
            return read_table(written, [states], key)[:, None] + np.zeros(kernel.shape[:2])
        elif market.layout == "pymdptoolbox" and len(outline(written)) == 3:
            by_move = read_table(written, [actions, states, Axis("next state", states.names)], key)
            return np.asarray(np.einsum("sat,ast->sa", kernel, by_move), order="C")
        return read_table(written, [states, actions], key)

    transitions = opened([[1.0]] if market.transitions is None else market.transitions, _KEY)
    states, actions = _axes(market, transitions)
    check_size(len(states.names), len(actions.names), len(roster.names))
    kernel = _kernel(market, transitions, states, actions)
    rewards = np.empty((len(roster.names), *kernel.shape[:2]))
    for group in roster.groups:
        table = rewards_of(group.entry.rewards, f"{group.key}.rewards", group.entry.name)
        rewards[group.indices] = group.scales[:, None, None] * table
    own = document.seller.rewards
    own = np.zeros(kernel.shape[:2]) if own is None else rewards_of(own, "seller.rewards", "seller")
    receives = None
    if market.receives is not None:
        receives = _receives(market.receives, roster, actions)
        _check_receives(receives, rewards, roster, states, actions)
    names = tuple(states.names), tuple(actions.names), tuple(roster.names)
    return Model(Auction(*names, receives=receives), kernel, own, rewards)


def _axes(market: MarketSection, transitions: Any) -> tuple[Axis, Axis]:
    """The names as given, or else as the transitions imply them."""
    states, actions = market.states, market.actions
    if isinstance(transitions, LongTable):
        states = states or transitions.names("state")
        actions = actions or transitions.names("action")
    elif isinstance(transitions, Mapping):
        if transitions.keys() & {"sold", "unsold", "by_units_sold"} - set(states or ()):
            raise InputError(f"{_KEY}: transitions that depend on sales need market.items")
    elif len(sizes := outline(transitions)) in (2, 3):
        swap = int(market.layout == "pymdptoolbox" and len(sizes) == 3)
        check_size(sizes[swap], sizes[1 - swap], 1)
        states = states or [f"s{i}" for i in range(sizes[swap])]
        if len(sizes) == 3:
            actions = actions or [f"a{i}" for i in range(sizes[1 - swap])]
    else:
        raise InputError(f"{_KEY}: expected probabilities by [state][action][next state]")
    if not states or not actions:
        raise InputError(f"market.{'actions' if states else 'states'}: is missing")
    return Axis("state", states), Axis("action", actions)


def _kernel(market: MarketSection, written: Any, states: Axis, actions: Axis) -> Floats:
    following = Axis("next state", states.names)
    axes = [states, actions, following]
    if isinstance(written, LongTable):
        return read_probabilities(written.transitions(axes), axes, str(written.path))
    sizes = outline(written)
    if len(sizes) == 2:  # the same under every action
        rows = read_probabilities(written, [states, following], _KEY)
        return np.repeat(rows[:, None], len(actions.names), axis=1)
    if market.layout == "pymdptoolbox":
        by_action = read_probabilities(written, [actions, states, following], _KEY)
        return np.ascontiguousarray(by_action.swapaxes(0, 1))
    try:
        return read_probabilities(written, axes, _KEY)
    except InputError as error:
        if len(sizes) != 3 or not sizes[0] != sizes[1] == sizes[2]:
            raise
        hint = 'If the table is [action][state][next state], set market.layout = "pymdptoolbox"'
        raise InputError(f"{error}. {hint}") from None


def _receives(written: list[dict[str, Any]], roster: Roster, actions: Axis) -> Ints:
    if len(written) != len(actions.names):
        raise InputError(
            f"market.receives: expected {len(actions.names)} entries, one for each action, "
            f"but found {len(written)}"
        )
    receives = np.zeros((len(roster.names), len(written)), np.int32)
    numbers: list[dict[object, int]] = [{} for _ in roster.names]
    for action, awards in enumerate(written):
        for name, bundle in awards.items():
            for i in roster.find(name, place_of("market.receives", [actions], [action])):
                if bundle:
                    receives[i, action] = numbers[i].setdefault(_label(bundle), len(numbers[i]) + 1)
    return receives


def _label(bundle: object) -> str:
    """The same for two ways to order one bundle."""
    if isinstance(bundle, Mapping):
        bundle = list(bundle.items())
    return repr(sorted(map(repr, bundle if isinstance(bundle, list) else [bundle])))


def _check_receives(
    receives: Ints, rewards: Floats, roster: Roster, states: Axis, actions: Axis
) -> None:
    for name, bundles, table in zip(roster.names, receives, rewards, strict=True):
        _, firsts, same = np.unique(bundles, return_index=True, return_inverse=True)
        promised = np.where(bundles == 0, 0, table[:, firsts[same]])
        if (wrong := table != promised).any():
            state, action = first(wrong)
            promise = "nothing, so it must be 0"
            if bundles[action]:
                other = actions.names[firsts[same[action]]]
                promise = f"the same as under {other!r}, where it is {promised[state, action]:g}"
            raise InputError(
                f"{place_of(f'bidders.{name}.rewards', [states, actions], [state, action])}: the "
                f"value is {table[state, action]:g}, but market.receives gives her {promise}. "
                "Leave `receives` out if values depend on what others get"
            )
