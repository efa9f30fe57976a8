"""The Python functions behind the commands for studies.

An argument left as None takes its value from the scenario's table for that study. `overrides` sets
dotted scenario keys. Without `out` nothing is written, and the result can `save` itself.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from dynvcg.engine import lifecycle
from dynvcg.results.locations import Location, optional_path
from dynvcg.results.studies import AuditResult, StudyResult, SweepResult, TournamentResult
from dynvcg.scenario.loading import Source
from dynvcg.study.common.pools import PoolOptions
from dynvcg.study.common.settings import AuditSettings, SweepSettings, TournamentSettings, read
from dynvcg.study.common.study import Study


def tournament(
    scenario: Source,
    strategies: Sequence[object] | None = None,
    *,
    replicates: int | None = None,
    rounds: float | None = None,
    seed: int | None = None,
    markets: str | None = None,
    profiles: int | None = None,
    time_limit: float | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: Location | None = None,
    overwrite: bool = False,
    backend: str = PoolOptions.backend,
    workers: int | None = None,
    address: str | None = None,
    actors: bool = False,
    progress: bool | None = None,
) -> TournamentResult:
    """Rank strategies by their gain over truthful bidding, in every seat.

    A strategy is a name, a class, or a mapping of `name` and its settings.
    """
    from dynvcg.study.tournament.study import Tournament

    path, options = optional_path(out), PoolOptions(backend, workers, address, actors)
    given = {"strategies": strategies, "profiles": profiles}
    shared = _shared(replicates, rounds, seed, markets, time_limit)
    study = Tournament(*read("tournament", TournamentSettings, scenario, overrides, given | shared))
    return cast(TournamentResult, _start(study, options, path, overwrite, progress))


def audit(
    scenario: Source,
    bidder: str | Sequence[str] | None = None,
    *,
    strategies: Sequence[object] | None = None,
    rivals: Sequence[object] | None = None,
    replicates: int | None = None,
    rounds: float | None = None,
    seed: int | None = None,
    markets: str | None = None,
    time_limit: float | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: Location | None = None,
    overwrite: bool = False,
    backend: str = PoolOptions.backend,
    workers: int | None = None,
    address: str | None = None,
    actors: bool = False,
    progress: bool | None = None,
) -> AuditResult:
    """Test a mechanism's efficiency, individual rationality and truthfulness.

    `strategies` are the families to search, in which a list of numbers is a grid to try.
    """
    from dynvcg.study.audit.study import Audit

    path, options = optional_path(out), PoolOptions(backend, workers, address, actors)
    given = {"bidders": bidder, "strategies": strategies, "rivals": rivals}
    shared = _shared(replicates, rounds, seed, markets, time_limit)
    study = Audit(*read("audit", AuditSettings, scenario, overrides, given | shared))
    return cast(AuditResult, _start(study, options, path, overwrite, progress))


def sweep(
    scenario: Source,
    grid: Mapping[str, Any] | None = None,
    *,
    replicates: int | None = None,
    rounds: float | None = None,
    seed: int | None = None,
    markets: str | None = None,
    time_limit: float | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: Location | None = None,
    overwrite: bool = False,
    backend: str = PoolOptions.backend,
    workers: int | None = None,
    address: str | None = None,
    actors: bool = False,
    progress: bool | None = None,
) -> SweepResult:
    """Run every combination of the values that `grid` lists for each dotted scenario key."""
    from dynvcg.study.sweep.study import Sweep

    path, options = optional_path(out), PoolOptions(backend, workers, address, actors)
    given = {"grid": grid} | _shared(replicates, rounds, seed, markets, time_limit)
    study = Sweep(*read("sweep", SweepSettings, scenario, overrides, given))
    return cast(SweepResult, _start(study, options, path, overwrite, progress))


def _shared(*values: object) -> dict[str, Any]:
    return dict(zip(("replicates", "rounds", "seed", "markets", "time_limit"), values, strict=True))


def _start(
    study: Study, options: PoolOptions, out: Path | None, overwrite: bool, progress: bool | None
) -> StudyResult:
    study.options = options
    return lifecycle.start(study, out, overwrite, progress)
