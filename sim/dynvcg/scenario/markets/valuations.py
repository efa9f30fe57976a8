"""Read which bundles each bidder wants, and her value of each in every state."""

from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from dynvcg.errors import InputError
from dynvcg.limits import MAX_BUNDLES, MAX_ENTRIES, MAX_VALUE
from dynvcg.model.allocations import Bundle, bundle_name, bundles_within
from dynvcg.model.market import Floats, Ints
from dynvcg.scenario.roster import Group, Roster
from dynvcg.scenario.tables.reading import Axis, first, read_by_state


class Valuation(NamedTuple):
    """The bundles of which a bidder wins at most one."""

    bundles: list[Bundle]
    values: Floats  # [bundles, S]


def read_valuations(
    roster: Roster, states: Axis, items: Axis, supply: Bundle
) -> tuple[list[list[Bundle]], Floats]:
    """Each bidder's bundles, and her values [n, S, B], in which bundle 0 is the empty one."""
    reader = _Reader(len(roster.names), states, items, supply)
    valuations = [reader.read(group) for group in roster.groups]
    width = 1 + max(len(valuation.bundles) for valuation in valuations)
    rewards = np.zeros((len(roster.names), len(states.names), width))
    lists = []
    for group, (bundles, values) in zip(roster.groups, valuations, strict=True):
        own = rewards[group.indices.start : group.indices.stop, :, 1 : 1 + len(bundles)]
        np.multiply(group.scales[:, None, None], values.T, out=own)
        lists += [bundles] * len(group.indices)
    return lists, rewards


class _Reader:
    """Reads [[bidders]] entries. Those that would take the same bundles share one list of them."""

    def __init__(self, bidders: int, states: Axis, items: Axis, supply: Bundle) -> None:
        self.bidders, self.states, self.items, self.supply = bidders, states, items, supply
        self._lists: dict[tuple[Bundle, int], tuple[list[Bundle], Ints]] = {}
        self._bundles = 0  # in all lists so far

    def read(self, group: Group) -> Valuation:
        entry = group.entry
        if entry.bundles:
            if entry.values or entry.marginal_values or entry.demand:
                raise InputError(
                    f"{group.key}: `bundles` can't be used with `values`, `marginal_values` or "
                    "`demand`; list single items as bundles too"
                )
            self._count(group, len(entry.bundles))
            return _written_bundles(group, self.states, self.items, self.supply)
        if not (entry.values or entry.marginal_values or entry.externalities):
            raise InputError(f"{group.key}: give her `values`, `marginal_values` or `bundles`")
        marginals = _marginals(group, self.states, self.items, self.supply)
        caps = tuple(len(marginals.get(j, ())) for j in range(len(self.supply)))
        bundles, units = self._list(group, caps, entry.demand or sum(caps))
        values = np.zeros((len(bundles), len(self.states.names)))
        nothing = np.zeros((1, len(self.states.names)))
        for j in sorted(marginals):
            values += np.concatenate([nothing, marginals[j]]).cumsum(axis=0)[units[:, j]]
        return Valuation(bundles, values)

    def _list(self, group: Group, caps: Bundle, most: int) -> tuple[list[Bundle], Ints]:
        """The bundles within these limits, as a list and as a table [bundles, I]."""
        if (caps, most) not in self._lists:
            bundles = list(islice(bundles_within(caps, most), MAX_BUNDLES + 1))
            self._count(group, len(bundles))
            self._lists[caps, most] = bundles, np.array(bundles, np.int32).reshape(-1, len(caps))
        return self._lists[caps, most]

    def _count(self, group: Group, bundles: int) -> None:
        """Count a new list, and refuse it before its tables can fill the memory."""
        states, items = len(self.states.names), len(self.supply)
        advice = "Limit the units that she takes, as in `demand = 2`, or list fewer `bundles`"
        if bundles > MAX_BUNDLES:
            raise InputError(
                f"{group.key}: she would take more than {MAX_BUNDLES:,} different bundles, which "
                f"is the limit for one bidder. {advice}"
            )
        if (entries := self.bidders * states * (bundles + 1)) > MAX_ENTRIES:
            raise InputError(
                f"{group.key}: the market is too large for memory: her {bundles:,} bundles, "
                f"{self.bidders:,} bidders and {states:,} states make a table of {entries:,} "
                f"values, and the limit is {MAX_ENTRIES:,}. {advice}"
            )
        self._bundles += bundles
        if self._bundles * items > MAX_ENTRIES:
            raise InputError(
                f"{group.key}: the market is too large for memory: with hers, the bidders want "
                f"{self._bundles:,} bundles, and the limit for {items:,} items is "
                f"{MAX_ENTRIES // items:,}. {advice}"
            )


def _marginals(group: Group, states: Axis, items: Axis, supply: Bundle) -> dict[int, Floats]:
    """By the index of each item that she wants, the value of each further unit [units, S]."""
    marginals = {}
    for item, value in (group.entry.values or {}).items():
        j = items.position(item, f"{group.key}.values")
        each = read_by_state(value, states, f"{group.key}.values.{item}")
        marginals[j] = each[None].repeat(min(supply[j], group.entry.demand or supply[j]), axis=0)
    for item, steps in (group.entry.marginal_values or {}).items():
        j = items.position(item, f"{group.key}.marginal_values")
        key = f"{group.key}.marginal_values.{item}"
        if j in marginals:
            raise InputError(f"{key}: the item is in her `values` too")
        units = _by_unit(steps, states, key)
        if (rising := units[1:] > units[:-1]).any():
            k, state = first(rising)
            raise InputError(
                f"{key}, state {states.names[state]!r}: unit {k + 2} is worth more than unit "
                f"{k + 1}, but marginal values must not rise. List a value for each unit, "
                "each by state; for complements use `bundles`"
            )
        if supply[j] < len(steps) == len(states.names) and not np.diff(units, axis=1).any():
            raise InputError(
                f"{key} lists {len(steps)} units, but only {supply[j]} can be sold. If the numbers "
                "are by state, write them as one unit's: [[...]]"
            )
        marginals[j] = units[: supply[j]]
    return marginals


def _by_unit(steps: list[Any], states: Axis, key: str) -> Floats:
    """[units, S]. A long table of plain numbers is read at once, which is much quicker."""
    size = len(states.names)
    rows = [[step] * size if type(step) in (int, float) else step for step in steps]
    if all(type(row) is list and len(row) == size for row in rows):
        numbers = list(chain.from_iterable(rows))
        if set(map(type, numbers)) <= {int, float} and all(abs(x) <= MAX_VALUE for x in numbers):
            return np.array(numbers, np.float64).reshape(-1, size)
    return np.array([read_by_state(v, states, f"{key}, unit {k}") for k, v in enumerate(steps, 1)])


def _written_bundles(group: Group, states: Axis, items: Axis, supply: Bundle) -> Valuation:
    values: dict[Bundle, Floats] = {}
    for number, written in enumerate(group.entry.bundles or ()):
        key = f"{group.key}.bundles.{number}"
        for item, units in written.items.items():
            if units > (stock := supply[items.position(item, key)]):
                raise InputError(
                    f"{key}: it has {units} of {item!r}, but only {stock} are for sale"
                )
        bundle = tuple(written.items.get(item, 0) for item in items.names)
        if bundle in values:
            raise InputError(f"{key}: {bundle_name(items.names, bundle)!r} is listed twice")
        values[bundle] = read_by_state(written.value, states, f"{key}.value")
    return Valuation(list(values), np.array(list(values.values())))
