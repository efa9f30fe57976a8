"""A study's matches as Ray tasks, a batch each.

A task asks for one CPU. So tasks spread over a cluster, wait rather than crowd it, and show an
autoscaler how many nodes to add. The actors that a match may start ask for none.
"""

import logging
import pickle
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import cloudpickle
import ray
from ray.exceptions import (
    NodeDiedError,
    ObjectLostError,
    OutOfMemoryError,
    RayError,
    RayTaskError,
    WorkerCrashedError,
)

from dynvcg.errors import DynvcgError, InputError
from dynvcg.study.common.matches import Match, Plan, Played, play_batch
from dynvcg.study.common.pools import PoolOptions
from dynvcg_actors.cluster import check_nodes
from dynvcg_actors.session import connect

log = logging.getLogger("dynvcg")
_CPU_TIMEOUT = 900.0  # seconds without a CPU, in which an autoscaler can start a node
_POLL_SECONDS = 5.0  # seconds between checks for a free CPU


@contextmanager
def open_pool(options: PoolOptions) -> Iterator["RayPool"]:
    with connect(options.address, options.workers):
        check_nodes()
        pool = RayPool(options.workers or _cpus(), "ray" if options.actors else "local")
        if not pool.size:
            raise InputError(
                "the Ray cluster has no CPUs: add a node, or ask its autoscaler with --workers"
            )
        try:
            yield pool
        finally:
            pool.cancel()


class RayPool:
    def __init__(self, size: int, backend: str) -> None:
        self.size, self._backend = size, backend
        self._batches: dict[Any, Sequence[Match]] = {}
        remote: Any = ray.remote
        task = remote(
            num_cpus=1, max_retries=0, scheduling_strategy="SPREAD", enable_task_events=False
        )
        self._task = task(_play)
        self._probe = task(_nothing).remote()  # it ends once this study has been given a CPU

    def load(self, plan: Plan) -> None:
        self._plan = ray.put(cloudpickle.dumps(plan))  # as bytes, or arrays would be read-only

    def submit(self, batch: Sequence[Match]) -> None:
        self._batches[self._task.remote([self._plan], batch, self._backend)] = batch

    def collect(self) -> tuple[Sequence[Match], list[Played | None] | None]:
        answer = self._wait()
        check_nodes()  # a new node may have played this batch
        batch = self._batches.pop(answer)
        try:
            return batch, ray.get(answer)
        except RayTaskError as error:
            if not isinstance(error.cause, RayError):
                raise
        except (WorkerCrashedError, NodeDiedError, OutOfMemoryError, ObjectLostError):
            pass
        except RayError as error:
            raise DynvcgError(f"Ray failed: {error}") from None
        log.warning("A worker died, or its results were lost. Its matches will be played again.")
        return batch, None

    def cancel(self) -> None:
        """Leave nothing running in a Ray that outlives the study."""
        for answer in self._batches:
            ray.cancel(answer, force=True)

    def _wait(self) -> Any:
        """Wait for any batch to end. Only the wait for a free CPU has a time limit."""
        since, warned = time.monotonic(), False
        while not (ready := ray.wait(list(self._batches), timeout=_POLL_SECONDS)[0]):
            never_started = not ray.wait([self._probe], timeout=0)[0]
            if not _cpus() or (never_started and not ray.available_resources().get("CPU")):
                if time.monotonic() - since > _CPU_TIMEOUT:
                    raise DynvcgError(f"The Ray cluster had no free CPU for {_CPU_TIMEOUT:g} s.")
                if not warned and time.monotonic() - since > 3 * _POLL_SECONDS:
                    log.warning("Waiting for the Ray cluster to free or add a CPU.")
                    warned = True
            else:
                since = time.monotonic()
        return ready[0]


def _cpus() -> int:
    resources: Any = ray.cluster_resources
    return int(resources().get("CPU", 0))


def _nothing() -> None:
    pass


def _play(plan: list[Any], batch: Sequence[Match], backend: str) -> list[Played | None]:
    return play_batch(_load_plan(*plan), batch, backend, expendable=True)


@lru_cache(maxsize=1)
def _load_plan(reference: Any) -> Plan:
    plan: Plan = pickle.loads(ray.get(reference))
    return plan
