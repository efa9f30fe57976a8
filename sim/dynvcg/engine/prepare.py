"""From a scenario to a setup: every check that can be made before a run starts."""

from dynvcg.engine.limits import check_episodes
from dynvcg.engine.setup import Player, Setup
from dynvcg.errors import InputError
from dynvcg.mechanisms.base import Mechanism
from dynvcg.mechanisms.feasibility import check_delta
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import Plugin, blame
from dynvcg.scenario.checks import check_learnable, check_runnable
from dynvcg.scenario.scenario import Scenario
from dynvcg.strategies.base import Strategy, can_report, clashes, defines
from dynvcg.strategies.builtin import Truthful


def prepare(scenario: Scenario) -> Setup:
    """Load the scenario's mechanism and strategies, and check them against its market."""
    check_runnable(scenario)
    with blame(f"{scenario.source}: mechanism"):
        mechanism = scenario.loader.load(scenario.mechanism, Mechanism)  # type: ignore[type-abstract]
    offline = mechanism.build().offline
    if not offline:
        check_learnable(scenario)
    loaded: dict[object, Plugin[Strategy]] = {}
    players = []
    for name, seat in zip(scenario.model.auction.bidders, scenario.seats, strict=True):
        choice = seat.strategy
        key = id(choice) if choice.settings else choice.target  # settings may not be comparable
        if key not in loaded:
            loaded[key] = load_strategy(scenario, choice, offline, f"bidders.{name}.strategy")
        truthful = choice.target is Truthful or (
            isinstance(choice.target, str) and choice.key == Truthful.name
        )
        players.append(Player(loaded[key], seat.noise, seat.network, seat.coalition, truthful))
    setup = Setup(
        scenario.model,
        tuple(players),
        mechanism,
        scenario.rounds,
        scenario.seed,
        scenario.deadline,
        scenario.missing == "zero",
        scenario.loader.timeout,
    )
    with blame(f"{scenario.source}: mechanism"), setup.prepared_mechanism() as prepared:
        check_episodes(prepared, setup)
        check_delta(prepared, setup.model)
    return setup


def load_strategy(
    scenario: Scenario, choice: Choice, offline: bool, place: str
) -> Plugin[Strategy]:
    """A strategy that can play under an online or an offline mechanism. Errors name `place`."""
    with blame(f"{scenario.source}: {place}"):
        plugin = scenario.loader.load(choice, Strategy)
        strategy = plugin.build()
        for name in clashes(strategy):
            raise InputError(f"{choice.name} sets {name!r}, which is Strategy's own: rename it")
        if offline and not can_report(strategy):
            raise InputError(
                f"{choice.name} bids round by round, but an offline mechanism asks for a table: "
                "define `report(table)` in the class that defines its bids"
            )
        if not (offline or any(defines(strategy, way, over=()) for way in ("bid", "bid_many"))):
            raise InputError(f"{choice.name} defines neither `bid` nor `bid_many`")
    return plugin
