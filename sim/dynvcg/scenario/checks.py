"""Check that mean values lie in the range. A run needs that, and `solve` does not."""

from dynvcg.errors import InputError
from dynvcg.model.items import ItemModel
from dynvcg.model.market import Model
from dynvcg.plugins.plugin import blame
from dynvcg.scenario.scenario import Scenario
from dynvcg.scenario.tables.reading import Axis, first, place_of


def check_runnable(scenario: Scenario) -> None:
    """Refuse mean values outside the range, which is [0, 1] unless the scenario gives one."""
    for place, model in scenario.markets():
        with blame(place):
            check_range(model)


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
