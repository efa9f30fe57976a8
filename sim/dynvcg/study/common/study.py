"""What all studies share: their markets, their checkpoint and their summary."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any, Generic, Self, TypeAlias, TypeVar

import pandas as pd

from dynvcg.engine import checkpoints, lifecycle
from dynvcg.engine.forecast import suggest_counts
from dynvcg.engine.prepare import load_strategy, prepare
from dynvcg.engine.setup import Setup
from dynvcg.engine.summary import sampling_entry
from dynvcg.errors import DynvcgError, InputError
from dynvcg.model.market import Model
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import blame
from dynvcg.plugins.sources import Sources
from dynvcg.results.folder import CHECKPOINTS, Folder
from dynvcg.results.locations import optional_path
from dynvcg.results.studies import StudyResult
from dynvcg.scenario.dumping import dumps_as_written
from dynvcg.scenario.loading import load
from dynvcg.scenario.scenario import Scenario
from dynvcg.study.common.matches import Plan, Replicate
from dynvcg.study.common.pools import PoolOptions
from dynvcg.study.common.reporting import failure_findings, failure_table, jsonable
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.settings import Settings, StudyOptions

log = logging.getLogger("dynvcg")
Found: TypeAlias = tuple[dict[str, Any], dict[str, pd.DataFrame]]  # a summary and tables
JOURNAL = f"{CHECKPOINTS}/journal"
MAX_MATCHES = 5_000_000
MAX_SEATS = 50_000_000  # of all matches together
_CROWD = 20  # bidders
R = TypeVar("R", bound=StudyResult)


class Study(ABC, Generic[R]):
    """Many matches, and what they show.

    A subclass's constructor checks the input and plays nothing. A checkpoint stores the object.
    """

    result: type[R]
    options: PoolOptions
    size: int  # about how many matches it plays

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
            **sampling_entry(scenario.sampling),
            "replicates": settings.replicates,
            "markets": settings.markets,
        }

    @abstractmethod
    def play(self, runner: MatchRunner) -> Found:
        """Play the matches, and return the summary and the tables."""

    def start(self, options: StudyOptions) -> R:
        """Carry out the study, on the pool and in the folder that the options ask for."""
        names = {field.name for field in fields(PoolOptions)}
        pool: dict[str, Any] = {name: value for name, value in options.items() if name in names}
        self.options, out = PoolOptions(**pool), optional_path(options.get("out"))
        return lifecycle.start(self, out, options.get("overwrite", False), options.get("progress"))

    def check_size(self, matches: int, seats: int, advice: str) -> None:
        """Refuse a study that is too large, and say how large one with many bidders is."""
        self.size = matches
        if matches > (most := min(MAX_MATCHES, MAX_SEATS // seats)):
            raise InputError(
                f"{self.source}: this study has {matches:,} matches, and the limit with "
                f"{seats:,} bidders is {most:,}. Use fewer {advice}"
            )
        if seats >= _CROWD:
            log.warning(
                "This study plays about %s matches, each a whole run with %s bidders. "
                "To shorten it, use fewer rounds, %s.",
                f"{matches:,}",
                f"{seats:,}",
                advice,
            )

    def market(self, scenario: Scenario, seed: int) -> Model:
        """The market of the replicate with this seed."""
        own = self.markets == "own"
        return scenario.model if own else _random_market(scenario, self.markets, seed)

    def add_replicates(self, scenario: Scenario, setup: Setup, seeds: list[int]) -> list[Replicate]:
        """A replicate for each seed. Their markets are added to the plan."""
        if self.markets == "own":
            instance = self._add_instance(setup, scenario.source)
            return [Replicate(instance, seed) for seed in seeds]
        if scenario.changes:
            raise InputError(
                f"{scenario.source}: [[changes]] belong to the scenario's own market, so they "
                'can\'t be used with random ones. Use markets = "own"'
            )
        replicates = []
        for seed in seeds:
            drawn = prepare(replace(scenario, model=self.market(scenario, seed)))
            replicates.append(Replicate(self._add_instance(drawn, scenario.source), seed))
        return replicates

    def enter(self, scenario: Scenario, setup: Setup, choice: Choice, place: str) -> int:
        """Load a strategy and return its index in the plan. Errors name `place`."""
        place = f"{scenario.source}: {place}"
        return self.plan.enter(load_strategy(scenario.loader, choice, setup.order, place))

    def sources(self) -> Iterator[Sources]:
        for plugin in (*self.plan.entrants, *(setup.mechanism for setup in self.plan.instances)):
            yield from plugin.sources()

    def check_horizon(self, setup: Setup) -> None:
        if reason := setup.too_short:
            raise InputError(f"bids would change nothing, so all strategies tie. {reason}")

    def _add_instance(self, setup: Setup, source: str) -> int:
        with blame(source):
            self.check_horizon(setup)
        self.plan.instances.append(setup)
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

    def carry_out(self, folder: Folder | None, progress: bool | None) -> R:
        journal = folder.work_folder.path / JOURNAL if folder else None
        began = time.perf_counter()
        with self.options.open(self.plan) as pool:
            started = time.perf_counter()
            runner = MatchRunner(self.plan, pool, journal, progress)
            each_worker = max((self.size - runner.resumed) / pool.size, 1)
            if suggest_counts(self.plan.instances, self.plan.entrants, each_worker):
                runner.forecasts = False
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
