"""The command that redraws and compares results."""

from typing import Annotated

from typer import Argument, Option

import dynvcg
from dynvcg.cli.shared import allow_any_path_in_output


def report(
    folders: Annotated[list[str], Argument(metavar="DIR...", help="Finished results.")],
    figures: Annotated[
        list[str] | None,
        Option(metavar="pdf|svg|png", help="Save each figure too. Repeat it for more formats."),
    ] = None,
    out: Annotated[
        str | None,
        Option(metavar="DIR", help="[default: DIR itself; for several, a new folder in runs/]"),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace figures and reports that dynvcg wrote.")
    ] = False,
) -> None:
    """Redraw a report, compare several runs, or save figures for a paper."""
    allow_any_path_in_output()
    formats = [kind.strip() for given in figures or () for kind in given.split(",")]
    page = dynvcg.report(*folders, figures=formats, out=out, overwrite=overwrite)
    print(f"The report is {page}" + ", and the figures are beside it" * bool(formats))
