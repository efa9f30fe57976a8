"""A table of text cells, whose columns are found by name and can be read as numbers."""

import re
import unicodedata
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from dynvcg.errors import InputError, did_you_mean

Cells: TypeAlias = "pd.Series[str]"
Flags: TypeAlias = "pd.Series[bool]"
Numbers: TypeAlias = "pd.Series[float]"

NO_VALUE = r"(?i)(?:|--?|[–—:]|\.\.?|#?n/a|n\.a\.|n/e|na|nan|null|none)"
_SPACES_AND_CURRENCIES = "[\\s\xa0\u2009\u200b\u202f'’€$£¥]|\\b(?:EUR|USD|GBP|CHF)\\b"
_NUMBER = (  # written for a decimal point, with or without commas between the thousands
    r"[+-]?(?:(?:(?:\d+|[1-9]\d?\d?(?:,\d\d\d?)*,\d\d\d)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf)"
)


def name_key(name: str) -> str:
    """A column's name in lower case, without spaces, hyphens and invisible characters."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True, eq=False)
class Sheet:
    """The rows below a header. The index of `rows` holds their line numbers."""

    source: str  # the file's path, for messages
    rows: pd.DataFrame
    semicolons: bool = False  # only in a file separated by semicolons can 1.234 mean 1234
    row_word: str = "line"

    @property
    def header(self) -> list[str]:
        return list(self.rows.columns)

    def has(self, column: str) -> bool:
        return name_key(column) in map(name_key, self.header)

    def cells(self, column: str) -> Cells:
        found = [name for name in self.header if name_key(name) == name_key(column)]
        if len(found) > 1:
            raise InputError(f"{self.source}: {len(found)} columns are called {column!r}")
        if not found:
            hint = did_you_mean(column, filter(None, self.header))
            raise InputError(f"{self.source} has no column {column!r}: {hint}")
        return self.rows[found[0]]

    def with_rows(self, rows: pd.DataFrame) -> "Sheet":
        return replace(self, rows=rows)

    def refuse(self, bad: Flags, column: str, cause: str) -> None:
        """Raise an InputError that names the first bad cell of the column, if there is one."""
        for line, cell in self.cells(column)[bad.to_numpy()].head(1).items():
            place = f"{self.source}, {self.row_word} {line}, column {column!r}"
            raise InputError(f"{place}: {cell!r:.60} {cause}")

    def numbers(self, column: str, decimal: str | None, advice: str) -> Numbers:
        """NaN for a cell with no value. `advice` says what to do if the decimal mark is unclear."""
        cells = self.cells(column)
        filled = ~cells.str.fullmatch(NO_VALUE)
        text = cells.str.replace(_SPACES_AND_CURRENCIES, "", regex=True).str.lower()
        text = text.str.replace("[−–]", "-", regex=True)
        text = text.str.replace("infinity|∞", "inf", regex=True)
        text = text.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)  # (3) and 3- are -3
        point, comma = _numbers(text, "."), _numbers(text, ",")
        mark = decimal or ("," if comma.count() > point.count() else ".")
        values, other = (point, comma) if mark == "." else (comma, point)
        unread = filled & values.isna()
        self.refuse(unread & other.isna(), column, "is not a number")
        self.refuse(unread, column, f"is not a number with {mark!r} as the decimal mark")
        if decimal is None and other.count() == values.count():
            unclear = filled & (values != other) & (cells.str.contains(",") | self.semicolons)
            self.refuse(unclear, column, f"could have decimals or thousands: {advice}")
        return values


def _numbers(text: Cells, decimal: str) -> Numbers:
    """NaN where a cell is not a number with this decimal mark."""
    digits = text.str.removesuffix("%")
    if decimal == ",":
        digits = digits.str.translate(str.maketrans(".,", ",."))
    values = digits.str.replace(",", "").where(digits.str.fullmatch(_NUMBER)).astype(float)
    return values / np.where(text.str.endswith("%"), 100, 1)
