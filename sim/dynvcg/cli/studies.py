"""Commands for studies of many runs."""

import os.path
from pathlib import Path
from typing import Annotated, Any

from typer import Option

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
from dynvcg.errors import InputError

Replicates = Annotated[
    int | None, Option(help="Independent repeats. [default: the scenario's, or 10]")
]
Markets = Annotated[
    str | None,
    Option(
        metavar="FAMILY",
        help="Draw a market for each replicate: random, uniform, depletion or contested.",
    ),
]
Backend = Annotated[str, Option(metavar="ray|local", help="A pool of workers, or one process.")]
Workers = Annotated[int | None, Option(help="Matches in play at once. [default: one a CPU]")]
Actors = Annotated[bool, Option("--actors", help="Give every bidder an actor. Slow; same results.")]
Strategies = Annotated[
    list[str] | None,
    Option(
        "--strategy",
        metavar="NAME",
        help="In place of the scenario's list: shade, mine.py:Mine or a TOML table. Repeatable.",
    ),
]


def tournament(
    scenario: ScenarioName,
    strategies: Strategies = None,
    replicates: Replicates = None,
    rounds: Rounds = None,
    seed: Seed = None,
    markets: Markets = None,
    settings: Settings = None,
    out: Out = None,
    overwrite: Overwrite = False,
    backend: Backend = "ray",
    workers: Workers = None,
    address: Address = None,
    actors: Actors = False,
    as_json: Json = False,
) -> None:
    """Rank strategies by their gain over truthful bidding."""
    _conduct("tournament", **locals())


def audit(
    scenario: ScenarioName,
    bidder: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeatable. [default: all, up to six]")
    ] = None,
    strategies: Strategies = None,
    replicates: Replicates = None,
    rounds: Rounds = None,
    seed: Seed = None,
    markets: Markets = None,
    settings: Settings = None,
    out: Out = None,
    overwrite: Overwrite = False,
    backend: Backend = "ray",
    workers: Workers = None,
    address: Address = None,
    actors: Actors = False,
    as_json: Json = False,
) -> None:
    """Test efficiency, individual rationality and truthfulness."""
    _conduct("audit", **locals())


def sweep(
    scenario: ScenarioName,
    grid: Annotated[
        list[str] | None,
        Option("--vary", metavar="KEY=A,B,...", help="mechanism.epsilon=0.02,0.05. Repeatable."),
    ] = None,
    replicates: Replicates = None,
    rounds: Rounds = None,
    seed: Seed = None,
    markets: Markets = None,
    settings: Settings = None,
    out: Out = None,
    overwrite: Overwrite = False,
    backend: Backend = "ray",
    workers: Workers = None,
    address: Address = None,
    actors: Actors = False,
    as_json: Json = False,
) -> None:
    """Vary scenario keys over a grid, into one tidy table."""
    _conduct("sweep", **{**locals(), "grid": _grid(grid) if grid else None})


def _conduct(
    kind: str,
    scenario: str,
    settings: list[str] | None,
    rounds: str | None,
    out: Path | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    import dynvcg
    from dynvcg.cli.display import show_result

    changes = overrides(settings, rounds=rounds)
    loaded = dynvcg.load(scenario, changes)
    if written := arguments.get("strategies"):
        choices = (value for text in written for value in _values(text, "--strategy"))
        arguments["strategies"] = [_from_here(choice, loaded.loader.folder) for choice in choices]
    with results_folder(out, f"{loaded.name}-{kind}") as folder:
        result = getattr(dynvcg, kind)(scenario, overrides=changes, out=folder, **arguments)
    show_result(result, as_json)


def _from_here(choice: Any, folder: Path) -> Any:
    """A file is looked for from the current folder first, as the shell completes its path."""
    if isinstance(choice, dict) and "name" in choice:
        return {**choice, "name": _from_here(choice["name"], folder)}
    file, _, name = str(choice).rpartition(":")
    found = file.endswith(".py") and os.path.isfile(file)  # noqa: PTH113  (it never raises)
    return f"{os.path.relpath(file, folder)}:{name}" if found else choice


def _grid(written: list[str]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for setting in written:
        key, _, text = (part.strip() for part in setting.partition("="))
        if not (key and text):
            raise InputError(
                f"--vary {setting!r}: write key=a,b, as in mechanism.epsilon=0.02,0.05"
            )
        grid.setdefault(key, []).extend(_values(text, f"--vary {key}"))
    return grid


def _values(text: str, option: str) -> list[Any]:
    """Values between commas, which may hold commas of their own; or one TOML list of them."""
    from dynvcg.scenario.overrides import parse_value

    values, pending, error = [], "", None
    for piece in text.split(","):
        try:
            if (pending := pending + piece).strip():
                values.append(parse_value(pending.strip()))
            pending = ""
        except InputError as failure:
            pending, error = pending + ",", failure
    if pending:
        raise InputError(f"{option}: {error}")
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values
