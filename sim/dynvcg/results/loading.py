"""Open a results folder. No stored code is run."""

import io
import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from dynvcg.errors import InputError
from dynvcg.results.folder import SCENARIO, SUMMARY, TIMINGS, Folder
from dynvcg.results.locations import Location, locate
from dynvcg.results.result import FORMAT, BaseResult, RunResult, reading
from dynvcg.results.studies import STUDIES


def read_table(path: Path) -> pd.DataFrame:
    """Python opens the file, because PyArrow takes some paths for URIs."""
    return pd.read_parquet(io.BytesIO(path.read_bytes()))


def load_result(path: Location) -> BaseResult:
    """Open a finished results folder."""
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
        if summary["format"] == 1 and name in kind.tables_since_format_2:
            continue
        with reading(file := folder / f"{name}.parquet"):
            tables[name] = read_table(file)
    return kind(summary, tables, scenario, timings, folder)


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
