"""Commands for single runs."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dynvcg
from dynvcg.cli.shared import (
    Address,
    Json,
    Out,
    Overwrite,
    Rounds,
    ScenarioName,
    Seed,
    Settings,
    overrides,
    results_folder,
)
from dynvcg.engine.options import Options
from dynvcg.errors import InputError
from dynvcg.results.locations import locate

Directory = Annotated[Path, Argument(metavar="DIR", parser=locate)]
Window = Annotated[
    int | None, Option(help="Rounds sent in one message. Results don't depend on it.")
]
Trace = Annotated[
    str | None, Option(metavar="START:STOP", help="Record each of these rounds in trace.parquet.")
]


def run(
    scenario: ScenarioName,
    rounds: Rounds = None,
    seed: Seed = None,
    settings: Settings = None,
    out: Out = None,
    overwrite: Overwrite = False,
    backend: Annotated[
        str | None,
        Option(
            metavar="ray|local",
            help="Run on Ray actors, or in one process.",
            show_default="ray, unless its messages would take over a minute",
        ),
    ] = None,
    window: Window = None,
    address: Address = None,
    bidders_per_actor: Annotated[
        int | None,
        Option(help="Bidders in each Ray actor.", show_default="1, or more in a crowd"),
    ] = None,
    checkpoint_every: Annotated[float, Option(metavar="SECONDS")] = Options.checkpoint_every,
    trace: Trace = None,
    realtime: Annotated[
        float | None,
        Option(metavar="RATE", help="Follow the wall clock, at RATE rounds per second."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Simulate the auction, and compare it with offline VCG."""
    from dynvcg.cli.display import show_result

    loaded = dynvcg.load(scenario, overrides(settings, rounds=rounds, seed=seed))
    with results_folder(out, loaded.name) as folder:
        result = dynvcg.run(
            loaded,
            out=folder,
            overwrite=overwrite,
            backend=backend,
            window=window,
            address=address,
            bidders_per_actor=bidders_per_actor,
            checkpoint_every=checkpoint_every,
            trace=_rounds(trace),
            realtime=realtime,
        )
    show_result(result, as_json)


def solve(scenario: ScenarioName, settings: Settings = None, as_json: Json = False) -> None:
    """Compute offline dynamic VCG on the true tables."""

    solution = dynvcg.solve(scenario, overrides=overrides(settings))
    if as_json:
        print(json.dumps(solution.as_dict(), indent=2))
    else:
        from dynvcg.cli.display import show_solution

        show_solution(solution)


def resume(
    folder: Directory,
    backend: Annotated[str | None, Option(metavar="ray|local", help="[default: as before]")] = None,
    window: Window = None,
    address: Address = None,
    bidders_per_actor: Annotated[int | None, Option(help="[default: as before]")] = None,
    workers: Annotated[int | None, Option(help="Workers of a study. [default: as before]")] = None,
    as_json: Json = False,
) -> None:
    """Finish an interrupted run or study."""
    from dynvcg.cli.display import show_result
    from dynvcg.results.result import naming_damage

    with results_folder(folder, ""):
        result = dynvcg.resume(
            folder,
            backend=backend,
            window=window,
            address=address,
            bidders_per_actor=bidders_per_actor,
            workers=workers,
        )
    with naming_damage(result):
        show_result(result, as_json)


def replay(
    folder: Directory,
    out: Out = None,
    overwrite: Overwrite = False,
    trace: Trace = None,
    as_json: Json = False,
) -> None:
    """Repeat a real-time run exactly, from its log of arrivals."""
    from dynvcg.cli.display import show_result

    with results_folder(out, "replay") as path:
        result = dynvcg.replay(folder, out=path, overwrite=overwrite, trace=_rounds(trace))
    show_result(result, as_json)


def _rounds(written: str | None) -> range:
    if written is None:
        return range(0)
    try:
        start, stop = written.split(":")
        if rounds := range(int(float(start or 0)), int(float(stop or 1e18))):
            return rounds
    except (ValueError, OverflowError):
        pass
    raise InputError(f"--trace takes START:STOP, such as 0:1000, not {written!r}")
