"""A pool that calls one picklable function on many batches, with a Ray task for each batch.

A task asks for one CPU. So tasks spread over a cluster, wait rather than crowd it, and show an
autoscaler how many nodes to add.
"""

import logging
import pickle
import time
from collections.abc import Callable, Iterator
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
from dynvcg_actors.cluster import check_nodes
from dynvcg_actors.session import connect

log = logging.getLogger("dynvcg")
_CPU_TIMEOUT = 900.0  # seconds without a CPU, in which an autoscaler can start a node
_POLL_SECONDS = 5.0  # seconds between checks for a free CPU


@contextmanager
def open_pool(
    function: Callable[[Any], Any], address: str | None, workers: int | None
) -> Iterator["RayPool"]:
    """Connect to Ray, and yield a pool of `workers`: by default, one for each CPU."""
    with connect(address, workers):
        check_nodes()
        pool = RayPool(function, workers or _cpus())
        if not pool.size:
            raise InputError(
                "the Ray cluster has no CPUs: add a node, or ask its autoscaler with --workers"
            )
        try:
            yield pool
        finally:
            pool.cancel()


class RayPool:
    def __init__(self, function: Callable[[Any], Any], size: int) -> None:
        self.size = size
        self._function = ray.put(cloudpickle.dumps(function))  # bytes keep its arrays writable
        self._batches: dict[Any, Any] = {}  # by the reference to their result
        remote: Any = ray.remote
        task = remote(
            num_cpus=1, max_retries=0, scheduling_strategy="SPREAD", enable_task_events=False
        )
        self._task = task(_call)
        self._probe = task(_nothing).remote()  # it ends once this pool has been given a CPU

    def submit(self, batch: Any) -> None:
        self._batches[self._task.remote([self._function], batch)] = batch

    def collect(self) -> tuple[Any, Any]:
        """Wait for any batch. Returns it with its result, or with None if its worker died."""
        answer = self._wait()
        check_nodes()  # a new node may have run this batch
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
        log.warning("A worker died, or its results were lost. Its work will be done again.")
        return batch, None

    def cancel(self) -> None:
        """Stop the tasks that are still running, because the cluster may outlive the pool."""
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


def _call(function: list[Any], batch: Any) -> Any:
    """The function's reference is in a list, or Ray would fetch it again for every task."""
    return _fetch(*function)(batch)


@lru_cache(maxsize=1)
def _fetch(reference: Any) -> Any:
    return pickle.loads(ray.get(reference))
