"""What doesn't combine with what. Each refusal gives the cause and the way out.

They read what mechanisms and strategies declare, and never their names. The manual has the same
facts in its table "What combines with what".
"""

import numpy as np

from dynvcg.engine.options import Options
from dynvcg.engine.orders import Order, SealedOrder
from dynvcg.engine.setup import Setup
from dynvcg.engine.unlisted import too_many_to_list
from dynvcg.errors import InputError
from dynvcg.mechanisms.base import BaseMechanism
from dynvcg.mechanisms.sealed import SealedBid
from dynvcg.model.items import ItemModel
from dynvcg.model.market import Bools, Model
from dynvcg.model.possible import Possible
from dynvcg.model.presence import among
from dynvcg.scenario.scenario import Scenario
from dynvcg.scenario.tables.reading import Axis, first, kernel_axes, place_of
from dynvcg.strategies.base import Strategy, can_report, clashes, has_bids, is_stationary

NOT_STATIONARY = (
    'sampling = "counts" needs a rule that is fixed within an episode, and {} doesn\'t declare '
    "one. If its rule is fixed, write `stationary = True` in the class that defines its bids, and "
    'test that with `dynvcg check`. If not, use sampling = "rounds"'
)


def check_mechanism(scenario: Scenario, mechanism: BaseMechanism) -> None:
    """Refuse a market, a sampling or a `value_known` that the mechanism can't work with."""
    source, name = scenario.source, scenario.mechanism.name
    if mechanism.needs_listed_market and isinstance(scenario.model, ItemModel):
        raise InputError(f"{source}: {too_many_to_list(scenario, scenario.model.auction.items)}")
    if mechanism.needs_every_transition and not mechanism.offline:
        check_learnable(scenario)
    sealed = isinstance(mechanism, SealedBid)
    if scenario.value_known == "before" and not sealed:
        raise InputError(
            f'{source}: value_known = "before" needs sealed bids, and under {name} a bidder '
            "reports after the allocation. Remove it, or choose a mechanism such as second-price"
        )
    if scenario.sampling == "counts" and sealed:
        raise InputError(
            f'{source}: sampling = "counts" needs terms that are fixed for an episode, and {name} '
            'decides each round by its bids. Use sampling = "rounds"'
        )


def check_learnable(scenario: Scenario) -> None:
    """Refuse a kernel with zeros, for a mechanism that needs every transition."""
    for place, model in scenario.markets():
        zeros, axes = model.kernel == 0, kernel_axes(model.auction.states, model.auction.actions)
        if isinstance(model, ItemModel):
            axes[1] = Axis("rule", model.auction.items.moves.rules)
        else:
            zeros &= Possible(model.seller_rewards).mask[..., None]
        if zeros.any():
            raise InputError(
                f"{place}: {place_of('market.transitions', axes, first(zeros))}: "
                f"the probability is 0, but {scenario.mechanism.name} can learn only where every "
                "transition is possible. Draw a share of next states uniformly with "
                "--set market.smoothing=0.1, or use offline-vcg"
            )


def check_bidders(scenario: Scenario) -> None:
    """Refuse absences and budgets that the market can't express, and delays under counts."""
    model = scenario.model
    knows_receivers = isinstance(model, ItemModel) or model.auction.receives is not None
    for name, seat in zip(model.auction.bidders, scenario.seats, strict=True):
        place = f"{scenario.source}: bidders.{name}"
        if not knows_receivers and (limits := list(seat.limits.given())):
            raise InputError(
                f"{place}.{limits[0]}: the seller must know which allocations give her nothing, "
                "so this needs a public `market.receives`, or `market.items` without "
                "`externalities`"
            )
        if scenario.sampling == "counts" and seat.network.has_delays:
            raise InputError(
                f'{place}.network: sampling = "counts" can\'t simulate delays. '
                'Remove `delay`, `jitter` and `tail`, or use sampling = "rounds"'
            )


