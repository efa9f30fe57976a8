"""Read `market.transitions` of a market of items, as rules and the way that sales choose them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.market import Bools, Floats
from dynvcg.model.moves import Blend, ByUnitsSold, Moves
from dynvcg.scenario.roster import Roster
from dynvcg.scenario.tables.reading import Axis, read_probabilities

KEY = "market.transitions"
_RULES = ("unsold", "sold", "sold_to", "by_units_sold")


def read_moves(
    written: Any, states: Axis, roster: Roster, units: int, buys: Bools
) -> tuple[Moves, Floats]:
    """The moves, and each rule's matrix [S, R, S]. `buys` [n] marks who wants any bundle."""
    if not isinstance(written, Mapping) or written.keys() & set(states.names) - set(_RULES):
        matrix = _matrix(written, states, KEY)
        return Blend(("transitions",), units, np.zeros(len(buys), np.int64)), matrix[:, None]
    for key in written:
        if key not in _RULES:
            raise InputError(f"{KEY}: unknown key {key!r}: {did_you_mean(str(key), _RULES)}")
    if "by_units_sold" in written:
        return _by_units_sold(written, states, units)
    return _blend(written, states, roster, units, buys)


def _by_units_sold(written: Mapping[str, Any], states: Axis, units: int) -> tuple[Moves, Floats]:
    key, steps = f"{KEY}.by_units_sold", written["by_units_sold"]
    if len(written) > 1:
        raise InputError(f"{key}: can't be used with `unsold`, `sold` or `sold_to`")
    if not isinstance(steps, list | np.ndarray) or len(steps) != units + 1:
        raise InputError(f"{key}: expected {units + 1} matrices, for 0 to {units} units sold")
    rules = {f"by_units_sold.{k}": step for k, step in enumerate(steps)}
    matrices = [_matrix(table, states, f"{KEY}.{rule}") for rule, table in rules.items()]
    return ByUnitsSold(tuple(rules), units), np.stack(matrices, axis=1)


def _blend(
    written: Mapping[str, Any], states: Axis, roster: Roster, units: int, buys: Bools
) -> tuple[Moves, Floats]:
    """A rule that no buyer follows is checked, and then left out."""
    buyers = written.get("sold_to", {})
    if not isinstance(buyers, Mapping):
        raise InputError(f"{KEY}.sold_to: expected a matrix for each bidder, by name")
    tables = {rule: written.get(rule) for rule in ("unsold", "sold")}
    follows = np.full(len(buys), "sold", object)
    for name in sorted(buyers, key=lambda name: -len(roster.find(name, f"{KEY}.sold_to"))):
        tables[f"sold_to.{name}"] = buyers[name]
        follows[roster.find(name, KEY)] = f"sold_to.{name}"  # a member's rule after her group's
    followed = {"unsold", *follows[buys]}
    matrices = {}
    for rule, table in tables.items():
        if table is not None:
            matrices[rule] = _matrix(table, states, f"{KEY}.{rule}")
        elif rule in followed:
            raise InputError(f"{KEY}.{rule}: is missing")
    rules = Axis("rule", [rule for rule in matrices if rule in followed])
    rule_of = np.array([rules.positions.get(rule, 0) for rule in follows])
    kernel = np.stack([matrices[rule] for rule in rules.names], axis=1)
    return Blend(tuple(rules.names), units, rule_of), kernel


def _matrix(table: Any, states: Axis, key: str) -> Floats:
    return read_probabilities(table, [states, Axis("next state", states.names)], key)
