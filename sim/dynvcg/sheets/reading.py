"""Read a file or a DataFrame as a sheet. In a CSV or xlsx file, find the header first."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from dynvcg.errors import InputError, did_you_mean
from dynvcg.input_files import read_bytes, read_text
from dynvcg.limits import MAX_FILE_BYTES, MAX_SHEET_ROWS
from dynvcg.sheets.sheet import Sheet, name_key

HOUR_SUFFIX = re.compile(r"(?<=\D)\d\d?[ab]?(?:q[1-4])?$")  # as in "hour3aq1"
_HEADER_LINES = 200  # how far down the header may be
_Rows = Iterator[tuple[int, list[str]]]  # each row's line number and cells


def read_sheet(source: Path | pd.DataFrame, wanted: Sequence[str], tab: str | None = None) -> Sheet:
    """The rows below the first line that names every `wanted` column."""
    if isinstance(source, pd.DataFrame):
        sheet = _from_frame("the DataFrame", source)
    elif source.suffix.lower() in (".parquet", ".pq"):
        sheet = _from_frame(str(source), _parquet(source))
    else:
        sheet = _below_header(source, wanted, tab)
    if sheet.rows.empty:
        raise InputError(f"{sheet.source} has no rows below its header")
    if len(sheet.rows) > MAX_SHEET_ROWS:
        raise InputError(f"{sheet.source} has more than the limit of {MAX_SHEET_ROWS:,} rows")
    return sheet


def _from_frame(source: str, frame: pd.DataFrame) -> Sheet:
    only_positions = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    frame = frame.reset_index(drop=only_positions, allow_duplicates=True).head(MAX_SHEET_ROWS + 1)
    objects = frame.apply(lambda column: column.map(str) if column.dtype == object else column)
    rows = objects.astype(str).where(frame.notna(), "")
    return Sheet(source, rows.set_axis(list(map(str, frame.columns)), axis=1), row_word="row")


def _parquet(path: Path) -> pd.DataFrame:
    content = io.BytesIO(read_bytes(path))
    try:
        if pyarrow.parquet.read_metadata(content).num_rows > MAX_SHEET_ROWS:
            raise ValueError(f"it has more than the limit of {MAX_SHEET_ROWS:,} rows")
        return pd.read_parquet(content)
    except (ValueError, OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path} can't be read as Parquet: {error}") from None


def _below_header(path: Path, wanted: Sequence[str], tab: str | None) -> Sheet:
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: save it as .xlsx or as CSV")
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    seen = []
    for rows, semicolons in _workbook_tabs(path, tab) if is_workbook else _csv_readings(path):
        for _, cells in islice(rows, _HEADER_LINES):
            names = set(map(name_key, cells))
            if set(map(name_key, wanted)) <= names | {HOUR_SUFFIX.sub("", name) for name in names}:
                return Sheet(str(path), _body(path, cells, rows), semicolons)
            seen.append(cells)
    header = max(seen, key=lambda cells: sum(c[:1].isalpha() for c in cells), default=[])
    if not header:
        raise InputError(f"{path} is empty")
    absent = next(name for name in wanted if name_key(name) not in map(name_key, header))
    near = [name for name in header if name_key(absent) in name_key(name)]
    hint = did_you_mean(absent, near or filter(None, header))
    raise InputError(f"{path} has no column {absent!r}: {hint}")


def _body(path: Path, header: list[str], rows: _Rows) -> pd.DataFrame:
    """The rows as a table, less empty rows, repeated headers, comments and unused columns."""
    body, width = {}, len(header)
    for line, cells in rows:
        if not any(cells) or cells == header or cells[0].startswith("# "):
            continue
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: it has {len(cells)} cells, but the header has {width}. "
                "Put quotes around a cell that holds the separator"
            )
        body[line] = (*cells[:width], *[""] * (width - len(cells)))
        if len(body) > MAX_SHEET_ROWS:
            break
    table = pd.DataFrame(list(body.values()), list(body), header, dtype=str)
    return table.loc[:, (table.columns != "") | (table != "").any()]


def _csv_readings(path: Path) -> Iterator[tuple[_Rows, bool]]:
    """The text split by each separator in turn. The one that most lines contain comes first."""
    text = read_text(path)

    def rows(separator: str) -> _Rows:
        reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                if reader.line_num > line + 5:
                    raise csv.Error("a quote is opened and not closed")
                yield line, list(map(str.strip, cells))
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path}, line {line}: this is not CSV: {error}") from None

    lines = text[:100_000].splitlines()
    for separator in sorted(",;\t|", key=lambda s: -sum(s in line for line in lines)):
        yield rows(separator), separator == ";"


def _workbook_tabs(path: Path, tab: str | None) -> Iterator[tuple[_Rows, bool]]:
    content = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MAX_FILE_BYTES:
            raise ValueError(f"unpacked, it is larger than {MAX_FILE_BYTES >> 20} MiB")
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(content) as book:
            names = list(map(str, book.sheet_names))
            if tab is not None and tab not in names:
                raise ValueError(f"it has no sheet {tab!r}: {did_you_mean(tab, names)}")
            for name in names if tab is None else [tab]:
                cells = pd.read_excel(book, name, header=None, dtype=str, na_filter=False)
                yield enumerate(cells.fillna("").map(str.strip).to_numpy().tolist(), 1), False
    except Exception as error:  # a damaged file can cause any kind of error in openpyxl
        raise InputError(f"{path} can't be read as a workbook: {error}") from None
