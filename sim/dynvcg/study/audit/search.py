"""The deviations that an audit tries: families of strategies, each on a grid of its settings."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dynvcg.plugins.base import Choice

_GRIDS: dict[str, dict[str, list[float]]] = {
    "shade": {"factor": [0.3, 0.6, 0.8, 0.95]},
    "overbid": {"factor": [1.1, 1.4, 2.0]},
    "sandbagger": {"fraction": [0.003, 0.01, 0.04, 0.12, 0.3]},
    "late-switching": {"fraction": [0.5, 0.8]},
    "constant": {"amount": [0.25, 0.5, 0.75]},  # times the largest mean value
    "withholder": {},
    "adaptive": {},
}
DEFAULT_FAMILIES = tuple(Choice(name) for name in _GRIDS)


@dataclass(frozen=True)
class Family:
    choice: Choice
    grid: Mapping[str, list[float]]  # each in rising order

    @classmethod
    def of(cls, choice: Choice, largest_value: float, lists: Collection[str] = ()) -> "Family":
        """A setting that is a list of numbers is a grid, unless its key is in `lists`.

        A built-in strategy with no settings gets its default grid.
        """
        if not choice.settings and isinstance(choice.target, str):
            unit = largest_value if choice.target == "constant" else 1
            default = _GRIDS.get(choice.target, {})
            grid = {key: [float(f"{unit * v:.6g}") for v in default[key]] for key in default}
            return cls(choice, grid)
        varied = {k: v for k, v in choice.settings.items() if _is_numbers(v) and k not in lists}
        return cls(choice, {key: sorted(set(values)) for key, values in varied.items()})

    @property
    def size(self) -> int:
        return math.prod(map(len, self.grid.values()))

    def members(self) -> Iterator[Choice]:
        for values in itertools.product(*self.grid.values()):
            yield _with(self.choice, dict(zip(self.grid, values, strict=True)))

    def around(self, member: Choice) -> Iterator[Choice]:
        """Halfway from a member to each of its neighbours on the grid."""
        for key, values in self.grid.items():
            at = values.index(here := member.settings[key])
            whole = all(isinstance(value, int) for value in values)
            for there in values[max(at - 1, 0) : at] + values[at + 1 : at + 2]:
                half = (here + there) // 2 if whole else float(f"{(here + there) / 2:.6g}")
                yield _with(member, {key: half})


def _with(choice: Choice, settings: Mapping[str, Any]) -> Choice:
    return Choice(choice.target, {**choice.settings, **settings})


def _is_numbers(value: object) -> bool:
    return isinstance(value, list) and bool(value) and set(map(type, value)) <= {int, float}
