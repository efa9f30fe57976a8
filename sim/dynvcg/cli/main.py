"""The `dynvcg` command. Commands import what they need when they run, so help is instant."""

import atexit
import gc
import logging
import os
import signal
import sys
from types import FrameType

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
    studies.compare,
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
    """Prints to the current `sys.stderr`, which a progress bar replaces while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


class _Sigterm:
    """A signal handler that does what Ctrl-C does, and remembers that it was called."""

    received = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.received = True
        ctrl_c = signal.getsignal(signal.SIGINT)  # not a function in a background job
        (ctrl_c if callable(ctrl_c) else signal.default_int_handler)(number, frame)


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects and little garbage
    atexit.register(gc.freeze)  # and there is no point in collecting it on the way out
    log = logging.getLogger("dynvcg")
    log.addHandler(_Notices())
    log.propagate = False
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it warns of a read-only home
    os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")  # no stack dump on SIGTERM
    os.environ.setdefault("RAY_SCHEDULER_EVENTS", "0")  # a full cluster is not an error
    signal.signal(signal.SIGTERM, sigterm := _Sigterm())
    try:
        app(prog_name="dynvcg")
    except DynvcgError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        if sigterm.received:
            sys.exit(128 + signal.SIGTERM)