def check_absences(model: Model, certain: Bools) -> None:
    """Refuse a market with a state in which no allocation is possible without uncertain bidders.

    `certain` marks the bidders who are present, and can't run out of budget.
    """
    possible = (among(model.auction, model.seller_rewards, certain)[1] > -np.inf).any(axis=1)
    if not possible.all():
        names = [model.auction.bidders[seat] for seat in np.flatnonzero(~certain)]
        raise InputError(
            f"in the state {model.auction.states[possible.argmin()]!r}, every possible allocation "
            f"gives something to a bidder who may be absent ({', '.join(names[:5])}). "
            "Add an action that sells nothing"
        )


def check_known_draws(scenario: Scenario, order: SealedOrder) -> None:
    """Refuse `value_known = "before"` where one draw can't stand for all of a bidder's values."""
    if not order.knows_draw:
        return
    for bidder, own in zip(scenario.model.auction.bidders, order.lots.alone, strict=True):
        if len(own) > 2:
            raise InputError(
                f'value_known = "before" is for bidders who want one unit, and {bidder!r} would '
                f"take {len(own) - 1}. Give her `demand = 1`"
            )
    if order.lots.is_listed and scenario.model.auction.receives is None:
        raise InputError('value_known = "before" can\'t be used with `externalities`')


def strategy_refusal(strategy: Strategy, name: str, order: Order) -> str | None:
    """Why this strategy can't play in rounds of this order, if it can't."""
    terms = order.sale_terms
    for clash in clashes(strategy):
        return f"{name} sets {clash!r}, which is Strategy's own: rename it"
    if order.offline and not can_report(strategy):
        return (
            f"{name} bids round by round, but an offline mechanism asks for a table: "
            "define `report(table)` in the class that defines its bids"
        )
    if not (has_bids(strategy) or order.offline):
        return f"{name} defines neither `bid` nor `bid_many`"
    if order.sampling == "counts" and not is_stationary(strategy):
        return NOT_STATIONARY.format(name)
    if terms and strategy.needs_learning_seller:
        return (
            f"{name} steers what the seller learns from past bids, and a sealed-bid auction "
            "learns nothing. Choose another strategy, such as q-learner"
        )
    if strategy.needs_bid_to_win and not (terms and terms.tells_bid_to_win and terms.known_price):
        way = 'first-price, second-price or uniform-price, with feedback = "bid-to-win"'
        if terms and terms.known_price:
            way = "--set mechanism.feedback=bid-to-win"
        return (
            f"{name} must know what each of her other bids would have earned. Use {way}, "
            "or choose exp3, which doesn't need that"
        )
    return None


def check_options(setup: Setup, options: Options) -> None:
    """Refuse a trace or real time where the run has no rounds for them."""
    if options.trace and options.trace.start >= setup.rounds:
        raise InputError(f"the trace starts after the last of {setup.rounds:,} rounds")
    if options.realtime and setup.order.offline:
        raise InputError(
            "an offline mechanism doesn't use the rounds' bids, so it has no real time"
        )
    if setup.order.sampling == "counts" and (options.trace or options.realtime):
        raise InputError('a trace or a real-time run needs single rounds: use sampling = "rounds"')


def check_agents_can_play(scenario: Scenario) -> None:
    """Refuse counts in a learning environment."""
    if scenario.sampling == "counts":
        raise InputError(
            f'{scenario.source}: sampling = "counts" can\'t simulate the agent, because she '
            'adds up her own bids round by round. Give overrides={"sampling": "rounds"}'
        )


def check_agents_matter(setup: Setup) -> None:
    """Refuse a learning environment in which no action could change anything."""
    if setup.order.offline:
        raise InputError(
            f"{setup.mechanism.label} ignores the rounds' bids, so no action could change "
            "anything. Choose a mechanism that learns"
        )
    if setup.too_short:
        raise InputError(setup.too_short)
