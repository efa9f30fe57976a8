"""Commands about strategies."""

import inspect
from typing import Annotated

from typer import Argument, Exit, Option

from dynvcg.cli.shared import Settings, overrides


def strategies() -> None:
    """List the strategies, with their parameters and rules."""
    from dynvcg.cli.terminal import show_table
    from dynvcg.plugins.catalogue import built_ins, installed
    from dynvcg.strategies.base import Strategy

    rows = []
    for name, cls in built_ins(Strategy).items():
        parameters = inspect.signature(cls).parameters.values()
        shown = (
            p.name if p.default in (p.empty, None, ()) else f"{p.name}={p.default}"
            for p in parameters
        )
        rows.append([name, " ".join(shown), (cls.__doc__ or "").replace("`", "")])
    rows += [[name, "", f"Installed as {where}"] for name, where in installed(Strategy).items()]
    show_table(["strategy", "parameters", "rule"], rows)


def check(
    strategy: Annotated[
        str,
        Argument(
            metavar="CLASS", help="A strategy or mechanism: a name, file.py:Class or module:Class."
        ),
    ],
    parameters: Annotated[list[str] | None, Argument(metavar="[PARAMETER=VALUE]...")] = None,
    scenario: Annotated[str, Option(help="The market to try it in.")] = "carbon",
    settings: Settings = None,
) -> None:
    """Test that a strategy or a mechanism gives runs that can be repeated."""
    from dynvcg import api

    choice = {**overrides(parameters), "name": strategy}
    verdict = api.check(choice, scenario, overrides=overrides(settings))
    print(verdict)
    if not verdict:
        raise Exit(1)
