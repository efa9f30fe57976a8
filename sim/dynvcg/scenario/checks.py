"""Checks that a scenario must pass before a run. `solve` does not need them."""

from dynvcg.errors import InputError
from dynvcg.model.items import ItemModel
from dynvcg.model.market import Model
from dynvcg.model.possible import Possible
from dynvcg.scenario.scenario import Scenario
from dynvcg.scenario.tables.reading import first, kernel_axes, place_of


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
            f"{scenario.source}: the market has too many allocations to list, and "
            f'{scenario.mechanism.name} needs them all. Choose mechanism = "fast-vcg"'
        )


def check_learnable(scenario: Scenario) -> None:
    """Refuse a kernel with zeros, which only an offline mechanism can use."""
    model = scenario.model
    if (zeros := (model.kernel == 0) & Possible(model.seller_rewards).mask[..., None]).any():
        axes = kernel_axes(model.auction.states, model.auction.actions)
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
        axes = kernel_axes(auction.states, auction.actions)
        raise InputError(
            f"{place_of(f'bidders.{auction.bidders[bidder]}', axes, pair)}: the mean value "
            f"{rewards[index]:.12g} is outside value_range = [{low:g}, {high:g}]. "
            f"The bidders' means need value_range = [{least:.12g}, {most:.12g}] or wider"
        )
