"""A CSV or xlsx file as people export it: find its header, and read its columns as numbers."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.market import Floats
from dynvcg.scenario.limits import MAX_FILE_BYTES, MAX_SHEET_ROWS, read_bytes, read_text

Row = tuple[int, list[str]]  # a line number and its cells
_HEADER_LINES = 200  # how far down the header may stand
_BLANKS = {
    "",
    "-",
    "--",
    "–",
    "—",
    ".",
    "..",
    ":",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "nan",
    "null",
    "none",
}
_DRESS = re.compile(r"[\s'’€$£¥]|\b(?:EUR|USD|GBP|CHF)\b")
_NUMBER = (
    r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}})(?:{1}\d*)?|{1}\d+)(?:[eE][+-]?\d+)?"
)
_STYLES = {".": re.compile(_NUMBER.format(",", r"\.")), ",": re.compile(_NUMBER.format(r"\.", ","))}


def folded(name: str) -> str:
    """A header without its case, spacing and invisible marks."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Sheet:
    """The rows below a header."""

    path: Path
    header: list[str]
    rows: list[Row]
    semicolons: bool  # only in such a file may 1.234 mean 1234

    def has(self, column: str) -> bool:
        return folded(column) in map(folded, self.header)

    def index(self, column: str) -> int:
        found = [i for i, name in enumerate(self.header) if folded(name) == folded(column)]
        if len(found) > 1:
            raise InputError(f"{self.path}: {len(found)} columns are called {column!r}")
        if not found:
            hint = did_you_mean(column, filter(None, self.header))
            raise InputError(f"{self.path} has no column {column!r}: {hint}")
        return found[0]

    def cells(self, column: str) -> list[str]:
        i = self.index(column)
        return [cells[i] for _, cells in self.rows]

    def keeping(self, wanted: Iterable[object]) -> "Sheet":
        return replace(
            self, rows=[row for row, keep in zip(self.rows, wanted, strict=True) if keep]
        )

    def error(self, row: int, column: str, cause: str) -> InputError:
        """A refusal that names one cell."""
        line, cells = self.rows[row]
        cell = cells[self.index(column)]
        return InputError(f"{self.path}, line {line}, column {column!r}: {cell!r:.60} {cause}")

    def numbers(self, column: str, decimal: str | None = None, fix: str = "") -> Floats:
        """NaN for a blank cell. One decimal mark must suit the whole column."""
        cells = self.cells(column)
        bare = {cell: _bare(cell) for cell in dict.fromkeys(cells) if not is_blank(cell)}
        readings, misfits = {}, {}
        for mark in decimal or _STYLES:
            values = {cell: _number(text, mark) for cell, text in bare.items()}
            if misfit := next((cell for cell, value in values.items() if value is None), None):
                misfits[mark] = cells.index(misfit)
            else:
                readings[mark] = values
        if not readings:
            mark = max(misfits, key=misfits.__getitem__)
            mixed = _number(bare[cells[misfits[mark]]], "," if mark == "." else ".") is not None
            cause = "is not a number" + f" with {mark!r} as the column's decimal mark" * mixed
            raise self.error(misfits[mark], column, cause)
        values, *others = readings.values()
        for row, cell in enumerate(cells if others and others[0] != values else ()):
            if values.get(cell) != others[0].get(cell) and (self.semicolons or "," in cell):
                raise self.error(row, column, f"could have decimals or thousands: {fix}")
        return np.array([values.get(cell, np.nan) for cell in cells])


def is_blank(cell: str) -> bool:
    """Whether a cell says that there is no value."""
    return cell.casefold() in _BLANKS


def read_sheet(path: Path, wanted: Sequence[str], tab: str | None = None) -> Sheet:
    """Read from the first line that names every `wanted` column, whatever separates them."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: save it as .xlsx or as CSV")
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    names, seen = set(map(folded, wanted)), []
    for rows, semicolons in _tabs(path, tab) if is_workbook else _splits(path):
        for _, cells in islice(rows, _HEADER_LINES):
            if names <= set(map(folded, cells)):
                return Sheet(path, cells, _body(path, cells, rows), semicolons)
            seen.append(cells)
    header = max(seen, key=lambda cells: sum(c[:1].isalpha() for c in cells), default=[])
    if not header:
        raise InputError(f"{path} is empty")
    absent = next(name for name in wanted if folded(name) not in map(folded, header))
    near = [name for name in header if folded(absent) in folded(name)]
    hint = did_you_mean(absent, near or filter(None, header))
    raise InputError(f"{path} has no column {absent!r}: {hint}")


def _body(path: Path, header: list[str], rows: Iterator[Row]) -> list[Row]:
    body: list[Row] = []
    for line, cells in rows:
        if len(body) == MAX_SHEET_ROWS:
            raise InputError(f"{path} has more than the limit of {MAX_SHEET_ROWS:,} rows")
        if not any(cells) or cells == header or cells[0].startswith("# "):
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: it has {len(cells)} cells, but the header has "
                f"{len(header)}. Put quotes around a cell that holds the separator"
            )
        body.append((line, cells + [""] * (len(header) - len(cells))))
    return body


def _splits(path: Path) -> Iterator[tuple[Iterator[Row], bool]]:
    """The text split by each separator in turn, first by the one found on most lines."""
    text = read_text(path)

    def rows(separator: str) -> Iterator[Row]:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        line = 1
        try:
            for cells in reader:
                if reader.line_num > line + 5:
                    raise csv.Error("a quote is opened and not closed")
                yield line, [cell.strip() for cell in cells]
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path}, line {line}: this is not CSV: {error}") from None

    lines = text[:100_000].splitlines()
    for separator in sorted(",;\t|", key=lambda s: -sum(s in line for line in lines)):
        yield rows(separator), separator == ";"


def _tabs(path: Path, tab: str | None) -> Iterator[tuple[Iterator[Row], bool]]:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        size = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
        if size > MAX_FILE_BYTES:
            raise ValueError(f"unpacked, it is larger than {MAX_FILE_BYTES >> 20} MiB")
        with warnings.catch_warnings(action="ignore"):  # about styles, which we don't read
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            if tab is not None and tab not in book.sheetnames:
                raise ValueError(f"it has no sheet {tab!r}: {did_you_mean(tab, book.sheetnames)}")
            for sheet in book.worksheets if tab is None else [book[tab]]:
                sheet.reset_dimensions()  # exporters often state them wrongly
                values = islice(sheet.values, MAX_SHEET_ROWS + _HEADER_LINES + 1)
                rows = [["" if c is None else str(c).strip() for c in row] for row in values]
                yield enumerate(rows, 1), False
    except Exception as error:  # openpyxl raises whatever a damaged file leads it to
        raise InputError(f"{path} can't be read as a workbook: {error}") from None


def _bare(cell: str) -> str:
    """Without currency signs and spaces, and with a minus sign in front."""
    text = _DRESS.sub("", cell).replace("−", "-").replace("–", "-")
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1]
    return "-" + text[:-1] if text.endswith("-") else text


def _number(text: str, mark: str) -> float | None:
    digits = text.rstrip("%")
    if not _STYLES[mark].fullmatch(digits):
        return None
    value = float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
    return value if digits == text else value / 100
