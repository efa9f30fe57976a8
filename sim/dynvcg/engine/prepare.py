"""From a scenario to a setup. Whatever can't work is refused here, before the run starts."""

from dataclasses import replace
from typing import Any

from dynvcg.engine.events import stretches_of
from dynvcg.engine.sealed import sealed_setup
from dynvcg.engine.setup import Demands, Player, Setup
from dynvcg.engine.unlisted import check_listed
from dynvcg.engine.wiring import seller_view
from dynvcg.errors import InputError
from dynvcg.mechanisms.base import BaseMechanism
from dynvcg.mechanisms.calendar import PlannedEpisode
from dynvcg.mechanisms.harness import MechanismHarness
from dynvcg.plugins.base import Choice
from dynvcg.plugins.catalogue import Loader
from dynvcg.plugins.plugin import Plugin, blame
from dynvcg.roles.inbox import waiting_rows
from dynvcg.scenario.checks import check_learnable, check_runnable
from dynvcg.scenario.scenario import Scenario
from dynvcg.strategies.base import (
    Strategy,
    can_report,
    clashes,
    has_bids,
    is_stationary,
    learns_by_episode,
    observes,
)
from dynvcg.strategies.builtin import Truthful
from dynvcg.threads import one_blas_thread

NOT_STATIONARY = (
    'sampling = "counts" needs a rule that is fixed within an episode, and {} doesn\'t declare '
    "one. If its rule is fixed, write `stationary = True` in the class that defines its bids, and "
    'test that with `dynvcg check`. If not, use sampling = "rounds"'
)


def prepare(scenario: Scenario) -> Setup:
    """Load the scenario's mechanism and strategies, and check them against its market."""
    loader, rounds = scenario.loader, scenario.rounds
    check_runnable(scenario)
    with blame(f"{scenario.source}: mechanism"):
        mechanism = loader.load(scenario.mechanism, BaseMechanism)  # type: ignore[type-abstract]
        declared = mechanism.build()
    if declared.needs_listed_market:
        check_listed(scenario)
    if declared.needs_every_transition and not declared.offline:
        check_learnable(scenario)
    with blame(scenario.source), one_blas_thread():
        stretches = stretches_of(scenario)
        sealed, model = sealed_setup(scenario, declared, stretches), stretches[0].model
    counts, terms = scenario.sampling == "counts", sealed.terms if sealed else None
    players = _players(scenario, Demands(declared.offline, counts, terms))
    view = seller_view(model, scenario.seed, stretches[0].present)
    with blame(f"{scenario.source}: mechanism"):
        trial = MechanismHarness(mechanism, view, rounds, loader.timeout)
        waiting_rows(trial.calendar.stops, scenario.deadline, model.rewards.size)
        with trial.guard():
            trial.mechanism.check_kernel(model.kernel.copy())
        promises = trial.promises()
    learns = not (declared.offline or sealed)
    return Setup(
        model=model,
        stretches=stretches,
        benchmark=stretches.benchmark(),
        players=players,
        mechanism=mechanism,
        offline=declared.offline,
        sealed=sealed,
        promises=promises,
        memory=declared.remembers_for(),
        rounds=rounds,
        seed=scenario.seed,
        sampling=scenario.sampling,
        episodes=len(trial.calendar.stops) - 1,
        deadline=scenario.deadline,
        missing_is_zero=scenario.missing == "zero",
        timeout=loader.timeout,
        too_short=_too_short(trial.calendar.episode(1), rounds) if learns else None,
    )


def load_strategy(loader: Loader, choice: Choice, demands: Demands, place: str) -> Plugin[Strategy]:
    """A strategy that meets a run's demands. Errors name `place`."""
    with blame(place):
        plugin = loader.load(choice, Strategy)
        if cause := refusal(plugin.build(), choice.name, demands):
            raise InputError(cause)
    return plugin


def refusal(strategy: Strategy, name: str, demands: Demands) -> str | None:
    """Why this strategy can't play in a run with these demands, if it can't."""
    terms = demands.sale_terms
    for clash in clashes(strategy):
        return f"{name} sets {clash!r}, which is Strategy's own: rename it"
    if demands.report and not can_report(strategy):
        return (
            f"{name} bids round by round, but an offline mechanism asks for a table: "
            "define `report(table)` in the class that defines its bids"
        )
    if not (has_bids(strategy) or demands.report):
        return f"{name} defines neither `bid` nor `bid_many`"
    if demands.stationary and not is_stationary(strategy):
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


def _players(scenario: Scenario, demands: Demands) -> tuple[Player, ...]:
    loaded: dict[object, Player] = {}
    players = []
    for name, seat in zip(scenario.model.auction.bidders, scenario.seats, strict=True):
        if demands.stationary and seat.network.has_delays:
            raise InputError(
                f'{scenario.source}: bidders.{name}.network: sampling = "counts" can\'t simulate '
                'delays. Remove `delay`, `jitter` and `tail`, or use sampling = "rounds"'
            )
        choice = seat.strategy
        key = id(choice) if choice.settings else choice.target  # settings may not be comparable
        if key not in loaded:
            place = f"{scenario.source}: bidders.{name}.strategy"
            plugin = load_strategy(scenario.loader, choice, demands, place)
            built = plugin.build()
            learns = observes(built) if demands.sale_terms else learns_by_episode(built)
            declared = type(built) is Truthful, built.needs_allies, observes(built), learns
            loaded[key] = Player(plugin, *declared)
        own: dict[str, Any] = {k: v for k, v in vars(seat).items() if k != "strategy"}
        players.append(replace(loaded[key], **own))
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
