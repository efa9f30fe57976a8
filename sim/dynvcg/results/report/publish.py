"""From results to a page, and from a page to files."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from dynvcg.errors import DynvcgError, InputError, did_you_mean
from dynvcg.results.folder import hold, unused_path
from dynvcg.results.report.comparison import comparison_page
from dynvcg.results.report.page import Page
from dynvcg.results.report.run import run_page
from dynvcg.results.report.studies import audit_page, sweep_page, tournament_page
from dynvcg.results.result import REPORT, Result, load_result

FORMATS = ("pdf", "svg", "png")
_PAGES: dict[str, Callable[[Result], Page]] = {
    "run": run_page,
    "tournament": tournament_page,
    "audit": audit_page,
    "sweep": sweep_page,
}


def page_of(*results: Result) -> Page:
    try:
        return comparison_page(results) if results[1:] else _PAGES[results[0].kind](results[0])
    except DynvcgError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        where = ", ".join(str(result.folder or "memory") for result in results)
        raise InputError(f"the results in {where} are incomplete or altered: {error!r}") from error


def report(
    *results: Result | str | PathLike[str],
    figures: str | Sequence[str] = (),
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> Path:
    """Draw the report of a result or folder, or compare several runs. Returns the page's path.

    `figures` names the formats in which to save each figure beside it: pdf, svg, png. Without
    `out`, one result is redrawn in its own folder, and anything else goes to a new one in runs/.
    """
    formats = [kind.lower() for kind in ([figures] if isinstance(figures, str) else figures)]
    for kind in formats:
        if kind not in FORMATS:
            raise InputError(f"figures can't be saved as {kind!r}: {did_you_mean(kind, FORMATS)}")
    if not results:
        raise InputError("a report needs at least one result or folder")
    loaded = [each if isinstance(each, Result) else load_result(each) for each in results]
    page = page_of(*loaded)
    files = {REPORT: page.html().encode()}
    for name in page.figure_names if formats else ():
        picture = page.figure(name)
        files |= {f"{name}.{kind}": picture.encoded(kind) for kind in formats}

    home = loaded[0].folder if len(loaded) == 1 else None
    path = Path(out or home or unused_path("comparison" if loaded[1:] else "report"))
    at_home = home is not None and path.resolve() == home.resolve()
    with hold(path) as folder:
        if not at_home and folder.finished:
            raise InputError(f"{path} holds other results: choose another folder")
        for name in files:
            if (path / name).exists() and not (overwrite or (at_home and name == REPORT)):
                _refuse_unless_equal(path / name, files[name])
        for name, content in files.items():
            folder.write(name, content)
    return path / REPORT


def _refuse_unless_equal(file: Path, content: bytes) -> None:
    if not file.is_file() or file.read_bytes() != content:
        raise InputError(f"{file} already exists: choose another folder, or pass --overwrite")
