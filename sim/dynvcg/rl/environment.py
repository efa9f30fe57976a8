"""One bidder's seat as a Gymnasium environment, on the roles of an ordinary local run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from dynvcg.engine.backend import LocalBackend
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.errors import InputError, did_you_mean
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import Installed, Plugin
from dynvcg.rl.agent import Seat, Vector, observation_size
from dynvcg.scenario.loading import Source, load

try:
    from gymnasium import Env
    from gymnasium.envs.registration import EnvSpec
    from gymnasium.error import ResetNeeded
    from gymnasium.spaces import Box
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "BidderEnv needs Gymnasium: install dynvcg with its `rl` extra, or `pip install gymnasium`",
        name=error.name,
    ) from None


class BidderEnv(Env[Vector, ArrayLike]):
    """A Gymnasium episode is a whole run, and a step is one of the seller's episodes.

    `bidder` names the seat, by default the first; the others play as the scenario says. `Agent`
    describes observations and actions. A reward is the step's value less its payments, over the
    run's rounds, so the rewards add up to the utility that the run's summary would give.
    """

    def __init__(
        self,
        scenario: Source,
        bidder: str | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        loaded = load(scenario, overrides)
        if loaded.sampling == "counts":
            raise InputError(
                f'{loaded.source}: sampling = "counts" can\'t simulate the agent, because she '
                'adds up her own bids round by round. Give overrides={"sampling": "rounds"}'
            )
        auction, seats = loaded.model.auction, list(loaded.seats)
        if bidder is not None and bidder not in auction.bidders:
            hint = did_you_mean(str(bidder), auction.bidders)
            raise InputError(f"{loaded.source} has no bidder {bidder!r}: {hint}")
        self._seat = seat = 0 if bidder is None else auction.bidders.index(bidder)
        seats[seat] = replace(seats[seat], strategy=Choice("truthful"))  # hers is never loaded
        setup = prepare(replace(loaded, seats=tuple(seats)))
        if setup.offline:
            raise InputError(
                f"{loaded.source}: {setup.mechanism.label} ignores the rounds' bids, so no action "
                "could change anything. Choose a mechanism that learns"
            )
        if setup.too_short:
            raise InputError(f"{loaded.source}: {setup.too_short}")
        players = list(setup.players)
        agent = Plugin[Seat]("agent", Installed(Seat.__module__, Seat.__name__), {})
        players[seat] = replace(players[seat], strategy=agent)
        self._setup = replace(setup, players=tuple(players))
        self._run: Run | None = None  # while it can take a step

        states = len(auction.states)
        self.action_space = Box(-1, 1, (states,), np.float32)
        self.observation_space = Box(-1, 1, (observation_size(states),), np.float32)
        again = {"scenario": loaded, "bidder": bidder}
        self.spec = EnvSpec("dynvcg/Bidder-v0", f"{__name__}:BidderEnv", kwargs=again)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        """Begin the run that has this seed. Without one, the first run has the scenario's seed,
        and each later run draws its own."""
        if seed is None and self._np_random is None:
            seed = self._setup.seed
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(1 << 62))
        self._run = Run(replace(self._setup, seed=seed))
        self._agent = cast(Seat, cast(LocalBackend, self._run.backend).bidders[self._seat].strategy)
        return self._agent.observation, {"seed": seed}

    def step(self, action: ArrayLike) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """Play one of the seller's episodes."""
        if (run := self._run) is None:
            raise ResetNeeded("no run is under way: call reset() first")
        agent, horizon = self._agent, self._setup.rounds
        agent.take(action)
        self._run = None  # and it stays so if a rival's strategy fails
        run.step()
        self._run = None if run.finished else run
        episode = agent.ended
        assert episode is not None
        reward = (episode.value - episode.paid) / horizon
        info = {"rounds": episode.rounds, "utility": episode.utility}
        return agent.observation, reward, run.finished, False, info
