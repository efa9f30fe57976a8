"""Check a mechanism: its terms must not depend on a checkpoint, nor its episodes on evidence."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from dynvcg.checking.contract import PLAYS, Check, FirstPlay
from dynvcg.engine.backend import LocalBackend
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.engine.setup import Setup
from dynvcg.errors import DynvcgError
from dynvcg.mechanisms.base import BaseMechanism
from dynvcg.mechanisms.calendar import Calendar
from dynvcg.model.market import Floats
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import blame
from dynvcg.scenario.scenario import Scenario, Seat

_EPISODES = 8
_HORIZONS = (10**4, 10**6, 10**8)


def check_mechanism(choice: Choice, scenario: Scenario) -> Check:
    """Play its first episodes in the scenario's market, with truthful bidders."""
    with blame(f"{scenario.source}: the mechanism to check"):
        scenario.loader.load(choice, BaseMechanism)
    scenario = replace(scenario, mechanism=choice, seats=(Seat(),) * len(scenario.seats))
    try:
        for rounds in _HORIZONS:
            if not (setup := prepare(replace(scenario, rounds=rounds))).too_short:
                break
        else:
            return Check(choice.label, {PLAYS: setup.too_short})
        terms = FirstPlay(partial(_terms, setup), lambda k: f"episode {k + 1} differs")
    except DynvcgError as error:
        return Check(choice.label, {PLAYS: str(error)})
    problems = terms.common_rules("view.rng")
    problems["plans its episodes in advance"] = _changed_calendar(setup)
    return Check(choice.label, problems)


def _play(setup: Setup, restore: bool) -> Run:
    run = Run(setup)
    while not run.finished and len(run.scorecard.lengths) < _EPISODES:
        run.step()
        run = Run(setup, start=run.checkpoint()) if restore else run
    return run


def _terms(setup: Setup, restore: bool = False) -> Floats:
    """A row for each episode: what everyone received and paid, and the sum of its notes."""
    scorecard = _play(setup, restore).scorecard
    notes = np.nansum(np.reshape([*scorecard.notes.values()], (-1, len(scorecard.lengths))), axis=0)
    rows = np.column_stack([scorecard.values, scorecard.payments, notes])
    return np.pad(rows, ((0, _EPISODES - len(rows)), (0, 0)))


def _changed_calendar(setup: Setup) -> str | None:
    harness = cast(LocalBackend, _play(setup, restore=False).backend).seller.harness
    with blame(harness.label), harness.guard():
        now = Calendar.of(harness.mechanism, setup.rounds, len(setup.players))
    if all(np.array_equal(column, vars(harness.calendar)[k]) for k, column in vars(now).items()):
        return None
    return "`phases` gives other lengths after some updates; compute them from its arguments alone"
