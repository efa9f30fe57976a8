"""The results of studies. The manual lists their keys and columns."""

from typing import Any, ClassVar

import pandas as pd

from dynvcg.results.folder import Folder
from dynvcg.results.result import BaseResult

_FORMULA = r"^(\s*[=+\-@])"


class StudyResult(BaseResult):
    """Its tables are attributes too, and are written as CSV beside the Parquet files."""

    summary_keys: ClassVar[dict[Any, str]] = {
        str: "scenario mechanism markets",
        int: "seed rounds replicates matches missing",
        list: "findings",
    }

    @property
    def findings(self) -> list[str]:
        return list(self.summary["findings"])

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in self.table_names:
            raise AttributeError(f"{type(self).__name__} has no attribute or table {name!r}")
        return self.tables.get(name, pd.DataFrame())  # an earlier format may lack it

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.table_names]

    @classmethod
    def file_names(cls) -> list[str]:
        return [*super().file_names(), *(f"{name}.csv" for name in cls.table_names)]

    def write(self, folder: Folder) -> None:
        for name, table in self.tables.items():
            text = _without_formulas(table).to_csv(index=False, lineterminator="\n")
            folder.staging.write(f"{name}.csv", text)
        super().write(folder)


class TournamentResult(StudyResult):
    """How much each strategy gains over truthful bidding. `standings` has the ranking."""

    kind = "tournament"
    table_names = (
        "standings",
        "comparisons",
        "seats",
        "payoffs",
        "profiles",
        "dynamics",
        "matches",
        "failures",
    )


class AuditResult(StudyResult):
    """Whether a mechanism keeps its promises. `summary["promises"]` has the verdicts."""

    kind = "audit"
    table_names = (
        "deviations",
        "search",
        "rationality",
        "coalitions",
        "reports",
        "efficiency",
        "matches",
        "failures",
    )
    tables_since_format_2 = ("coalitions", "reports")


class SweepResult(StudyResult):
    """The figures of each combination of settings: `runs` by replicate, and their `means`."""

    kind = "sweep"
    table_names = ("runs", "means", "bidders", "failures")


class CompareResult(StudyResult):
    """Several mechanisms in one market: their totals in `mechanisms`, and bidders' `utilities`."""

    kind = "compare"
    table_names = ("mechanisms", "utilities", "periods", "runs", "left_out", "failures")


STUDIES = (TournamentResult, AuditResult, SweepResult, CompareResult)


def _without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """A leading apostrophe keeps a spreadsheet from evaluating text."""
    texts = table.select_dtypes(exclude=["number", "bool"]).astype("string")
    return table.assign(
        **{name: texts[name].replace(_FORMULA, r"'\1", regex=True) for name in texts.columns}
    )
