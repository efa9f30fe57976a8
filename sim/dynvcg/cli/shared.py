"""Arguments and behaviour that several commands have in common."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dynvcg.errors import DynvcgError, InputError
from dynvcg.results.folder import Folder
from dynvcg.results.locations import given_or_new, locate

ScenarioName = Annotated[
    str, Argument(metavar="SCENARIO", help="A scenario file, or a bundled name such as carbon.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a scenario key: mechanism.epsilon=0.1"),
]
Rounds = Annotated[
    str | None, Option(metavar="N", help="Rounds, such as 1e8. [default: the scenario's]")
]
Seed = Annotated[int | None, Option(help="[default: the scenario's]")]
Out = Annotated[
    Path | None, Option(metavar="DIR", parser=locate, help="[default: a new folder in runs/]")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the results that are in DIR.")]
Address = Annotated[
    str | None, Option(help="A running Ray cluster: auto or HOST:PORT. [default: a private Ray]")
]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]


def overrides(settings: list[str] | None, **options: object) -> dict[str, Any]:
    """`--set` values, and then the options that stand for scenario keys."""
    from dynvcg.scenario.overrides import parse_overrides

    given = [f"{key}={value}" for key, value in options.items() if value is not None]
    return dict(parse_overrides([*(settings or ()), *given]))


@contextmanager
def results_folder(out: Path | None, name: str) -> Iterator[Path]:
    """The folder to work in. Meanwhile, what strategies print goes to standard error. If the work
    is stopped, say how to finish it."""
    allow_any_path_in_output()
    with given_or_new(out, name) as path, redirect_stdout(sys.stderr):
        try:
            yield path
        except (KeyboardInterrupt, DynvcgError) as error:
            if not isinstance(error, InputError) and Folder(path).can_resume:
                print(f"Stopped. To go on: {Folder(path).resume_command}", file=sys.stderr)
            raise


def allow_any_path_in_output() -> None:
    """Print a path that is not valid UTF-8 as the bytes that it consists of."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper) and stream.encoding == "utf-8":
            stream.reconfigure(errors="surrogateescape")
