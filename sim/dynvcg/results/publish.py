"""Write a report and its figures to a folder."""

from collections.abc import Sequence
from pathlib import Path

from dynvcg.errors import InputError, did_you_mean
from dynvcg.results.loading import load_result
from dynvcg.results.locations import Location, given_or_new, hold
from dynvcg.results.result import REPORT, BaseResult, naming_damage, page_of

FORMATS = ("pdf", "svg", "png")


def report(
    *results: BaseResult | Location,
    figures: str | Sequence[str] = (),
    out: Location | None = None,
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
    loaded = [each if isinstance(each, BaseResult) else load_result(each) for each in results]
    page = page_of(*loaded)
    with naming_damage(*loaded):
        files = {REPORT: page.html().encode()}
        for name in page.figure_names if formats else ():
            picture = page.figure(name)
            files |= {f"{name}.{kind}": picture.encoded(kind) for kind in formats}

    home = loaded[0].folder if len(loaded) == 1 else None
    name = "comparison" if loaded[1:] else "report"
    with given_or_new(out or home, name) as path, hold(path) as folder:
        at_home = home is not None and path.resolve() == home.resolve()
        if not at_home and folder.finished:
            raise InputError(f"{path} holds other results: choose another folder")
        new = {name: data for name, data in files.items() if not _holds(path / name, data)}
        folder.require_free(new)
        for name in new:
            if (path / name).exists() and not (overwrite or (at_home and name == REPORT)):
                raise InputError(
                    f"{path / name} already exists: choose another folder, or pass --overwrite"
                )
        for name, data in new.items():
            folder.write(name, data)
    return path / REPORT


def _holds(file: Path, data: bytes) -> bool:
    return file.is_file() and file.read_bytes() == data
