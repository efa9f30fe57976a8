"""Local runs in which agents fill some seats. Both environments are this loop around a `Run`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import index
from typing import Any, cast

import numpy as np

from dynvcg.engine.backend import LocalBackend
from dynvcg.engine.prepare import prepare
from dynvcg.engine.refusals import check_agents_can_play, check_agents_matter
from dynvcg.engine.run import Checkpoint, Run
from dynvcg.engine.setup import Setup
from dynvcg.errors import InputError, did_you_mean
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import Installed, Plugin, blame
from dynvcg.rl.seats import AgentSeat, Array, EpisodeSeat, Info, SaleSeat
from dynvcg.scenario.scenario import Scenario

try:
    from gymnasium.error import ResetNeeded
    from gymnasium.spaces import Box, Space
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "dynvcg's environments need Gymnasium: install dynvcg with its `rl` extra, or "
        "`pip install gymnasium`",
        name=error.name,
    ) from None


class Game:
    """Runs in which the bidders named in `agents` are given their actions from outside.

    Actions, observations and rewards are dictionaries by those names.
    """

    def __init__(self, scenario: Scenario, agents: Iterable[str]) -> None:
        self._numbers = _seat_numbers(scenario, list(agents))
        setup = _prepare(scenario, self._numbers.values())
        self._kind: type[AgentSeat] = SaleSeat if setup.sealed else EpisodeSeat
        agent = Plugin[Any]("agent", Installed.of(self._kind), {})
        players = list(setup.players)
        self.observation_spaces: dict[str, Space[Any]] = {}
        self.action_spaces: dict[str, Space[Any]] = {}
        for name, number in self._numbers.items():
            players[number] = replace(players[number], strategy=agent)
            self.observation_spaces[name], self.action_spaces[name] = (
                Box(low, high, dtype=low.dtype.type)
                for low, high in self._kind.bounds(setup, number)
            )
        self._setup = replace(setup, players=tuple(players))
        self._seeds: np.random.Generator | None = None
        self._run: Run | None = None  # while it can take a step

    def reset(self, seed: int | None) -> tuple[dict[str, Array], int]:
        """Begin the run that has this seed. Without one, the first run has the scenario's seed,
        and each later run draws its own. Returns the observations and the seed."""
        if seed is None and self._seeds is not None:
            seed = int(self._seeds.integers(1 << 62))
        else:
            seed = self._setup.seed if seed is None else index(seed)
            self._seeds = np.random.default_rng(seed)
        self._setup = replace(self._setup, seed=seed)
        return self._observations(self._open().round), seed

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Array], dict[str, float], bool, dict[str, Info]]:
        """Returns observations, rewards, whether the run has ended, and information."""
        if (run := self._run) is None:
            raise ResetNeeded("no run is under way: call reset() first")
        for seat, action in self._read(actions):
            seat.take(action)
        self._run = None  # and it stays so if a rival's strategy fails
        run.step(self._kind.step_end(run.round))
        self._run = None if run.finished else run
        rewards, infos = {}, {}
        for name, (seat, _) in self._seats.items():
            rewards[name], infos[name] = seat.reward()
        return self._observations(run.round), rewards, self._run is None, infos

    def __getstate__(self) -> dict[str, Any]:
        """A copy goes on from a checkpoint."""
        saved = self._run.checkpoint() if self._run else None
        return {**vars(self), "_run": saved, "_seats": {}, "_market": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state["_run"]:
            self._open(state["_run"])

    def _open(self, start: Checkpoint | None = None) -> Run:
        self._run = run = Run(self._setup, start=start)
        roles = cast(LocalBackend, run.backend)
        self._market = roles.market
        self._seats = {
            name: (cast(AgentSeat, roles.bidders[number].strategy), roles.bidders[number])
            for name, number in self._numbers.items()
        }
        return run

    def _observations(self, now: int) -> dict[str, Array]:
        state = self._market.state
        return {name: seat.look(own, now, state) for name, (seat, own) in self._seats.items()}

    def _read(self, actions: Mapping[str, Any]) -> list[tuple[AgentSeat, Any]]:
        """All are read before any is taken, so that a wrong one leaves the run as it was."""
        if not hasattr(actions, "keys") or actions.keys() != self._seats.keys():
            given = list(actions) if hasattr(actions, "keys") else type(actions).__name__
            raise ValueError(
                f"a step needs a dictionary with an action for each of {list(self._seats)!r:.200}, "
                f"not {given!s:.200}"
            )
        read = []
        for name, (seat, _) in self._seats.items():
            try:
                read.append((seat, seat.read(actions[name])))
            except (TypeError, ValueError) as error:
                raise ValueError(f"bidder {name!r}: {error}") from None
        return read


def _seat_numbers(scenario: Scenario, agents: list[str]) -> dict[str, int]:
    numbers = {name: number for number, name in enumerate(scenario.model.auction.bidders)}
    if not agents:
        raise InputError(f"{scenario.source}: name at least one bidder as an agent")
    for name in agents:
        if not isinstance(name, str) or name not in numbers:
            hint = did_you_mean(str(name), numbers)
            raise InputError(f"{scenario.source} has no bidder {name!r}: {hint}")
    return {name: numbers[name] for name in agents}


def _prepare(scenario: Scenario, numbers: Iterable[int]) -> Setup:
    """The strategies that the scenario has in the agents' seats are not loaded."""
    check_agents_can_play(scenario)
    seats = list(scenario.seats)
    for number in numbers:
        seats[number] = replace(seats[number], strategy=Choice("truthful"))
    setup = prepare(replace(scenario, seats=tuple(seats)))
    with blame(scenario.source):
        check_agents_matter(setup)
    return setup
