"""Tables of numbers as users write them: nested lists, keyed by name, arrays or files."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from dynvcg.errors import InputError, did_you_mean
from dynvcg.input_files import read_bytes
from dynvcg.limits import MAX_VALUE
from dynvcg.model.market import Bools, Floats

ROW_TOLERANCE = 0.0101  # accepts the row [0.33, 0.33, 0.33]


@dataclass(frozen=True)
class Axis:
    """One dimension of a table."""

    kind: str  # as in messages: "state", "action", "next state"...
    names: Sequence[str]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.names)}

    def position(self, name: str, place: str) -> int:
        if name not in self.positions:
            hint = did_you_mean(name, self.names)
            raise InputError(f"{place}: unknown {self.kind} {name!r:.60}: {hint}")
        return self.positions[name]


def kernel_axes(states: Sequence[str], actions: Sequence[str]) -> list[Axis]:
    """The three axes of a kernel. The first two are those of a reward table."""
    return [Axis("state", states), Axis("action", actions), Axis("next state", states)]


def place_of(key: str, axes: Sequence[Axis], index: Sequence[int]) -> str:
    """An entry as messages name it: `market.transitions, state 'slack', action 'keep'`"""
    return ", ".join(
        [key, *(f"{a.kind} {a.names[i]!r}" for a, i in zip(axes, index, strict=False))]
    )


def first(wrong: Bools) -> tuple[int, ...]:
    """The index of the first true entry."""
    return tuple(int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape))


def read_table(written: Any, axes: Sequence[Axis], key: str) -> Floats:
    """A table of finite numbers. Keyed by name, it needs every state; the rest default to 0."""
    return _require_finite(_read(written, axes, key), axes, key)


def read_seller_rewards(written: Any, axes: Sequence[Axis], key: str) -> Floats:
    """[S, A], where -inf marks an impossible allocation. Each state needs a possible one."""
    table = _read(written, axes, key)
    impossible = table == -np.inf
    _require_finite(np.where(impossible, 0, table), axes, key)
    if (stuck := impossible.all(axis=1)).any():
        raise InputError(
            f"{place_of(key, axes, first(stuck))}: every reward is -inf, so no allocation is "
            "possible in this state"
        )
    return table


def _require_finite(table: Floats, axes: Sequence[Axis], key: str) -> Floats:
    if not (fine := np.abs(table) <= MAX_VALUE).all():
        index = first(~fine)
        hint = ". To rule out an allocation, write -inf in seller.rewards, by [state][action]"
        raise InputError(
            f"{place_of(key, axes, index)}: {table[index]} is not a finite number "
            f"within ±{MAX_VALUE:g}{hint if table[index] == -np.inf else ''}"
        )
    return table


def read_by_state(written: Any, states: Axis, key: str) -> Floats:
    """[S], from a number for each state or one for all."""
    same = isinstance(written, Real | str)
    return read_table([written] * len(states.names) if same else written, [states], key)


def read_probabilities(written: Any, axes: Sequence[Axis], key: str) -> Floats:
    return as_probabilities(read_table(written, axes, key), axes, key)


def as_probabilities(table: Floats, axes: Sequence[Axis], key: str) -> Floats:
    """Check that the last axis sums to 1. Rows that miss by rounding are rescaled."""
    if (negative := table < 0).any():
        index = first(negative)
        raise InputError(
            f"{place_of(key, axes, index)}: the probability {table[index]:g} is negative"
        )
    sums = table.sum(axis=-1)
    misses = np.abs(sums - 1)
    if (wrong := misses > ROW_TOLERANCE).any():
        index = first(wrong)
        place = place_of(key, axes, index)
        raise InputError(f"{place}: the probabilities sum to {sums[index]:.6g}, not 1")
    # Rows that sum to 1 within rounding are not rescaled, so a stored table loads bit for bit.
    return table / np.where(misses > 1e-12, sums, 1)[..., None]


def pack(table: Floats) -> dict[str, Any]:
    """A large table in a form that TOML reads quickly."""
    return {"shape": list(table.shape), "base64": base64.b64encode(table.astype("<f8").tobytes())}


def unpacked(written: Any, folder: Path, key: str) -> Any:
    """Read a packed table or a `.npy` file as an array. Return anything else unchanged."""
    try:
        if isinstance(written, Mapping) and set(written) == {"shape", "base64"}:
            data = base64.b64decode(written["base64"], validate=True)
            return np.frombuffer(data, "<f8").reshape(written["shape"])
        if isinstance(written, str) and written.lower().endswith(".npy"):
            content = io.BytesIO(read_bytes(folder / Path(written).expanduser()))
            return np.lib.format.read_array(content, allow_pickle=False)
    except (ValueError, TypeError, MemoryError) as error:
        raise InputError(f"{key}: the array can't be read: {error}") from None
    return written


def apparent_shape(written: Any) -> list[int]:
    """A table's shape, judged by the first entry at each level."""
    if hasattr(written, "shape"):
        return list(written.shape)
    if isinstance(written, list | Mapping) and written:
        inner = next(iter(written.values() if isinstance(written, Mapping) else written))
        return [len(written), *apparent_shape(inner)]
    return []


def _read(written: Any, axes: Sequence[Axis], place: str) -> Floats:
    shape = tuple(len(axis.names) for axis in axes)
    if hasattr(written, "toarray"):  # scipy.sparse
        written = written.toarray()
    if isinstance(written, np.ndarray | np.generic):
        if written.shape == shape and written.dtype.kind in "fiu":
            return np.array(written, np.float64, order="C")
        written = written.tolist()
    if not axes:
        if isinstance(written, bool) or not isinstance(written, Real):
            raise InputError(f"{place}: expected a number, not {written!r:.40}")
        return np.array(
            np.inf if isinstance(written, int) and abs(written) > 1e300 else float(written)
        )
    axis, table = axes[0], np.zeros(shape)
    if isinstance(written, Mapping):
        rows = {axis.position(str(name), place): row for name, row in written.items()}
        if axis.kind == "state" and len(rows) < shape[0]:
            absent = next(name for i, name in enumerate(axis.names) if i not in rows)
            raise InputError(f"{place}: state {absent!r} is missing")
    elif not isinstance(written, list):
        raise InputError(f"{place}: expected one entry for each {axis.kind}, not {written!r:.40}")
    elif len(written) != shape[0]:
        names = ", ".join(chain(axis.names[:6], ["..."] * (shape[0] > 6)))
        raise InputError(
            f"{place}: expected {shape[0]} entries, one for each {axis.kind} ({names}), "
            f"but found {len(written)}"
        )
    elif len(axes) == 1 and set(map(type, written)) == {float}:
        return np.array(written)
    else:
        rows = dict(enumerate(written))
    for i, row in rows.items():
        table[i] = _read(row, axes[1:], place_of(place, axes, [i]))
    return table
