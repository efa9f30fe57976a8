"""Tables in long form: a sheet with one row for each entry. Entries that are left out are 0."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np

from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.market import Floats
from dynvcg.scenario.schema import is_name
from dynvcg.scenario.tables.reading import Axis

if TYPE_CHECKING:
    from dynvcg.sheets.sheet import Cells, Sheet


class LongTable:
    """Columns state, action, next_state, probability; or [bidder,] state, action, value."""

    def __init__(self, path: Path) -> None:
        from dynvcg.sheets.reading import read_sheet  # it imports pandas, which is slow

        self.path = path
        self._sheet = read_sheet(path, ["state", "action"])
        self._owners = set(_names(self._sheet, "bidder")) if self._sheet.has("bidder") else set()
        self._by_owner: Floats | None = None

    def names(self, column: str) -> list[str]:
        """A column's names, in the order in which they first appear."""
        cells = _names(self._sheet, column)
        names = list(filter(is_name, cells.unique()))
        self._sheet.refuse(~cells.isin(names), column, "is not a usable name")
        return names

    def transitions(self, axes: Sequence[Axis]) -> Floats:
        """[S, A, S]"""
        return _table(self._sheet, axes, "probability")

    def rewards(self, states: Axis, actions: Axis, owners: Axis, owner: str) -> Floats:
        """[S, A], from the owner's rows if the sheet has a bidder column."""
        column = "reward" if self._sheet.has("reward") else "value"
        if not self._owners:
            return _table(self._sheet, [states, actions], column)
        if self._by_owner is None:
            self._by_owner = _table(self._sheet, [owners, states, actions], column)
        if normalize("NFC", owner) not in self._owners:
            raise InputError(f"{self.path} has no rows for the bidder {owner!r}")
        return np.asarray(self._by_owner[owners.positions[owner]])


def _names(sheet: "Sheet", column: str) -> "Cells":
    """Unicode has two spellings of a letter with an accent, which must count as one name."""
    return sheet.cells(column).str.normalize("NFC")


def _table(sheet: "Sheet", axes: Sequence[Axis], column: str) -> Floats:
    values = sheet.numbers(column, None, "write it with fewer or more digits after the mark")
    sheet.refuse(values.isna(), column, "is not a number")
    positions = []
    for axis in axes:
        cells = _names(sheet, axis.kind)
        found = cells.map({normalize("NFC", name): i for i, name in enumerate(axis.names)})
        if (unknown := found.isna()).any():
            hint = did_you_mean(cells[unknown].iloc[0], axis.names)
            sheet.refuse(unknown, axis.kind, f"is not one of the scenario's names: {hint}")
        positions.append(found.to_numpy(int))
    table = np.zeros([len(axis.names) for axis in axes])
    entries = np.ravel_multi_index(positions, table.shape)
    if (differs := values != values.groupby(entries).transform("first")).any():
        earlier = values.index[entries == entries[differs][0]][0]
        cause = f"contradicts {sheet.row_word} {earlier}, which gives the same entry"
        sheet.refuse(differs, column, cause)
    table.flat[entries] = values.to_numpy()
    return table
