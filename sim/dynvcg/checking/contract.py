"""What strategies and mechanisms must both do: play without error, replay, and pickle."""

import pickle
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dynvcg.errors import DynvcgError
from dynvcg.model.market import Bools, Floats

PLAYS, REPLAYS = "plays without error", "replays from a seed"
Problems: TypeAlias = dict[str, str | None]  # for each rule, how it was broken, or None


@dataclass(frozen=True)
class Check:
    """The outcome of `dynvcg.check`. It is true if every rule was kept."""

    label: str
    problems: Problems

    @property
    def passed(self) -> bool:
        return not any(self.problems.values())

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = (
            f"FAIL  {rule}: {problem}" if problem else f"ok    {rule}"
            for rule, problem in self.problems.items()
        )
        return "\n".join([f"{self.label} {'passes' if self else 'fails'}", *lines])


class FirstPlay:
    """Plays once, and compares later runs with that one.

    `play` returns an array with a row for each round or episode. `where` words a row's index.
    """

    def __init__(self, play: Callable[..., Floats], where: Callable[[int], str]) -> None:
        self._play, self._where = play, where
        self.expected = play()

    def differs(self, advice: str, **changes: object) -> str | None:
        """Play with these arguments. Says where the result first differs, if it does."""
        try:
            found = self._play(**changes)
        except DynvcgError as error:
            return str(error)
        rows = unequal(found, self.expected).any(axis=1)
        return f"{self._where(int(rows.argmax()))}; {advice}" if rows.any() else None

    def common_rules(self, generator: str) -> Problems:
        """Test replaying and pickling. `generator` names what the class should draw from."""
        advice = f"draw from {generator} alone, and keep state on self"
        # Draw once, or a class that seeds a global generator would bring it to the same state.
        random.random(), np.random.random()  # noqa: NPY002
        before = _global_generators()
        replay = self.differs(advice)
        if _global_generators() != before:
            replay = f"it uses the global generator of `random` or `numpy.random`; {advice}"
        problems = {PLAYS: None, REPLAYS: replay}
        if not replay:  # otherwise every comparison fails
            advice = "keep state on self: a checkpoint does not hold variables of a class or module"
            problems["survives pickling"] = self.differs(advice, restore=True)
        return problems


def unequal(first: Floats, second: Floats) -> Bools:
    """Where two arrays differ. NaN equals NaN here."""
    same: Bools = (first == second) | (np.isnan(first) & np.isnan(second))
    return ~same


def _global_generators() -> bytes:
    """The state of the global generators, which roles share in one process but not on Ray."""
    return pickle.dumps((random.getstate(), np.random.get_state(legacy=False)))  # noqa: NPY002
