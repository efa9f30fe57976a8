"""Read which bundles a bidder wants, and her value of each in every state."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from dynvcg.errors import InputError
from dynvcg.limits import MAX_ACTIONS, check_size
from dynvcg.model.allocations import Bundle, bundle_name, bundles_within
from dynvcg.model.market import Floats
from dynvcg.scenario.roster import Group
from dynvcg.scenario.tables.reading import Axis, first, read_by_state


class Valuation(NamedTuple):
    """The bundles of which a bidder wins at most one."""

    bundles: list[Bundle]
    values: Floats  # [bundles, S]


def read_valuation(group: Group, states: Axis, items: Axis, supply: Bundle) -> Valuation:
    """The valuation of one [[bidders]] entry."""
    entry = group.entry
    if entry.bundles:
        if entry.values or entry.marginal_values or entry.demand:
            raise InputError(
                f"{group.key}: `bundles` can't be used with `values`, `marginal_values` or "
                "`demand`; list single items as bundles too"
            )
        return _listed(group, states, items, supply)
    if not (entry.values or entry.marginal_values or entry.externalities):
        raise InputError(f"{group.key}: give her `values`, `marginal_values` or `bundles`")
    marginals = _marginals(group, states, items, supply)
    caps = tuple(len(units) for units in marginals)
    bundles = list(islice(bundles_within(caps, entry.demand or sum(caps)), MAX_ACTIONS + 1))
    if len(bundles) > MAX_ACTIONS:
        raise too_many_allocations(len(bundles), exact=False)
    check_size(len(states.names), len(bundles) + 1, 1)
    values = np.zeros((len(bundles), len(states.names)))
    for j, units in enumerate(marginals):
        if len(units):
            totals = np.cumsum([np.zeros(len(states.names)), *units], axis=0)
            values += totals[[bundle[j] for bundle in bundles]]
    return Valuation(bundles, values)


def too_many_allocations(count: int, exact: bool) -> InputError:
    """The error for a market with too many allocations to list."""
    if count > 10**18:
        count, exact = 10**18, False
    return InputError(
        f"market.items: these items and bidders make {'' if exact else 'at least '}{count:,} "
        f"allocations, and the limit is {MAX_ACTIONS:,}. Sell fewer, larger lots, cap what each "
        "bidder takes with `demand`, or list only the `bundles` that she wants"
    )


def _marginals(group: Group, states: Axis, items: Axis, supply: Bundle) -> list[list[Floats]]:
    """For each item, the value [S] of each further unit that she would take."""
    marginals: list[list[Floats]] = [[] for _ in supply]
    for item, value in (group.entry.values or {}).items():
        j = items.position(item, f"{group.key}.values")
        marginals[j] = [read_by_state(value, states, f"{group.key}.values.{item}")] * supply[j]
    for item, steps in (group.entry.marginal_values or {}).items():
        j = items.position(item, f"{group.key}.marginal_values")
        key = f"{group.key}.marginal_values.{item}"
        if marginals[j]:
            raise InputError(f"{key}: the item is in her `values` too")
        units = [read_by_state(v, states, f"{key}, unit {k}") for k, v in enumerate(steps, 1)]
        if (rising := np.diff(units, axis=0) > 0).any():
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


def _listed(group: Group, states: Axis, items: Axis, supply: Bundle) -> Valuation:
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
