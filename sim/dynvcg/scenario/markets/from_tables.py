"""A market given as tables: the kernel, and everybody's rewards by state and action."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dynvcg.errors import InputError
from dynvcg.limits import check_size
from dynvcg.model.market import Auction, Floats, Ints, Model
from dynvcg.model.possible import Possible
from dynvcg.scenario.roster import Roster
from dynvcg.scenario.schema import Document, MarketSection
from dynvcg.scenario.tables.long_form import LongTable
from dynvcg.scenario.tables.reading import (
    Axis,
    apparent_shape,
    as_probabilities,
    first,
    kernel_axes,
    place_of,
    read_probabilities,
    read_seller_rewards,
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

    def opened_rewards(written: Any, key: str, owner: str) -> Any:
        if written is None:
            raise InputError(f"{key}: is missing")
        written = opened(written, key)
        if isinstance(written, LongTable):
            return written.rewards(states, actions, owners, owner)
        return written

    def by_pair(written: Any, key: str, kernel: Floats) -> Any:
        """Convert pymdptoolbox's rewards [S] or [A, S, S] to [S, A]. Others are unchanged."""
        if market.layout == "pymdptoolbox" and len(apparent_shape(written)) == 1:
            return read_table(written, [states], key)[:, None] + np.zeros(kernel.shape[:2])
        if market.layout == "pymdptoolbox" and len(apparent_shape(written)) == 3:
            by_move = read_table(written, [actions, states, axes[2]], key)
            rows = as_probabilities(kernel, axes, kernel_key)
            return np.einsum("sat,ast->sa", rows, by_move)
        return written

    transitions = opened([[1.0]] if market.transitions is None else market.transitions, _KEY)
    states, actions, _ = axes = _axes(market, transitions)
    check_size(len(states.names), len(actions.names), len(roster.names))
    kernel_key = str(transitions.path) if isinstance(transitions, LongTable) else _KEY
    kernel = _kernel(market, transitions, axes)
    own = np.zeros(kernel.shape[:2])
    if document.seller.rewards is not None:
        key = "seller.rewards"
        written = by_pair(opened_rewards(document.seller.rewards, key, "seller"), key, kernel)
        own = read_seller_rewards(written, axes[:2], key)
    kernel = _checked_rows(kernel, Possible(own), axes, kernel_key)
    rewards = np.empty((len(roster.names), *kernel.shape[:2]))
    for group in roster.groups:
        key = f"{group.key}.rewards"
        written = by_pair(opened_rewards(group.entry.rewards, key, group.entry.name), key, kernel)
        rewards[group.indices] = group.scales[:, None, None] * read_table(written, axes[:2], key)
    receives = None
    if market.receives is not None:
        receives = _receives(market.receives, roster, actions)
        _check_receives(receives, rewards, roster, states, actions)
    names = tuple(states.names), tuple(actions.names), tuple(roster.names)
    return Model(Auction(*names, receives=receives), kernel, own, rewards)


def _axes(market: MarketSection, transitions: Any) -> list[Axis]:
    """The kernel's axes. Names that the scenario leaves out come from its transitions."""
    states, actions = market.states, market.actions
    if isinstance(transitions, LongTable):
        states = states or transitions.names("state")
        actions = actions or transitions.names("action")
    elif isinstance(transitions, Mapping):
        if transitions.keys() & {"sold", "unsold", "by_units_sold"} - set(states or ()):
            raise InputError(f"{_KEY}: transitions that depend on sales need market.items")
    elif len(sizes := apparent_shape(transitions)) in (2, 3):
        swap = int(market.layout == "pymdptoolbox" and len(sizes) == 3)
        check_size(sizes[swap], sizes[1 - swap], 1)
        states = states or [f"s{i}" for i in range(sizes[swap])]
        if len(sizes) == 3:
            actions = actions or [f"a{i}" for i in range(sizes[1 - swap])]
    else:
        raise InputError(f"{_KEY}: expected probabilities by [state][action][next state]")
    if not states or not actions:
        raise InputError(f"market.{'actions' if states else 'states'}: is missing")
    return kernel_axes(states, actions)


def _kernel(market: MarketSection, written: Any, axes: list[Axis]) -> Floats:
    """[S, A, S]. The rows are checked later, because those of impossible pairs may be empty."""
    states, actions, following = axes
    if isinstance(written, LongTable):
        return read_table(written.transitions(axes), axes, str(written.path))
    sizes = apparent_shape(written)
    if len(sizes) == 2:  # the same under every action
        rows = read_probabilities(written, [states, following], _KEY)
        return np.repeat(rows[:, None], len(actions.names), axis=1)
    if market.layout == "pymdptoolbox":
        by_action = read_table(written, [actions, states, following], _KEY)
        return np.ascontiguousarray(by_action.swapaxes(0, 1))
    try:
        return read_table(written, axes, _KEY)
    except InputError as error:
        if len(sizes) != 3 or not sizes[0] != sizes[1] == sizes[2]:
            raise
        hint = 'If the table is [action][state][next state], set market.layout = "pymdptoolbox"'
        raise InputError(f"{error}. {hint}") from None


def _checked_rows(kernel: Floats, possible: Possible, axes: list[Axis], key: str) -> Floats:
    """The rows of impossible pairs are ignored, whatever they hold."""
    if not possible.everything:
        kernel = np.where(possible.mask[..., None], kernel, 1 / len(kernel))
    return possible.fill_kernel(as_probabilities(kernel, axes, key))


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
    """A bundle's label, which does not depend on the order of its items."""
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
