"""Tables in long form: a sheet with one row for each entry, where entries left out are 0."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.market import Floats
from dynvcg.scenario.schema import is_name
from dynvcg.scenario.sheets import Row, Sheet, read_sheet
from dynvcg.scenario.tables import Axis


class LongTable:
    """Columns state, action, next_state, probability; or [bidder,] state, action, value."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sheet = read_sheet(path, ["state", "action"])
        self._by_owner: dict[str, list[Row]] = {}
        if not self._sheet.rows:
            raise InputError(f"{path} has no rows below its header")

    def names(self, column: str) -> list[str]:
        """A column's names, in the order in which they first appear."""
        cells = self._sheet.cells(column)
        names = list(dict.fromkeys(cells))
        for name in names:
            if not is_name(name):
                raise self._sheet.error(cells.index(name), column, "is not a usable name")
        return names

    def transitions(self, axes: Sequence[Axis]) -> Floats:
        """[S, A, S]"""
        return _table(self._sheet, axes, "probability")

    def rewards(self, states: Axis, actions: Axis, owners: Axis, owner: str) -> Floats:
        """[S, A], from the owner's rows if the sheet has a bidder column."""
        sheet = self._sheet
        if sheet.has("bidder"):
            if not self._by_owner:  # a misspelt name must not drop its row
                for row, i in zip(sheet.rows, _positions(sheet, owners), strict=True):
                    self._by_owner.setdefault(owners.names[i], []).append(row)
            if owner not in self._by_owner:
                raise InputError(f"{self.path} has no rows for the bidder {owner!r}")
            sheet = replace(sheet, rows=self._by_owner[owner])
        return _table(sheet, [states, actions], "reward" if sheet.has("reward") else "value")


def _positions(sheet: Sheet, axis: Axis) -> list[int]:
    cells = sheet.cells(axis.kind)
    positions = [axis.positions.get(cell, -1) for cell in cells]
    if -1 in positions:
        row = positions.index(-1)
        hint = did_you_mean(cells[row], axis.names)
        raise sheet.error(row, axis.kind, f"is not one of the scenario's names: {hint}")
    return positions


def _table(sheet: Sheet, axes: Sequence[Axis], column: str) -> Floats:
    values = sheet.numbers(column, fix="write it with fewer or more digits after the mark")
    if (blank := np.isnan(values)).any():
        raise sheet.error(int(blank.argmax()), column, "is not a number")
    indices = [_positions(sheet, axis) for axis in axes]
    table = np.zeros([len(axis.names) for axis in axes])
    flat = np.ravel_multi_index(indices, table.shape)
    _, firsts, same = np.unique(flat, return_index=True, return_inverse=True)
    if (clash := values != values[firsts[same]]).any():
        row = int(clash.argmax())
        earlier = sheet.rows[firsts[same[row]]][0]
        raise sheet.error(row, column, f"contradicts line {earlier}, which gives the same entry")
    table.flat[flat] = values
    return table
