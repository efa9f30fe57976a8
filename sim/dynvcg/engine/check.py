"""The contract that a strategy must keep for runs to be reproducible."""

import pickle
import random
from dataclasses import dataclass, replace

import numpy as np

from dynvcg.engine.cast import new_cast, saved_cast
from dynvcg.engine.local import LocalStage
from dynvcg.engine.options import Options
from dynvcg.engine.prepare import load_strategy
from dynvcg.engine.setup import Player, Setup
from dynvcg.errors import DynvcgError
from dynvcg.mechanisms.base import Disclosure, Evidence, Mechanism, Phases, SellerView, Terms
from dynvcg.model.market import Floats
from dynvcg.model.possible import Possible
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import Installed, Plugin
from dynvcg.scenario.checks import check_runnable
from dynvcg.scenario.scenario import Scenario
from dynvcg.strategies.base import defines

_ROUNDS, _EPISODE = 1200, 150


@dataclass(frozen=True)
class Check:
    """For each clause of the contract, what broke it, or None."""

    strategy: str
    problems: dict[str, str | None]

    @property
    def passed(self) -> bool:
        return not any(self.problems.values())

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = (
            f"{'FAIL' if p else 'ok':4}  {k}{f': {p}' * bool(p)}" for k, p in self.problems.items()
        )
        return "\n".join([f"{self.strategy} {'passes' if self else 'fails'}", *lines])


class Rehearsal(Mechanism):
    """Short episodes with arbitrary terms, to take a strategy through all that can happen."""

    def prepare(self, view: SellerView) -> None:
        self._auction, self._rng = view.auction, np.random.default_rng(0)
        self._possible = Possible(view.seller_rewards)

    def phases(self, episode: int, start: int) -> Phases:
        return Phases(10, _EPISODE - 10)

    def first_terms(self, disclosure: Disclosure | None) -> Terms:
        states, actions = self._auction.shape
        prices = self._rng.random(len(self._auction.bidders)) * self._auction.span / 4
        return Terms(self._possible.restrict(self._rng.dirichlet(np.ones(actions), states)), prices)

    def update(self, evidence: Evidence) -> Terms:
        return self.first_terms(None)


def check_strategy(choice: Choice, scenario: Scenario) -> Check:
    """Play the strategy in the scenario's first seats, as a coalition, and compare its bids."""
    check_runnable(scenario)
    strategy = load_strategy(scenario, choice, offline=False, place="the strategy to check")
    model, seats = scenario.model, 3
    auction = replace(model.auction, bidders=model.auction.bidders[:seats])
    if auction.receives is not None:
        auction = replace(auction, receives=auction.receives[:seats])
    model = replace(model, auction=auction, rewards=model.rewards[:seats])
    players = tuple(
        Player(strategy, noise, coalition="all") for noise in ("uniform", "bernoulli", "none")
    )[: len(auction.bidders)]
    mechanism: Plugin[Mechanism] = Plugin("rehearsal", Installed(__name__, "Rehearsal"), {})
    setup = Setup(
        model, players, mechanism, _ROUNDS, scenario.seed, timeout=scenario.loader.timeout
    )
    try:
        expected = _bids(setup, _EPISODE)
    except DynvcgError as error:
        return Check(strategy.label, {"plays without error": str(error)})

    if np.isnan(expected[:, 0]).all():
        return Check(strategy.label, {"plays without error": "it never bids: is `return` missing?"})

    def differs(window: int, advice: str, **how: int) -> str | None:
        try:
            bids = _bids(setup, window, **how)
        except DynvcgError as error:
            return str(error)
        same = ((bids == expected) | (np.isnan(bids) & np.isnan(expected))).all(axis=(0, 1))
        return None if same.all() else f"its bids differ from round {same.argmin()}; {advice}"

    # Draw once, or a strategy that seeds a generator would bring it to the same state again.
    random.random(), np.random.random()  # noqa: NPY002
    before = _global_generators()
    replay = differs(_EPISODE, _RANDOM)
    if _global_generators() != before:
        replay = f"it uses the global generator of `random` or `numpy.random`; {_RANDOM}"
    problems = {"plays without error": None, "replays from a seed": replay}
    if not any(problems.values()):  # else every comparison fails
        problems["survives pickling"] = differs(_EPISODE, _STATE, pause=3 * _EPISODE)
        problems["bids alike in every window"] = differs(1, _AHEAD) or differs(7, _AHEAD)
        built = strategy.build()
        if all(defines(built, way, over=("bid", "bid_many")) for way in ("bid", "bid_many")):
            advice = "runs use bid_many alone"
            problems["`bid` agrees with `bid_many`"] = differs(_EPISODE, advice, per_round=True)
    return Check(strategy.label, problems)


_RANDOM = "draw from self.rng alone, and keep state on self"
_STATE = "keep state on self: a checkpoint does not hold variables of a class or module"
_AHEAD = (
    "bid_many must not look at later rounds or at the length of its arrays, and must take "
    "its random numbers in one call, a fixed number a round"
)


def _global_generators() -> bytes:
    """Their state. Bidders in one process share them, and bidders in separate actors don't."""
    return pickle.dumps((random.getstate(), np.random.get_state(legacy=False)))  # noqa: NPY002


def _bids(setup: Setup, window: int, pause: int = 0, per_round: int = False) -> Floats:
    """[seat, (bid, arrival), round], optionally saving and restoring every role on the way."""
    options = Options("local", window, trace=range(_ROUNDS))
    stage = LocalStage(new_cast(setup, options), options)
    for bidder in stage.bidders if per_round else ():
        bidder.harness.on_arrays = False
    if pause:
        stage.advance(pause, np.inf)
        stage = LocalStage(saved_cast(setup, options, stage.save()), options)
    stage.advance(_ROUNDS, np.inf)
    return np.array(
        [
            [np.concatenate([block[key] for block in trace]) for key in ("bid", "arrival")]
            for trace in stage.take_traces()
        ]
    )
