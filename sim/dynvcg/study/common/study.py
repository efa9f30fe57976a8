"""What all studies share: their markets, their checkpoint and their summary."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeAlias

import pandas as pd

from dynvcg.engine import checkpoints
from dynvcg.engine.prepare import load_strategy, prepare
from dynvcg.engine.setup import Setup, too_short
from dynvcg.errors import DynvcgError, InputError
from dynvcg.mechanisms.offline import solve
from dynvcg.model.market import Model
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import blame
from dynvcg.plugins.sources import Sources
from dynvcg.results.folder import CHECKPOINTS, Folder
from dynvcg.results.studies import StudyResult
from dynvcg.scenario.dumping import dumps_as_written
from dynvcg.scenario.loading import load
from dynvcg.scenario.scenario import Scenario
from dynvcg.study.common.matches import Instance, Plan
from dynvcg.study.common.pools import PoolOptions
from dynvcg.study.common.reporting import failure_findings, failure_table, jsonable
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.settings import Settings
from dynvcg.threads import one_blas_thread

Found: TypeAlias = tuple[dict[str, Any], dict[str, pd.DataFrame]]  # a summary and tables
JOURNAL = f"{CHECKPOINTS}/journal"


class Study(ABC):
    """A constructor checks all that it can and plays nothing. The object is the checkpoint."""

    result: ClassVar[type[StudyResult]]
    options: PoolOptions

    def __init__(self, scenario: Scenario, settings: Settings) -> None:
        self.source, self.markets = scenario.source, settings.markets
        written = {key: value for key, value in settings if value is not None}
        self.scenario = dumps_as_written(replace(scenario, **{self.result.kind: written}))  # type: ignore[arg-type]
        self.plan = Plan(settings.time_limit)
        self.heading: dict[str, Any] = {
            "scenario": scenario.name,
            "mechanism": scenario.mechanism.label,
            "rounds": scenario.rounds,
            "seed": scenario.seed,
            "replicates": settings.replicates,
            "markets": settings.markets,
        }

    @abstractmethod
    def play(self, runner: MatchRunner) -> Found:
        """Have the matches played, and say what they show."""

    def market(self, scenario: Scenario, seed: int) -> Model:
        """The market of the replicate with this seed."""
        own = self.markets == "own"
        return scenario.model if own else _random_market(scenario, self.markets, seed)

    def instances(self, scenario: Scenario, setup: Setup, seeds: list[int]) -> list[int]:
        """Add the market of each replicate to the plan."""
        if self.markets == "own":
            return [self._instance(setup, scenario.source)] * len(seeds)
        models = (self.market(scenario, seed) for seed in seeds)
        return [
            self._instance(prepare(replace(scenario, model=m)), scenario.source) for m in models
        ]

    def enter(self, scenario: Scenario, setup: Setup, choice: Choice, place: str) -> int:
        offline = setup.mechanism.build().offline
        return self.plan.enter(load_strategy(scenario, choice, offline, place))

    def sources(self) -> Iterator[Sources]:
        for plugin in (*self.plan.entrants, *(v.setup.mechanism for v in self.plan.instances)):
            yield from plugin.sources()

    def check_horizon(self, setup: Setup) -> None:
        if reason := too_short(setup):
            raise InputError(f"bids would change nothing, so all strategies tie. {reason}")

    def _instance(self, setup: Setup, source: str) -> int:
        with blame(source), one_blas_thread():
            self.check_horizon(setup)
            self.plan.instances.append(Instance(setup, solve(setup.model)))
        return len(self.plan.instances) - 1

    def file_names(self) -> list[str]:
        return self.result.file_names()

    def with_options(self, changes: dict[str, Any]) -> Self:
        kept = replace(self.options, address=None)
        self.options = replace(PoolOptions() if "backend" in changes else kept, **changes)
        return self

    def begin(self, folder: Folder) -> None:
        folder.write(JOURNAL, "")
        checkpoints.store(folder, 0, self)

    def carry_out(self, folder: Folder | None, progress: bool | None) -> StudyResult:
        journal = folder.workplace.path / JOURNAL if folder else None
        began = time.perf_counter()
        with self.options.open() as pool:
            started = time.perf_counter()
            runner = MatchRunner(self.plan, pool, journal, progress)
            summary, tables = self.play(runner)
        failures = runner.failures()
        tables["failures"] = failure_table(self.plan, failures)
        summary["findings"] += failure_findings(tables["failures"], len(runner.asked))
        counts = {"matches": len(runner.asked), "missing": len(failures)}
        timings = {
            "backend": self.options.backend,
            "workers": pool.size,
            "actors": self.options.actors,
            "from_match": runner.resumed,
            "start_up": started - began,
            "seconds": time.perf_counter() - began,
            "versions": checkpoints.versions(),
        }
        summary = jsonable({**self.heading, **counts, **summary})
        return self.result(summary, tables, self.scenario, timings)


def require_results(runner: MatchRunner, found: bool) -> None:
    """Stop a study whose failures leave nothing to report."""
    if not found:
        first = next(iter(runner.failures().values()))
        raise DynvcgError(f"Too many matches failed. The first: {first.details or first.cause}")


def _random_market(scenario: Scenario, family: str, seed: int) -> Model:
    """The scenario's own random market, drawn again; or else one with as many states."""
    auction = scenario.model.auction
    changes = {"seed": seed} | ({} if family == "random" else {"family": family})
    if scenario.document["market"].get("random") is not None:
        return load(scenario, {f"market.random.{key}": changes[key] for key in changes}).model
    market = {"random": {"states": len(auction.states), **changes}}
    return load({"market": market, "bidders": [{"name": name} for name in auction.bidders]}).model
