"""Finished results, in memory and on disk."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from dynvcg.errors import DynvcgError, InputError
from dynvcg.results.findings.dynamic import DynamicFindings
from dynvcg.results.findings.events import described_events
from dynvcg.results.findings.sealed import SealedFindings
from dynvcg.results.folder import SCENARIO, SUMMARY, TIMINGS, Folder, with_checksum
from dynvcg.results.locations import Location, hold_new, locate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dynvcg.reports.page import Page

log = logging.getLogger("dynvcg")
FORMAT = 2
REPORT = "report.html"


@dataclass(eq=False, repr=False)
class BaseResult:
    """What a run or a study found. `RunResult` and each `StudyResult` extend it."""

    kind: ClassVar[str]
    table_names: ClassVar[tuple[str, ...]]
    tables_since_format_2: ClassVar[tuple[str, ...]] = ()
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
        """The main results, in sentences."""
        raise NotImplementedError

    def _events(self) -> list[tuple[int, str, str]]:
        return []

    def in_current_format(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """The summary and the tables, with what an earlier format lacks added."""
        return self.summary, self.tables

    def plot(self, figure: str = "overview") -> "Figure":
        """One of the report's figures by name, or else the first two side by side."""
        return page_of(self).figure(figure)

    def _repr_html_(self) -> str:
        return page_of(self).html(whole=False)

    def save(self, path: Location, overwrite: bool = False) -> None:
        """Write a results folder."""
        with hold_new(locate(path), overwrite, self.file_names()) as folder:
            self.write(folder)

    @classmethod
    def file_names(cls) -> list[str]:
        return [SUMMARY, SCENARIO, TIMINGS, REPORT, *(f"{n}.parquet" for n in cls.table_names)]

    def write(self, folder: Folder) -> None:
        """Write the files to a locked folder. They replace older ones only when all are written."""
        staging = folder.staging
        staging.write(SCENARIO, self.scenario)
        for name, table in self.tables.items():
            staging.write(f"{name}.parquet", table.to_parquet(index=False))
        staging.write(TIMINGS, with_checksum(as_json(self.timings)))
        try:
            staging.write(REPORT, page_of(self).html())
        except Exception as error:
            log.warning("The results are kept, but their report could not be drawn: %s", error)
        finally:  # even after Ctrl-C
            staging.write(SUMMARY, as_json(self.summary))
            folder.move_up()
            self.folder = folder.path


class RunResult(BaseResult):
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
            family = SealedFindings if "sealed" in self.summary else DynamicFindings
            return family(*self.in_current_format()).sentences()

    def _events(self) -> list[tuple[int, str, str]]:
        return described_events(self.summary, self.episodes)

    def in_current_format(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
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
        """The last policy beside the optimal one, by state and allocation.

        In an unlisted market it gives units, by state, bidder and item.
        """
        return self.tables["policy"]

    @property
    def estimates(self) -> pd.DataFrame:
        """Each bidder's mean bid beside her mean value, by state and allocation."""
        return self.tables["estimates"]


def page_of(*results: BaseResult) -> "Page":
    """The report of one result, or the comparison of several runs."""
    from dynvcg.reports import audit, comparison, mechanisms, page, run, studies  # slow to import

    pages = {
        "run": run.run_page,
        "tournament": studies.tournament_page,
        "audit": audit.audit_page,
        "sweep": studies.sweep_page,
        "compare": mechanisms.compare_page,
    }
    with naming_damage(*results):
        data = [
            page.Contents(
                *r.in_current_format(), r.findings, r.folder, [*map(page.Event._make, r._events())]
            )
            for r in results
        ]
        return comparison.comparison_page(data) if data[1:] else pages[data[0].kind](data[0])


def as_json(content: object) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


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
def naming_damage(*results: BaseResult) -> Iterator[None]:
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
