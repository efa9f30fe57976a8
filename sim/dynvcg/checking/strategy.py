"""Check a strategy: its bids must not depend on the window or on a checkpoint."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from dynvcg.checking.contract import PLAYS, REPLAYS, Check, FirstPlay, Problems
from dynvcg.checking.stationary import check_stationary
from dynvcg.checking.trials import EPISODE, ROUNDS, trial_of, with_random_terms
from dynvcg.engine.backend import LocalBackend
from dynvcg.engine.options import Options
from dynvcg.engine.prepare import load_strategy, prepare
from dynvcg.engine.refusals import NOT_STATIONARY
from dynvcg.engine.run import Run
from dynvcg.engine.setup import Setup
from dynvcg.errors import DynvcgError
from dynvcg.model.market import Floats
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import blame
from dynvcg.scenario.checks import check_runnable
from dynvcg.scenario.scenario import Scenario, Seat
from dynvcg.strategies.base import Strategy, defines, is_stationary, observes

_NO_LOOKING_AHEAD = (
    "bid_many must not look at later rounds or at the length of its arrays, and must take "
    "its random numbers in one call, the same number for each round"
)


def check_strategy(choice: Choice, scenario: Scenario) -> Check:
    """Play the strategy in the scenario's first three seats, as a coalition."""
    check_runnable(scenario)
    place = f"{scenario.source}: the strategy to check"
    with blame(place):
        plugin = scenario.loader.load(choice, Strategy)
    strategy = plugin.build()
    trial = trial_of(scenario, choice, strategy)
    # A strategy that can't play there is refused by its own name, and not by a bidder's.
    truthful = replace(trial, seats=(Seat(),) * len(trial.seats))
    load_strategy(scenario.loader, choice, prepare(truthful).order, place)
    setup = prepare(trial)
    problems = _problems_in_play(setup, strategy)
    if problems[PLAYS]:
        return Check(plugin.label, problems)
    if not is_stationary(strategy):
        if scenario.sampling == "counts":
            problems["is stationary"] = NOT_STATIONARY.format(choice.name)
    elif not any(problems.values()) and not (setup.sealed and observes(strategy)):
        whole_run = replace(prepare(with_random_terms(scenario, choice)), rounds=scenario.rounds)
        problems |= check_stationary(whole_run, setup.order.sale_terms)
    return Check(plugin.label, problems)


def _problems_in_play(setup: Setup, strategy: Strategy) -> Problems:
    try:
        bids = FirstPlay(partial(_bids, setup), "its bids differ from round {}".format)
    except DynvcgError as error:
        return {PLAYS: str(error)}
    if np.isnan(bids.expected[:, ::2]).all():
        return {PLAYS: "it never bids: is `return` missing?"}
    problems = bids.common_rules("self.rng")
    if problems[REPLAYS]:  # then every comparison fails
        return problems
    if setup.sealed and observes(strategy):  # she is asked about one round at a time
        return problems
    in_windows = (bids.differs(_NO_LOOKING_AHEAD, window=window) for window in (1, 7))
    problems["bids alike in every window"] = next(filter(None, in_windows), None)
    ways = ("bid", "bid_many")
    if all(defines(strategy, way, over=ways) for way in ways):
        advice = "runs use bid_many alone"
        problems["`bid` agrees with `bid_many`"] = bids.differs(advice, per_round=True)
    return problems


def _bids(
    setup: Setup, window: int = EPISODE, restore: bool = False, per_round: bool = False
) -> Floats:
    """A row for each round, with each seat's bid and its arrival."""
    options = Options("local", window, trace=range(ROUNDS))
    run = Run(setup, options)
    for bidder in cast(LocalBackend, run.backend).bidders[:3] if per_round else ():
        bidder.harness.on_arrays = False
    while not (traces := run.step().traces):
        run = Run(setup, options, run.checkpoint()) if restore else run
    columns = ((trace, key) for trace in traces for key in ("bid", "arrival"))
    return np.array([np.concatenate([block[key] for block in trace]) for trace, key in columns]).T
