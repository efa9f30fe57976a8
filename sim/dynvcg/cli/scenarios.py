"""The commands that make and list scenarios."""

import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from dynvcg.errors import InputError, did_you_mean


def scenarios() -> None:
    """List the bundled scenarios."""
    from dynvcg.scenario.loading import bundled, load

    for name, path in bundled().items():
        echo(f"{name:<16}{load(path).document['description']}")


def new(
    file: Annotated[Path, Argument(help="The file to write.")] = Path("scenario.toml"),
    like: Annotated[str | None, Option(help="Copy this bundled scenario instead.")] = None,
) -> None:
    """Write a commented scenario to start from."""
    from dynvcg.scenario.dumping import write_new
    from dynvcg.scenario.loading import TEMPLATE, bundled

    if like is not None and like not in bundled():
        raise InputError(f"there is no bundled scenario {like!r}: {did_you_mean(like, bundled())}")
    source = TEMPLATE if like is None else bundled()[like]
    echo(_next_step(write_new(file, source.read_text(encoding="utf-8"))))


def schema() -> None:
    """Print the JSON Schema of scenario files, for editors."""
    from dynvcg.scenario.schema import json_schema

    echo(json.dumps(json_schema(), indent=2))


def fit(
    file: Annotated[Path, Argument(help="A price history, as CSV, xlsx or Parquet.")],
    price: Annotated[str, Option(help="The column of prices.")],
    out: Annotated[
        Path | None, Option(help="The scenario to write.", show_default="FILE's name with .toml")
    ] = None,
    states: Annotated[int, Option(help="The number of price regimes.")] = 3,
    bidders: Annotated[int, Option(help="The number of bidders to assume.")] = 3,
    lots: Annotated[
        int | None,
        Option(help="The lots on offer in each round.", show_default="1; up to 2 with --supply"),
    ] = None,
    demand: Annotated[
        int | None,
        Option(
            help="With --lots: the lots that each bidder would take.",
            show_default="2 * lots / bidders, rounded up",
        ),
    ] = None,
    supply: Annotated[
        str | None, Option(help="A column of amounts sold, on which transitions then depend.")
    ] = None,
    detrend: Annotated[bool, Option("--detrend", help="Remove the prices' trend first.")] = False,
    trend_window: Annotated[
        int | None, Option(help="Prices in the trend's rolling median.", show_default="5% of all")
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(help="Keep rows like Country=EU or 'Date>=2021-01-01'. Repeatable."),
    ] = None,
    pseudo_count: Annotated[float, Option(help="Added to every transition's count.")] = 1.0,
    rounds: Annotated[int, Option(help="The scenario's number of rounds.")] = 10_000_000,
    date: Annotated[str | None, Option(help="The column of dates.", show_default="found")] = None,
    time: Annotated[
        str | None, Option(help="The column of hours or times of day.", show_default="found")
    ] = None,
    date_format: Annotated[str | None, Option(help="How dates are written: %d/%m/%Y.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None,
    sheet: Annotated[str | None, Option(help="The workbook's sheet.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the estimates as JSON.")] = False,
) -> None:
    """Turn a price history into a scenario, with price regimes as its states."""
    options = {key: value for key, value in locals().items() if key not in ("file", "as_json")}
    from dynvcg.fitting.fit import fit as fit_history

    options |= {"out": out or Path(file.stem + ".toml"), "where": where or ()}
    result = fit_history(file, **options)
    if as_json:
        tables = {key: getattr(result, key).tolist() for key in ("prices", "kernel", "counts")}
        echo(json.dumps({"states": result.states, **tables, "account": result.account}))
    else:
        echo(result.account + "\n")
    echo(_next_step(options["out"]), err=as_json)


def _next_step(path: Path) -> str:
    return f"Wrote {path}. Next: dynvcg run {shlex.quote(str(path))}"
