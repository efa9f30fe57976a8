"""The `dynvcg` command. Commands import what they need when they run, so help is instant."""

import atexit
import gc
import logging
import sys

import typer

from dynvcg.cli import reports, runs, scenarios, strategies, studies
from dynvcg.errors import DynvcgError, InputError

app = typer.Typer(
    help="Simulate dynamic auctions in which a seller learns a VCG mechanism online.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    runs.run,
    runs.solve,
    studies.tournament,
    studies.audit,
    studies.sweep,
    runs.resume,
    runs.replay,
    reports.report,
    strategies.strategies,
    strategies.check,
    scenarios.scenarios,
    scenarios.new,
    scenarios.fit,
    scenarios.schema,
):
    app.command()(command)


class _Notices(logging.Handler):
    """Looks standard error up each time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects and little garbage
    atexit.register(gc.freeze)  # and there is no point in collecting it on the way out
    log = logging.getLogger("dynvcg")
    log.addHandler(_Notices())
    log.propagate = False
    try:
        app(prog_name="dynvcg")
    except DynvcgError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
