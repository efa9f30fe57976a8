"""Dynamic auctions in which a seller learns a VCG mechanism online.

The public names load on first use, so that a command or an actor imports only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dynvcg.api import check as check
    from dynvcg.api import replay as replay
    from dynvcg.api import resume as resume
    from dynvcg.api import run as run
    from dynvcg.api import solve as solve
    from dynvcg.errors import DynvcgError as DynvcgError
    from dynvcg.errors import InputError as InputError
    from dynvcg.errors import StrategyError as StrategyError
    from dynvcg.fitting.fit import fit as fit
    from dynvcg.mechanisms.base import Evidence as Evidence
    from dynvcg.mechanisms.base import Mechanism as Mechanism
    from dynvcg.mechanisms.base import Phases as Phases
    from dynvcg.mechanisms.base import Promises as Promises
    from dynvcg.mechanisms.base import Terms as Terms
    from dynvcg.mechanisms.sealed import Sale as Sale
    from dynvcg.mechanisms.sealed import SealedBid as SealedBid
    from dynvcg.results.loading import load_result as load_result
    from dynvcg.results.publish import report as report
    from dynvcg.results.result import RunResult as RunResult
    from dynvcg.rl.agent import Agent as Agent
    from dynvcg.rl.environment import BidderEnv as BidderEnv
    from dynvcg.rl.parallel import AuctionEnv as AuctionEnv
    from dynvcg.rl.sealed_agent import SealedAgent as SealedAgent
    from dynvcg.scenario.loading import load as load
    from dynvcg.scenario.scenario import Scenario as Scenario
    from dynvcg.strategies.base import Bid as Bid
    from dynvcg.strategies.base import Episode as Episode
    from dynvcg.strategies.base import Outcome as Outcome
    from dynvcg.strategies.base import Outcomes as Outcomes
    from dynvcg.strategies.base import Result as Result
    from dynvcg.strategies.base import Strategy as Strategy
    from dynvcg.strategies.learners import Learner as Learner
    from dynvcg.study.audit.study import audit as audit
    from dynvcg.study.compare.study import compare as compare
    from dynvcg.study.sweep.study import sweep as sweep
    from dynvcg.study.tournament.study import tournament as tournament

_MODULES = {
    "api": ("check", "replay", "resume", "run", "solve"),
    "errors": ("DynvcgError", "InputError", "StrategyError"),
    "mechanisms.base": ("Evidence", "Mechanism", "Phases", "Promises", "Terms"),
    "mechanisms.sealed": ("Sale", "SealedBid"),
    "results.publish": ("report",),
    "results.loading": ("load_result",),
    "results.result": ("RunResult",),
    "fitting.fit": ("fit",),
    "scenario.loading": ("load",),
    "scenario.scenario": ("Scenario",),
    "strategies.base": ("Bid", "Episode", "Outcome", "Outcomes", "Result", "Strategy"),
    "strategies.learners": ("Learner",),
    "study.audit.study": ("audit",),
    "study.compare.study": ("compare",),
    "study.sweep.study": ("sweep",),
    "study.tournament.study": ("tournament",),
    "rl.environment": ("BidderEnv",),
    "rl.parallel": ("AuctionEnv",),
    "rl.agent": ("Agent",),
    "rl.sealed_agent": ("SealedAgent",),
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOME.keys() - {"AuctionEnv", "BidderEnv"})  # which need the rl extra


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'dynvcg' has no attribute {name!r}")
    return getattr(import_module(f"dynvcg.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
