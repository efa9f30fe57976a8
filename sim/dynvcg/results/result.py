"""Finished results, in memory and on disk. Opening them runs no stored code."""

import io
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from dynvcg.errors import DynvcgError, InputError
from dynvcg.results.findings import run_findings
from dynvcg.results.folder import SCENARIO, SUMMARY, TIMINGS, Folder, with_checksum
from dynvcg.results.locations import Location, hold_new, locate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger("dynvcg")
FORMAT = 2
REPORT = "report.html"


@dataclass(eq=False, repr=False)
class Result:
    """What a run or a study found."""

    kind: ClassVar[str]
    table_names: ClassVar[tuple[str, ...]]
    summary_keys: ClassVar[dict[Any, str]]  # by type: the keys that every release has written

    summary: dict[str, Any]  # the same whenever the scenario and seed are the same
    tables: dict[str, pd.DataFrame]
    scenario: str  # as TOML, with every table written out
    timings: dict[str, Any]  # seconds taken, backend and library versions
    folder: Path | None = None

    def __post_init__(self) -> None:
        self.summary = {"format": FORMAT, "kind": self.kind, **self.summary}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.summary['scenario']} in {self.folder or 'memory'}>"

    @property
    def findings(self) -> list[str]:
        """What it showed, in sentences."""
        raise NotImplementedError

    def plot(self, figure: str = "overview") -> "Figure":
        """One of the report's figures by name, or else the first two side by side."""
        from dynvcg.results.report.publish import page_of

        return page_of(self).figure(figure)

    def _repr_html_(self) -> str:
        from dynvcg.results.report.publish import page_of

        return page_of(self).html(whole=False)

    def save(self, path: Location, overwrite: bool = False) -> None:
        """Write a results folder."""
        with hold_new(locate(path), overwrite, self.file_names()) as folder:
            self.write(folder)

    @classmethod
    def file_names(cls) -> list[str]:
        return [SUMMARY, SCENARIO, TIMINGS, REPORT, *(f"{n}.parquet" for n in cls.table_names)]

    def write(self, folder: Folder) -> None:
        """Write the files in the stage of a folder that is held, and then move them up."""
        stage = folder.stage
        stage.write(SCENARIO, self.scenario)
        for name, table in self.tables.items():
            stage.write(f"{name}.parquet", table.to_parquet(index=False))
        stage.write(TIMINGS, with_checksum(as_json(self.timings)))
        try:
            from dynvcg.results.report.publish import page_of

            stage.write(REPORT, page_of(self).html())
        except Exception as error:
            log.warning("The results are kept, but their report could not be drawn: %s", error)
        finally:  # even after Ctrl-C
            stage.write(SUMMARY, as_json(self.summary))
            folder.move_up()
            self.folder = folder.path


class RunResult(Result):
    kind = "run"
    table_names = ("episodes", "bidders", "policy", "estimates")
    summary_keys: ClassVar[dict[Any, str]] = {
        str: "scenario mechanism missed_bids",
        int: "seed rounds episodes restarts",
        int | float: "welfare revenue seller_utility",
        dict: "strategies utilities payments regret offline coalitions bids",
    }

    @property
    def findings(self) -> list[str]:
        with naming_damage(self):
            return run_findings(*self.in_current_format())

    def in_current_format(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """The summary and the tables, with what an earlier format lacks added."""
        if self.summary["format"] == FORMAT:
            return self.summary, self.tables
        from dynvcg.results.migration import run_of_format_1

        return run_of_format_1(self.summary, self.tables, self.scenario)

    @property
    def episodes(self) -> pd.DataFrame:
        """A row for each episode."""
        return self.tables["episodes"]

    @property
    def bidders(self) -> pd.DataFrame:
        """A row for each episode and bidder."""
        return self.tables["bidders"]

    @property
    def policy(self) -> pd.DataFrame:
        """The last policy beside the optimal one, by state and allocation."""
        return self.tables["policy"]

    @property
    def estimates(self) -> pd.DataFrame:
        """Each bidder's mean bid beside her mean value, by state and allocation."""
        return self.tables["estimates"]


def as_json(content: object) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def read_table(path: Path) -> pd.DataFrame:
    """Python opens the file, because PyArrow takes some paths for URIs."""
    return pd.read_parquet(io.BytesIO(path.read_bytes()))


def load_result(path: Location) -> Result:
    """Open a finished results folder."""
    from dynvcg.results.studies import STUDIES

    folder = locate(path)
    _require_finished(Folder(folder))
    with reading(folder / SUMMARY):
        summary = json.loads((folder / SUMMARY).read_bytes())
        _require_keys(summary, {int: "format"})
        if summary["format"] > FORMAT:
            raise InputError(f"its format, {summary['format']}, needs a newer dynvcg")
        kind = {cls.kind: cls for cls in (RunResult, *STUDIES)}[summary["kind"]]
        _require_keys(summary, kind.summary_keys)
    with reading(folder / TIMINGS):
        timings = json.loads((folder / TIMINGS).read_bytes())
        _require_keys(timings, {int | float: "seconds start_up"})
        timings.pop("checksum", None)
    with reading(folder / SCENARIO):
        scenario = (folder / SCENARIO).read_text("utf-8")
    tables = {}
    for name in kind.table_names:
        with reading(file := folder / f"{name}.parquet"):
            tables[name] = read_table(file)
    return kind(summary, tables, scenario, timings, folder)


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Turn the errors that a damaged file causes into a message that names it."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{what} can't be read: {error} is missing or unknown") from None
    except (OSError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{what} can't be read: {error}") from None


@contextmanager
def naming_damage(*results: Result) -> Iterator[None]:
    """If using these results fails, name the files that have changed since they were written."""
    try:
        yield
    except (DynvcgError, OSError):
        raise
    except Exception:
        stored = [(Folder(each.folder), each.file_names()) for each in results if each.folder]
        changed = [str(path) for folder, names in stored for path in folder.users_files(names)]
        places = ", ".join(str(result.folder or "memory") for result in results)
        with reading(" or ".join(changed) or f"{SUMMARY} or a table in {places}"):
            raise


def _require_keys(content: object, keys: dict[Any, str]) -> None:
    if not isinstance(content, dict):
        raise TypeError("it is not a JSON object")
    for kind, names in keys.items():
        for name in names.split():
            if not isinstance(content[name], kind):
                raise TypeError(f"{name!r} has a value of the wrong type: {content[name]!r:.40}")


def _require_finished(folder: Folder) -> None:
    if folder.finished:
        return
    if not os.path.isdir(folder.path):  # noqa: PTH112  (never raises, unlike Path's)
        raise InputError(f"there is no folder {folder.path.name} in {folder.path.parent}")
    hint = f": finish them with `{folder.resume_command}`" * folder.can_resume
    if (earlier := Folder(folder.path / ".replaced")).finished:  # left there by release 0.1.0
        hint += f". The results from before the last --overwrite are in {earlier.path}"
    raise InputError(f"{folder.path} holds no finished results{hint}")
