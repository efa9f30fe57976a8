"""The bidders' seats as a PettingZoo parallel environment."""

from collections.abc import Iterable, Mapping
from typing import Any

from dynvcg.rl.seats import Array, Info
from dynvcg.scenario.loading import Source, load

try:
    from pettingzoo import ParallelEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "AuctionEnv needs PettingZoo: install dynvcg with its `rl` extra, or "
        "`pip install pettingzoo`",
        name=error.name,
    ) from None

from gymnasium.spaces import Space

from dynvcg.rl.game import Game


class AuctionEnv(ParallelEnv[str, Array, Any]):  # type: ignore[misc]
    """`bidders` names the agents, by default all. The others play as the scenario says.

    An episode is a whole run. Under sealed bids a step is one round, and `SealedAgent` describes
    observations and actions. Otherwise it is one of the seller's episodes, and `Agent` does.
    """

    def __init__(
        self,
        scenario: Source,
        bidders: Iterable[str] | str | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        loaded = load(scenario, overrides)
        names = loaded.model.auction.bidders if bidders is None else bidders
        self._game = Game(loaded, [names] if isinstance(names, str) else names)
        self.metadata, self.render_mode = {"name": "dynvcg_auction_v0", "render_modes": []}, None
        self.observation_spaces = self._game.observation_spaces
        self.action_spaces = self._game.action_spaces
        self.possible_agents = list(self.action_spaces)
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[dict[str, Array], dict[str, Info]]:
        """Begin the run that has this seed."""
        observations, seed = self._game.reset(seed)
        self.agents = list(observations)
        return observations, {name: {"seed": seed} for name in observations}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[
        dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]
    ]:
        """Play one sealed-bid round, or else one of the seller's episodes."""
        observations, rewards, over, infos = self._game.step(actions)
        if over:
            self.agents = []
        ended, cut_short = dict.fromkeys(rewards, over), dict.fromkeys(rewards, False)
        return observations, rewards, ended, cut_short, infos
