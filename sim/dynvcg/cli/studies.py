"""Commands for studies of many runs."""

import os.path
from collections.abc import Callable
from inspect import signature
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
Workers = Annotated[int | None, Option(help="Matches played at once. [default: one per CPU]")]
Actors = Annotated[bool, Option("--actors", help="Give every bidder an actor. Slow; same results.")]
Bidders = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="Repeatable. [default: all, up to six; 3 in a market too large to list]",
    ),
]
Entered = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Repeatable. [default: all; 3 in a market too large to list]"),
]
Coalitions = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Search their joint lie. Repeatable. [default: the scenario's]"),
]
Effort = Annotated[
    float | None,
    Option(help="Multiplies the matches of the search for lies. [default: 1; 0 with --strategy]"),
]
Vary = Annotated[
    list[str] | None, Option(metavar="KEY=A,B,...", help="mechanism.epsilon=0.02,0.05. Repeatable.")
]
Strategies = Annotated[
    list[str] | None,
    Option(
        "--strategy",
        metavar="NAME",
        help="In place of the scenario's list: shade, mine.py:Mine or a TOML table. Repeatable.",
    ),
]
Mechanisms = Annotated[
    list[str] | None,
    Option(
        "--mechanism",
        metavar="NAME",
        help="first-price, mine.py:Mine or a TOML table. Repeatable. "
        "[default: the scenario's, fast-vcg and the three sealed-bid auctions]",
    ),
]
Played = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="What all bidders play; own keeps the scenario's strategies. "
        "[default: suited, which depends on the mechanism]",
    ),
]


def _run_study(
    kind: str,
    scenario: str,
    arguments: dict[str, Any],
    *,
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
    """Call a study's function with its own `arguments` and the options that all studies have."""
    import dynvcg
    from dynvcg.cli.display import show_result

    changes = overrides(settings, rounds=rounds)
    loaded = dynvcg.load(scenario, changes)
    for key, option in (("strategies", "--strategy"), ("mechanisms", "--mechanism")):
        if written := arguments.get(key):
            choices = (value for text in written for value in _values(text, option))
            arguments[key] = [_relative_to(choice, loaded.loader.folder) for choice in choices]
    if "strategy" in arguments:
        arguments["strategy"] = _relative_to(arguments["strategy"], loaded.loader.folder)
    with results_folder(out, f"{loaded.name}-{kind}") as folder:
        result = getattr(dynvcg, kind)(
            scenario,
            **arguments,
            replicates=replicates,
            seed=seed,
            markets=markets,
            overrides=changes,
            out=folder,
            overwrite=overwrite,
            backend=backend,
            workers=workers,
            address=address,
            actors=actors,
        )
    show_result(result, as_json)


def _with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the keyword parameters of `_run_study` in place of the command's `**options`."""
    *own, _ = signature(command).parameters.values()
    shared = [p for p in signature(_run_study).parameters.values() if p.kind is p.KEYWORD_ONLY]
    vars(command)["__signature__"] = signature(command).replace(parameters=[*own, *shared])
    return command


@_with_shared_options
def tournament(
    scenario: ScenarioName, bidder: Entered = None, strategies: Strategies = None, **options: Any
) -> None:
    """Rank strategies by their gain over truthful bidding."""
    _run_study("tournament", scenario, {"bidder": bidder, "strategies": strategies}, **options)


@_with_shared_options
def audit(
    scenario: ScenarioName,
    bidder: Bidders = None,
    strategies: Strategies = None,
    coalition: Coalitions = None,
    effort: Effort = None,
    **options: Any,
) -> None:
    """Search for the best lie, and test efficiency, individual rationality and truthfulness."""
    coalitions = [[name.strip() for name in text.split(",")] for text in coalition or ()] or None
    given = {"bidder": bidder, "strategies": strategies, "coalitions": coalitions, "effort": effort}
    _run_study("audit", scenario, given, **options)


@_with_shared_options
def sweep(scenario: ScenarioName, vary: Vary = None, **options: Any) -> None:
    """Run every combination of the values given for some scenario keys."""
    _run_study("sweep", scenario, {"grid": _grid(vary) if vary else None}, **options)


@_with_shared_options
def compare(
    scenario: ScenarioName, mechanisms: Mechanisms = None, strategy: Played = None, **options: Any
) -> None:
    """Set sealed-bid auctions and dynamic VCG side by side, each with bidders who suit it."""
    from dynvcg.scenario.overrides import parse_value

    given = {"mechanisms": mechanisms, "strategy": strategy and parse_value(strategy)}
    _run_study("compare", scenario, given, **options)


def _relative_to(choice: Any, folder: Path) -> Any:
    """If a choice names a file in the current folder, rewrite its path relative to `folder`."""
    if isinstance(choice, dict) and "name" in choice:
        keys = choice.keys() & {"name", "strategy"}
        return choice | {key: _relative_to(choice[key], folder) for key in keys}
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
