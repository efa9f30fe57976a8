"""The message for a mechanism that needs a listed market: why, and what to choose instead."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

from dynvcg.mechanisms.base import BaseMechanism
from dynvcg.mechanisms.builtin import FastPosteriorVcg
from dynvcg.model.allocations import count_allocations
from dynvcg.model.items import Items
from dynvcg.plugins.catalogue import built_ins
from dynvcg.scenario.scenario import Scenario


def too_many_to_list(scenario: Scenario, items: Items) -> str:
    return (
        f"the market has {_allocations(items)} allocations, which is too many to list. "
        f"{_what_to_choose(scenario)}"
    )


def _allocations(items: Items) -> str:
    """The number of allocations as text. If counting all would take long, it is a lower bound."""
    bundles = list(map(tuple, items.bundles.tolist()))
    lists = [[bundles[row] for row in own.tolist() if row] for own in items.wanted]
    count, exact = count_allocations(tuple(items.supply.tolist()), lists, 1)
    if count >= 10**9:
        return f"at least 10^{len(str(count)) - 1}"
    return f"{count:,}" if exact else f"at least {count:,}"


def _what_to_choose(scenario: Scenario) -> str:
    """The way out. A setting may have turned the mechanism into its listed `alternative`."""
    choice, steps = scenario.mechanism, []
    known = built_ins(BaseMechanism)
    advised = known.get(choice.key) if isinstance(choice.target, str) else None
    if advised and advised.alternative and not advised.needs_listed_market:
        name, other = advised.name, advised.alternative.name
        cause = f"{name} can run here, but not with settings that belong to {other}"
        if written := _foreign_settings(advised, choice.settings):
            steps.append(f"remove {written} from [mechanism], or add --set mechanism={name}")
    else:
        advised = FastPosteriorVcg
        name, cause = advised.name, f"{choice.name} needs a table over all of them"
        line = f'write mechanism = "{name}" at the top of the file'
        if "mechanism" in scenario.document:
            line += ", in place of the present mechanism"
        else:
            cause = f"The scenario names no mechanism, and the default {cause}"
        steps.append(f"{line}, or add --set mechanism={name}")
    if _foreign_settings(advised, scenario.loader.defaults.get("mechanism", {}).get(name, {})):
        steps.append(
            f"remove the defaults that release 0.1.0 had for {name}: delete the line `format = 1`, "
            f"or the line for {name} in [defaults.mechanism]"
        )
    return f"{cause}. To run it, {'. Also '.join(steps)}"


def _foreign_settings(mechanism: type[BaseMechanism], settings: Mapping[str, Any]) -> str:
    """Those of the settings that this mechanism doesn't have."""
    own = signature(mechanism).parameters
    return ", ".join(f"`{key}`" for key in settings if key not in own)
