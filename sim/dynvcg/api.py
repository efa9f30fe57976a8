"""The Python functions behind the commands for single runs. Each imports only what it needs."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from dynvcg.engine.options import Options
from dynvcg.errors import InputError
from dynvcg.scenario.loading import Source, load

if TYPE_CHECKING:
    from dynvcg.engine.check import Check
    from dynvcg.mechanisms.offline import Solution
    from dynvcg.results.result import Result, RunResult

Location: TypeAlias = str | PathLike[str]
Overrides: TypeAlias = Mapping[str, Any] | None


def solve(scenario: Source, *, overrides: Overrides = None) -> Solution:
    """Offline dynamic VCG on the scenario's true tables."""
    from dynvcg.mechanisms import offline

    loaded = load(scenario, overrides)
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
    backend: str = Options.backend,
    window: int | None = None,
    address: str | None = None,
    bidders_per_actor: int = Options.bidders_per_actor,
    checkpoint_every: float = Options.checkpoint_every,
    trace: range = Options.trace,
    realtime: float | None = None,
    progress: bool | None = None,
) -> RunResult:
    """Simulate the auction. Without `out` nothing is written, and the result can `save` itself.

    `overrides` sets dotted scenario keys, `trace` is the rounds to record, and `realtime` is
    rounds a second by the wall clock. A Ray instance that is already running is used, and left.
    """
    from dynvcg.engine import runs

    options = Options(
        backend, window, address, bidders_per_actor, checkpoint_every, trace, realtime
    )
    given = _given(rounds=rounds, seed=seed)
    job = runs.new_job(load(scenario, {**(overrides or {}), **given}), options)
    return runs.start(job, None if out is None else Path(out), overwrite, progress)


def resume(
    folder: Location,
    *,
    backend: str | None = None,
    window: int | None = None,
    address: str | None = None,
    bidders_per_actor: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Finish an interrupted run or study; a finished one is just opened."""
    from dynvcg.engine import checkpoints, runs
    from dynvcg.results.folder import Folder
    from dynvcg.results.result import load_result

    path = Path(folder)
    if Folder(path).finished or not path.is_dir():
        checkpoints.tidy(path)
        result = load_result(path)
        if result.kind != "run" and result.summary["missing"]:
            logging.getLogger("dynvcg").warning(
                "This study is finished, so nothing is played again. To fill in its missing "
                "matches, mend the cause in failures.csv and start the study anew."
            )
        return result
    changes = _given(
        backend=backend,
        window=window,
        address=address,
        bidders_per_actor=bidders_per_actor,
        workers=workers,
    )
    return runs.resume(path, changes, progress)


def replay(
    folder: Location,
    *,
    out: Location | None = None,
    overwrite: bool = False,
    trace: range = Options.trace,
    progress: bool | None = None,
) -> RunResult:
    """Repeat a real-time run exactly, from its log of arrivals."""
    from dynvcg.engine import runs
    from dynvcg.engine.replay import replay_job

    if out is not None and Path(out).resolve() == Path(folder).resolve():
        raise InputError("a replay needs a folder of its own")
    job = replay_job(Path(folder), Options("local", trace=trace))
    return runs.start(job, None if out is None else Path(out), overwrite, progress)


def check(strategy: object, scenario: Source = "carbon", *, overrides: Overrides = None) -> Check:
    """Test a strategy for replay from a seed, pickling, and bids that ignore the window.

    It is given as in a scenario, or as a class. A file's path starts from the current folder.
    """
    from dynvcg.engine.check import check_strategy
    from dynvcg.plugins.base import Choice

    loaded = replace(load(scenario, overrides), folder=Path())
    return check_strategy(Choice.of(strategy), loaded)


def _given(**settings: object) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
