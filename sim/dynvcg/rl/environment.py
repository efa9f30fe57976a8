"""One bidder's seat as a Gymnasium environment."""

from collections.abc import Mapping
from typing import Any

from dynvcg.rl.game import Game  # first, because it says what to do if Gymnasium is missing
from dynvcg.rl.seats import Array, Info
from dynvcg.scenario.loading import Source, load

# isort: split
from gymnasium import Env
from gymnasium.envs.registration import EnvSpec


class BidderEnv(Env[Array, Any]):
    """`AuctionEnv` with one agent: `bidder`, by default the first. An episode is a whole run."""

    def __init__(
        self,
        scenario: Source,
        bidder: str | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        loaded = load(scenario, overrides)
        self._name = name = loaded.model.auction.bidders[0] if bidder is None else bidder
        self._game = Game(loaded, [name])
        self.observation_space = self._game.observation_spaces[name]
        self.action_space = self._game.action_spaces[name]
        again = {"scenario": loaded, "bidder": bidder}
        self.spec = EnvSpec("dynvcg/Bidder-v0", f"{__name__}:BidderEnv", kwargs=again)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Begin the run that has this seed."""
        observations, seed = self._game.reset(seed)
        super().reset(seed=seed)
        return observations[self._name], {"seed": seed}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        """Play one sealed-bid round, or else one of the seller's episodes."""
        name = self._name
        observations, rewards, over, infos = self._game.step({name: action})
        return observations[name], rewards[name], over, False, infos[name]
