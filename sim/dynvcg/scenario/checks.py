"""Checks that a scenario must pass before a run. `solve` does not need them."""

from collections.abc import Mapping
from typing import Any

from dynvcg.errors import InputError
from dynvcg.model.allocations import count_allocations
from dynvcg.model.items import ItemModel, Items
from dynvcg.model.market import Model
from dynvcg.model.possible import Possible
from dynvcg.scenario.defaults import current_defaults
from dynvcg.scenario.scenario import Scenario
from dynvcg.scenario.tables.reading import Axis, first, kernel_axes, place_of

_UNLISTED_LEARNERS = ("fast-vcg", "myopic-vcg")


def check_runnable(scenario: Scenario) -> None:
    """Refuse mean values outside the range, which is [0, 1] unless the scenario gives one."""
    try:
        check_range(scenario.model)
    except InputError as error:
        raise InputError(f"{scenario.source}: {error}") from None


def check_listed(scenario: Scenario) -> None:
    """Refuse an unlisted market, for a mechanism that needs a table over all allocations."""
    if isinstance(scenario.model, ItemModel):
        raise InputError(
            f"{scenario.source}: the market has {_allocations(scenario.model.auction.items)} "
            f"allocations, which is too many to list. {_what_to_choose(scenario)}"
        )


def _allocations(items: Items) -> str:
    """Their number in words. Where counting them all would take long, it is a lower bound."""
    bundles = list(map(tuple, items.bundles.tolist()))
    lists = [[bundles[row] for row in own.tolist() if row] for own in items.wanted]
    count, exact = count_allocations(tuple(items.supply.tolist()), lists, 1)
    if count >= 10**9:
        return f"at least 10^{len(str(count)) - 1}"
    return f"{count:,}" if exact else f"at least {count:,}"


def _what_to_choose(scenario: Scenario) -> str:
    """Some settings turn fast-vcg and myopic-vcg into older learners, which need the list."""
    choice, steps = scenario.mechanism, []
    name = choice.key if choice.target == choice.name else None  # a user's class has no such name
    if name in _UNLISTED_LEARNERS:
        cause = f"{name} can run here, but not with settings that belong to optimistic-vcg"
        if written := _older_settings(name, choice.settings):
            steps.append(f"remove {written} from [mechanism], or add --set mechanism={name}")
    else:
        name, cause = "fast-vcg", f"{choice.name} needs a table over all of them"
        line = 'write mechanism = "fast-vcg" at the top of the file'
        if "mechanism" in scenario.document:
            line += ", in place of the present mechanism"
        else:
            cause = f"The scenario names no mechanism, and the default {cause}"
        steps.append(f"{line}, or add --set mechanism=fast-vcg")
    if _older_settings(name, scenario.loader.defaults.get("mechanism", {}).get(name, {})):
        steps.append(
            f"remove the defaults that release 0.1.0 had for {name}: delete the line `format = 1`, "
            f"or the line for {name} in [defaults.mechanism]"
        )
    return f"{cause}. To run it, {'. Also '.join(steps)}"


def _older_settings(name: str, settings: Mapping[str, Any]) -> str:
    """Those of the settings that today's mechanism of this name doesn't have."""
    own = current_defaults()["mechanism"][name]
    return ", ".join(f"`{key}`" for key in settings if key not in own)


def check_learnable(scenario: Scenario) -> None:
    """Refuse a kernel with zeros, which only an offline mechanism can use."""
    model = scenario.model
    zeros, axes = model.kernel == 0, kernel_axes(model.auction.states, model.auction.actions)
    if isinstance(model, ItemModel):
        axes[1] = Axis("rule", model.auction.items.moves.rules)
    else:
        zeros &= Possible(model.seller_rewards).mask[..., None]
    if zeros.any():
        raise InputError(
            f"{scenario.source}: {place_of('market.transitions', axes, first(zeros))}: "
            f"the probability is 0, but {scenario.mechanism.name} can learn only where every "
            "transition is possible. Draw a share of next states uniformly with "
            "--set market.smoothing=0.1, or use offline-vcg"
        )


def check_range(model: Model) -> None:
    """Refuse a bidder's mean value outside the range."""
    auction, rewards = model.auction, model.rewards
    low, high = auction.value_range
    least, most = min(low, rewards.min()), max(high, rewards.max())
    if (least, most) != (low, high):
        bidder, *pair = index = first((rewards < low) | (rewards > high))
        kind = "bundle" if isinstance(model, ItemModel) else "action"
        axes = [Axis("state", auction.states), Axis(kind, auction.seen_by(bidder).actions)]
        raise InputError(
            f"{place_of(f'bidders.{auction.bidders[bidder]}', axes, pair)}: the mean value "
            f"{rewards[index]:.12g} is outside value_range = [{low:g}, {high:g}]. "
            f"The bidders' means need value_range = [{least:.12g}, {most:.12g}] or wider"
        )
