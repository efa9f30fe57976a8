"""Where matches are played. None of this changes a study's results."""

from collections import deque
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from dynvcg.engine.options import Options
from dynvcg.errors import InputError
from dynvcg.study.common.matches import Match, Plan, Played, play_batch

MAX_WORKERS = 100_000


class Pool(Protocol):
    size: int  # batches in play at once

    def load(self, plan: Plan) -> None:
        """Set the plan of the batches that follow."""

    def submit(self, batch: Sequence[Match]) -> None: ...

    def collect(self) -> tuple[Sequence[Match], list[Played | None] | None]:
        """Wait for any batch. Returns it with its first few results, or None if its worker died."""


@dataclass(frozen=True)
class PoolOptions:
    backend: str = "ray"
    workers: int | None = None  # by default, one for each CPU
    address: str | None = None
    actors: bool = False  # whether each role of a match has an actor of its own

    def __post_init__(self) -> None:
        Options(self.backend, address=self.address)
        if self.workers is not None and self.workers not in range(1, MAX_WORKERS + 1):
            raise InputError(f"workers must be from 1 to {MAX_WORKERS:,}, not {self.workers!r}")
        if self.backend != "ray" and (self.actors or (self.workers or 1) > 1):
            raise InputError("several workers, and actors, need the ray backend")

    def open(self) -> AbstractContextManager[Pool]:
        if self.backend == "local":
            return nullcontext(LocalPool())
        pool: AbstractContextManager[Pool] = import_module("dynvcg_actors.pool").open_pool(self)
        return pool


class LocalPool:
    """This process alone."""

    size = 1

    def __init__(self) -> None:
        self._batches: deque[Sequence[Match]] = deque()

    def load(self, plan: Plan) -> None:
        self._plan = plan

    def submit(self, batch: Sequence[Match]) -> None:
        self._batches.append(batch)

    def collect(self) -> tuple[Sequence[Match], list[Played | None]]:
        batch = self._batches.popleft()
        return batch, play_batch(self._plan, batch, "local", expendable=False)
