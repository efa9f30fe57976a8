"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    total: int, unit: str, shown: bool | None = None
) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the count done. By default, only a terminal shows it."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda done: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(),
        "{task.completed:,} of {task.total:,} " + unit,
        progress.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=3600,  # seconds: a study's matches may end minutes apart
    ) as bar:
        task = bar.add_task(unit, total=total)
        yield lambda done: bar.update(task, completed=done)
