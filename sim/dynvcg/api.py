"""The Python functions behind the commands for single runs. Each imports only what it needs."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from dynvcg.engine.options import Options
from dynvcg.errors import InputError
from dynvcg.results.locations import Location, locate, optional_path
from dynvcg.scenario.loading import Source, load

if TYPE_CHECKING:
    from dynvcg.checking.contract import Check
    from dynvcg.mechanisms.offline import Solution
    from dynvcg.results.result import BaseResult, RunResult

Overrides: TypeAlias = Mapping[str, Any] | None


def solve(scenario: Source, *, overrides: Overrides = None) -> Solution:
    """Offline dynamic VCG on the scenario's true tables."""
    from dynvcg.mechanisms import offline

    loaded = load(scenario, overrides)
    if loaded.has_events:
        logging.getLogger("dynvcg").warning(
            "This solves the market with every bidder, and without changes or budgets. "
            "A run's summary has offline VCG as the market changes."
        )
    try:
        return offline.solve(loaded.model)
    except InputError as error:
        raise InputError(f"{loaded.source}: {error}") from None


def run(
    scenario: Source,
    *,
    rounds: float | None = None,
    seed: int | None = None,
    overrides: Overrides = None,
    out: Location | None = None,
    overwrite: bool = False,
    backend: str | None = None,
    window: int | None = None,
    address: str | None = None,
    bidders_per_actor: int | None = None,
    checkpoint_every: float = Options.checkpoint_every,
    trace: range = Options.trace,
    realtime: float | None = None,
    progress: bool | None = None,
) -> RunResult:
    """Simulate the auction. Without `out` nothing is written, and the result can `save` itself.

    `overrides` sets dotted scenario keys, `trace` is the rounds to record, and `realtime` is
    rounds a second by the wall clock. A Ray instance that is already running is used, and left.
    With no `backend`, the run is on Ray, unless waiting for actors would take over a minute.
    """
    from dynvcg.engine import lifecycle
    from dynvcg.engine.forecast import is_slow_on_ray
    from dynvcg.engine.job import new_job

    path = optional_path(out)  # before any of the user's code can change the current folder
    options = Options(
        backend="ray" if backend is None else backend,
        window=window,
        address=address,
        bidders_per_actor=bidders_per_actor,
        checkpoint_every=checkpoint_every,
        trace=trace,
        realtime=realtime,
    )
    given = _given(rounds=rounds, seed=seed)
    job = new_job(load(scenario, {**(overrides or {}), **given}), options)
    if not any((backend, realtime, address, bidders_per_actor)) and is_slow_on_ray(job.setup):
        job = job.with_options({"backend": "local"})
    return lifecycle.start(job, path, overwrite, progress)


def resume(
    folder: Location,
    *,
    backend: str | None = None,
    window: int | None = None,
    address: str | None = None,
    bidders_per_actor: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> BaseResult:
    """Finish an interrupted run or study; a finished one is just opened."""
    from dynvcg.engine import lifecycle
    from dynvcg.results.folder import Folder
    from dynvcg.results.loading import load_result

    found = Folder(locate(folder))
    if not (found.can_resume or found.staging.names()):
        result = load_result(found.path)
        if result.kind != "run" and result.summary["missing"]:
            logging.getLogger("dynvcg").warning(
                "This study is finished, so nothing is played again. To fill in its missing "
                "matches, fix the cause that failures.csv gives, and run the study again."
            )
        return result
    changes = _given(
        backend=backend,
        window=window,
        address=address,
        bidders_per_actor=bidders_per_actor,
        workers=workers,
    )
    return lifecycle.resume(found.path, changes, progress)


def replay(
    folder: Location,
    *,
    out: Location | None = None,
    overwrite: bool = False,
    trace: range = Options.trace,
    progress: bool | None = None,
) -> RunResult:
    """Repeat a real-time run exactly, from its log of arrivals."""
    from dynvcg.engine import lifecycle
    from dynvcg.engine.replay import replay_job

    original, path = locate(folder), optional_path(out)
    if path and path.resolve() == original.resolve():
        raise InputError("a replay needs a folder of its own")
    job = replay_job(original, Options("local", trace=trace))
    return lifecycle.start(job, path, overwrite, progress)


def check(strategy: object, scenario: Source = "carbon", *, overrides: Overrides = None) -> Check:
    """Test that a strategy or a mechanism gives runs that can be repeated and resumed.

    It is given as in a scenario, or as a class. A file's path starts from the current folder.
    """
    from dynvcg.checking.mechanism import check_mechanism
    from dynvcg.checking.strategy import check_strategy
    from dynvcg.mechanisms.base import BaseMechanism
    from dynvcg.plugins.base import Choice

    loaded, choice = load(scenario, overrides), Choice.of(strategy)
    loaded = replace(loaded, loader=replace(loaded.loader, folder=Path()))
    is_mechanism = loaded.loader.is_a(choice, BaseMechanism)
    return (check_mechanism if is_mechanism else check_strategy)(choice, loaded)


def _given(**settings: object) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
