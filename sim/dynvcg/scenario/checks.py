"""Checks that a scenario must pass before a run. `solve` does not need them."""

from dynvcg.errors import InputError
from dynvcg.model.items import ItemModel
from dynvcg.model.market import Model
from dynvcg.model.possible import Possible
from dynvcg.scenario.scenario import Scenario
from dynvcg.scenario.tables.reading import Axis, first, kernel_axes, place_of


def check_runnable(scenario: Scenario) -> None:
    """Refuse mean values outside the range, which is [0, 1] unless the scenario gives one."""
    try:
        for place, model in _models(scenario):  # noqa: B007
            check_range(model)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _models(scenario: Scenario) -> list[tuple[str, Model]]:
    """Each market of the run, with its place for an error message."""
    later = [(f"{scenario.source}: changes (at {at:,})", model) for at, model in scenario.changes]
    return [(scenario.source, scenario.model), *later]


def check_learnable(scenario: Scenario) -> None:
    """Refuse a kernel with zeros, which only an offline mechanism can use."""
    for place, model in _models(scenario):
        _refuse_zeros(model, place, scenario.mechanism.name)


def _refuse_zeros(model: Model, place: str, mechanism: str) -> None:
    zeros, axes = model.kernel == 0, kernel_axes(model.auction.states, model.auction.actions)
    if isinstance(model, ItemModel):
        axes[1] = Axis("rule", model.auction.items.moves.rules)
    else:
        zeros &= Possible(model.seller_rewards).mask[..., None]
    if zeros.any():
        raise InputError(
            f"{place}: {place_of('market.transitions', axes, first(zeros))}: "
            f"the probability is 0, but {mechanism} can learn only where every "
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
