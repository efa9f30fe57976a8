"""From a scenario to a setup. Whatever can't work is refused here, before the run starts."""

from dataclasses import replace

from dynvcg.engine import refusals
from dynvcg.engine.events import stretches_of
from dynvcg.engine.orders import Order, PosterOrder, SealedOrder
from dynvcg.engine.setup import Player, Setup
from dynvcg.engine.wiring import seller_view
from dynvcg.errors import InputError
from dynvcg.mechanisms.base import BaseMechanism
from dynvcg.mechanisms.calendar import PlannedEpisode
from dynvcg.mechanisms.harness import MechanismHarness
from dynvcg.mechanisms.sealed import SealedBid
from dynvcg.mechanisms.stretches import Stretches
from dynvcg.model.lots import lots_of
from dynvcg.plugins.base import Choice
from dynvcg.plugins.catalogue import Loader
from dynvcg.plugins.plugin import Plugin, blame
from dynvcg.roles.inbox import waiting_rows
from dynvcg.scenario.checks import check_runnable
from dynvcg.scenario.scenario import Scenario
from dynvcg.strategies.base import Strategy, observes
from dynvcg.strategies.builtin import Truthful
from dynvcg.threads import one_blas_thread


def prepare(scenario: Scenario) -> Setup:
    """Load the scenario's mechanism and strategies, and check them against its market."""
    loader, rounds = scenario.loader, scenario.rounds
    check_runnable(scenario)
    with blame(f"{scenario.source}: mechanism"):
        mechanism = loader.load(scenario.mechanism, BaseMechanism)
        declared = mechanism.build()
    refusals.check_mechanism(scenario, declared)
    refusals.check_bidders(scenario)
    with blame(scenario.source), one_blas_thread():
        stretches = stretches_of(scenario)
        order = _order(scenario, declared, stretches)
    model, players = stretches[0].model, _players(scenario, order)
    view = seller_view(model, scenario.seed, stretches[0].present)
    with blame(f"{scenario.source}: mechanism"):
        trial = MechanismHarness(mechanism, view, rounds, loader.timeout)
        waiting_rows(trial.calendar.stops, scenario.deadline, model.rewards.size)
        with trial.guard():
            trial.mechanism.check_kernel(model.kernel.copy())
        promises = trial.promises()
    seller_learns = not (order.offline or order.sale_terms)
    return Setup(
        model=model,
        stretches=stretches,
        benchmark=stretches.benchmark(),
        players=players,
        mechanism=mechanism,
        order=order,
        promises=promises,
        memory=declared.remembers_for(),
        rounds=rounds,
        seed=scenario.seed,
        episodes=len(trial.calendar.stops) - 1,
        deadline=scenario.deadline,
        timeout=loader.timeout,
        too_short=_too_short(trial.calendar.episode(1), rounds) if seller_learns else None,
    )


def load_strategy(loader: Loader, choice: Choice, order: Order, place: str) -> Plugin[Strategy]:
    """A strategy that can play rounds of this order. Errors name `place`."""
    with blame(place):
        plugin = loader.load(choice, Strategy)
        if cause := refusals.strategy_refusal(plugin.build(), choice.name, order):
            raise InputError(cause)
    return plugin


def _order(scenario: Scenario, mechanism: BaseMechanism, stretches: Stretches) -> Order:
    missing_is_zero = scenario.missing == "zero"
    if not isinstance(mechanism, SealedBid):
        return PosterOrder(scenario.sampling, mechanism.offline, missing_is_zero)
    try:
        lots = {model: lots_of(model) for model in {one.model for one in stretches}}
    except InputError as error:
        name = scenario.mechanism.name
        raise InputError(f"{name} sells units of one item by sealed bids, but {error}") from None
    order = SealedOrder(
        scenario.sampling,
        mechanism.offline,
        missing_is_zero,
        lots=replace(lots[stretches[0].model], sales_move=any(x.sales_move for x in lots.values())),
        terms={one.start: mechanism.sale_terms(lots[one.model]) for one in stretches},
        knows_draw=scenario.value_known == "before",
    )
    refusals.check_known_draws(scenario, order)
    return order


def _players(scenario: Scenario, order: Order) -> tuple[Player, ...]:
    """Bidders who make the same choice share one loaded strategy."""
    loaded: dict[object, tuple[Plugin[Strategy], Strategy]] = {}
    players = []
    for name, seat in zip(scenario.model.auction.bidders, scenario.seats, strict=True):
        choice = seat.strategy
        key = id(choice) if choice.settings else choice.target  # settings may not be comparable
        if key not in loaded:
            place = f"{scenario.source}: bidders.{name}.strategy"
            plugin = load_strategy(scenario.loader, choice, order, place)
            loaded[key] = plugin, plugin.build()
        plugin, strategy = loaded[key]
        player = Player(
            strategy=plugin,
            truthful=type(strategy) is Truthful,
            needs_allies=strategy.needs_allies,
            observes=observes(strategy),
            learns=order.learns(strategy),
            noise=seat.noise,
            network=seat.network,
            coalition=seat.coalition,
            limits=seat.limits,
        )
        players.append(player)
    return tuple(players)


def _too_short(first: PlannedEpisode, rounds: int) -> str | None:
    if first.stop < rounds:
        return None
    advice = (
        ", or shorten the episodes (in built-in mechanisms, with `mechanism.episode_scale`)"
        * (first.priced_from < rounds)
    )
    return (
        f"The seller first updates after {first.stop:,} rounds, so she needs at least "
        f"{first.stop + 1:,} to learn anything, and this run has {rounds:,}. "
        f"Raise `rounds`{advice}."
    )
