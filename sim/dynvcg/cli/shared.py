"""Arguments and behaviour that several commands have in common."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dynvcg.errors import DynvcgError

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
Out = Annotated[Path | None, Option(metavar="DIR", help="[default: a new folder in runs/]")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the results that are in DIR.")]
Address = Annotated[
    str | None, Option(help="A running Ray cluster: auto or HOST:PORT. [default: a private Ray]")
]
Json = Annotated[bool, Option("--json", help="Print JSON alone.")]


def overrides(settings: list[str] | None, **options: object) -> dict[str, Any]:
    """`--set` values, and then the options that stand for scenario keys."""
    from dynvcg.scenario.loading import parse_overrides

    given = [f"{key}={value}" for key, value in options.items() if value is not None]
    return dict(parse_overrides([*(settings or ()), *given]))


@contextmanager
def results_folder(out: Path | None, name: str) -> Iterator[Path]:
    """The folder to work in. Whatever strategies print meanwhile goes to standard error, and
    work that is cut short says how to finish it."""
    from dynvcg.results.folder import unused_path

    path = out or unused_path(name)
    try:
        with redirect_stdout(sys.stderr):
            yield path
    except (KeyboardInterrupt, DynvcgError) as error:
        refused = isinstance(error, ValueError)
        if not refused and (path / "checkpoints").is_dir():
            print(f"Stopped. To go on: dynvcg resume {path}", file=sys.stderr)
        raise
    finally:
        if out is None:
            with suppress(OSError):
                path.rmdir()
                path.parent.rmdir()
