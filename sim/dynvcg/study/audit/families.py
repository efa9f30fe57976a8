"""The named deviations: families of strategies, each on a grid of its settings."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynvcg.engine.refusals import strategy_refusal
from dynvcg.engine.setup import Setup
from dynvcg.plugins.base import Choice
from dynvcg.plugins.catalogue import built_ins
from dynvcg.strategies.base import Strategy
from dynvcg.study.audit.cases import Member, Trial
from dynvcg.study.audit.search import Stage, Tried

_GRIDS: dict[str, dict[str, list[float]]] = {
    "shade": {"factor": [0.3, 0.6, 0.8, 0.95]},
    "overbid": {"factor": [1.1, 1.4, 2.0]},
    "sandbagger": {"fraction": [0.003, 0.01, 0.04, 0.12, 0.3]},
    "late-switching": {"fraction": [0.5, 0.8]},
    "constant": {"amount": [0.25, 0.5, 0.75]},  # times the largest mean value
    "withholder": {},
    "adaptive": {},
}


def default_families(setup: Setup) -> list[Choice]:
    known, names = built_ins(Strategy), [*_GRIDS, *["pacer"] * setup.has_budgets]
    return [
        Choice(name) for name in names if not strategy_refusal(known[name](), name, setup.order)
    ]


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


class Grids:
    """Every family's members. `enter` loads a strategy, and gives its number in the plan."""

    def __init__(
        self, families: Sequence[Family], enter: Callable[[Choice], int], seeds: int, finalists: int
    ) -> None:
        self.names = list(dict.fromkeys(family.choice.name for family in families))
        self._seeds, self._finalists = seeds, finalists
        self._nearby: dict[Member, list[Member]] = {}
        self._family_of: dict[Member, int] = {}
        for number, family in enumerate(families):
            for choice in family.members():
                choices = choice, *family.around(choice)
                member, *nearby = (Member(choice.name, enter(one), one) for one in choices)
                self._nearby[member] = nearby
                self._family_of |= dict.fromkeys((member, *nearby), number)
        self.matches = len(self._nearby) * seeds  # for one case

    def search(self, tried: Tried) -> Stage[None]:
        """Play every grid, and then the points beside the leaders."""
        yield from tried.play(self._nearby, self._seeds)
        nearby = (near for leader in self.leaders(tried) for near in self._nearby[leader])
        yield from tried.play(nearby, self._seeds)

    def leaders(self, tried: Tried) -> list[Member]:
        """The best member of each of the best families. One that had no effect ranks last."""

        def rank(member: Member) -> tuple[bool, float]:
            trial = Trial(tried.case, member, tried.replicates[: self._seeds])
            moved = tried.gains[member].any() or tried.trials.changes_allocation(trial).any()
            return bool(moved), tried.mean(member)

        played = [d for d in tried.gains if isinstance(d, Member) and tried.mean(d) > -np.inf]
        best: dict[int, Member] = {}
        for member in sorted(played, key=rank, reverse=True):
            best.setdefault(self._family_of[member], member)
        return list(best.values())[: self._finalists]


def _with(choice: Choice, settings: Mapping[str, Any]) -> Choice:
    return Choice(choice.target, {**choice.settings, **settings})


def _is_numbers(value: object) -> bool:
    return isinstance(value, list) and bool(value) and set(map(type, value)) <= {int, float}
