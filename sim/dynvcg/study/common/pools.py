"""Where matches are played. None of this changes a study's results."""

from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Protocol

from dynvcg.engine.options import Options
from dynvcg.errors import InputError
from dynvcg.study.common.matches import Batch, Plan, Played, play_batch

MAX_WORKERS = 100_000


class Pool(Protocol):
    size: int  # how many batches are played at once

    def submit(self, batch: Batch) -> None: ...

    def collect(self) -> tuple[Batch, list[Played | None] | None]:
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

    def open(self, plan: Plan) -> AbstractContextManager[Pool]:
        """A pool that plays batches of this plan's matches."""
        roles = "ray" if self.actors else "local"
        play = partial(play_batch, plan, backend=roles, expendable=self.backend == "ray")
        if self.backend == "local":
            return nullcontext(LocalPool(play))
        open_pool = import_module("dynvcg_actors.pool").open_pool
        pool: AbstractContextManager[Pool] = open_pool(play, self.address, self.workers)
        return pool


class LocalPool:
    """Plays each batch in this process, when it is collected."""

    size = 1

    def __init__(self, play: Callable[[Batch], list[Played | None]]) -> None:
        self._play = play
        self._batches: deque[Batch] = deque()

    def submit(self, batch: Batch) -> None:
        self._batches.append(batch)

    def collect(self) -> tuple[Batch, list[Played | None]]:
        batch = self._batches.popleft()
        return batch, self._play(batch)
