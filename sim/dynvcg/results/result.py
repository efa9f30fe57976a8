"""Finished results, in memory and on disk. Opening them runs no stored code."""

import json
import logging
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from dynvcg.errors import InputError
from dynvcg.results.findings import run_findings
from dynvcg.results.folder import SCENARIO, SUMMARY, Folder, hold_new

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger("dynvcg")
FORMAT = 2
REPORT = "report.html"
TIMINGS = "timings.json"


@dataclass(eq=False, repr=False)
class Result:
    """What a run or a study found."""

    kind: ClassVar[str]
    table_names: ClassVar[tuple[str, ...]]

    summary: dict[str, Any]  # equal for equal runs
    tables: dict[str, pd.DataFrame]
    scenario: str  # resolved, as TOML
    timings: dict[str, Any]  # and how it was carried out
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

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a results folder."""
        with hold_new(Path(path), overwrite) as folder:
            self.write(folder)

    def write(self, folder: Folder) -> None:
        """Finish a folder that is already held."""
        folder.write(SCENARIO, self.scenario)
        for name, table in self.tables.items():
            with folder.writing(f"{name}.parquet") as path:
                table.to_parquet(path, index=False)
        folder.write(TIMINGS, as_json(self.timings))
        try:
            from dynvcg.results.report.publish import page_of

            folder.write(REPORT, page_of(self).html())
        except Exception as error:
            log.warning("The results are kept, but their report could not be drawn: %s", error)
        finally:  # even after Ctrl-C
            folder.finish(as_json(self.summary))
            self.folder = folder.path


class RunResult(Result):
    kind = "run"
    table_names = ("episodes", "bidders", "policy", "estimates")

    @property
    def findings(self) -> list[str]:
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


def load_result(path: str | PathLike[str]) -> Result:
    """Open a finished results folder."""
    from dynvcg.results.studies import STUDIES

    folder = Path(path)
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    if not (folder / SUMMARY).is_file():
        hint = f": finish them with `dynvcg resume {folder}`" * (folder / SCENARIO).is_file()
        raise InputError(f"{folder} holds no finished results{hint}")
    file = folder / SUMMARY
    try:
        summary = json.loads(file.read_bytes())
        if summary["format"] > FORMAT:
            raise InputError(f"its format, {summary['format']}, needs a newer dynvcg")
        kind = {cls.kind: cls for cls in (RunResult, *STUDIES)}[summary["kind"]]
        timings = json.loads((file := folder / TIMINGS).read_bytes())
        scenario = (file := folder / SCENARIO).read_text("utf-8")
        tables = {}
        for name in kind.table_names:
            tables[name] = pd.read_parquet(file := folder / f"{name}.parquet")
    except KeyError as error:
        raise InputError(f"{file} is not a dynvcg summary: {error} is missing or unknown") from None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{file} can't be read: {error}") from None
    return kind(summary, tables, scenario, timings, folder)
