"""Start and stop a private Ray: one that serves this process alone, on loopback."""

import logging
import os
import secrets
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from subprocess import DEVNULL, PIPE, Popen
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._common.utils import get_system_memory
from ray._private import ray_constants, services, worker
from ray._private.node import Node
from ray._private.utils import get_num_cpus
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from dynvcg.errors import DynvcgError

WORKER_BYTES = 512 << 20  # memory for each CPU that is used: a study's worker and its results
_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback only
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_event_stats": "0",
    "RAY_free_objects_period_milliseconds": "0",  # free each frame at once, not once a second
    "OPENBLAS_NUM_THREADS": "1",
}


@contextmanager
def private_ray(max_cpus: int | None) -> Iterator[None]:
    """Run a Ray with a new token, which is kept in memory. Ray's files go to a temporary folder."""
    usable = usable_cpus()
    cpus = min(max_cpus or usable, usable)
    # Socket paths hold 107 bytes, which a long TMPDIR would exceed.
    temporary = tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True)
    with temporary as folder, _process_group(folder) as group:
        try:
            _start(folder, cpus, group)
            yield
        finally:
            _stop(folder)


def usable_cpus() -> int:
    """The CPUs that this process's affinity, and its container's CPU and memory limits, allow."""
    limits = [get_num_cpus(override_docker_cpu_warning=True), get_system_memory() // WORKER_BYTES]
    if hasattr(os, "sched_getaffinity"):  # macOS has no affinity
        limits.append(len(os.sched_getaffinity(0)))
    return max(1, int(min(limits)))


@contextmanager
def _process_group(folder: str) -> Iterator[int]:
    """A process group for Ray. If this process is killed, a shell ends it and deletes `folder`.

    Ray itself ends its processes too, but misses those that are still starting.
    """
    script = 'trap "" TERM; read _; kill -TERM 0; sleep 1; rm -rf "$0"; kill -KILL 0'
    pipes: dict[str, Any] = {"stdin": PIPE, "stdout": DEVNULL, "stderr": DEVNULL}
    with Popen(["/bin/sh", "-c", script, folder], process_group=0, **pipes) as shell:
        try:
            yield shell.pid
        finally:
            with suppress(OSError):
                os.killpg(shell.pid, signal.SIGKILL)


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    """Set environment variables for a while. `patch.dict` would clear all others for a moment."""
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def _start(folder: str, cpus: int, group: int) -> None:
    AuthenticationTokenLoader.instance().reset_cache()  # Ray keeps the first token that it reads
    with (
        _environment({**_SETTINGS, "RAY_AUTH_TOKEN": secrets.token_hex(32)}),
        patch.object(services, "ConsolePopen", partial(services.ConsolePopen, process_group=group)),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # Ray read it when imported
        # The API server asks cloud metadata addresses where it runs, and has no switch for that.
        patch.object(Node, "start_api_server"),
        # It would print a warning to standard output whenever actors far outnumber the CPUs.
        patch.object(worker, "listen_error_messages"),
    ):
        try:
            ray.init(
                "local",
                num_cpus=cpus,
                include_dashboard=False,
                logging_level=logging.ERROR,
                _temp_dir=folder,
            )
        except Exception as error:  # Ray raises a bare Exception after 30 seconds
            raise DynvcgError(
                f"Ray didn't start. Try again, or use --backend local. Ray's message: {error}"
            ) from error


def _stop(folder: str) -> None:
    """End the private Ray, even if its start failed, and wait until its processes are gone."""
    processes = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in word for word in child.cmdline()):
                processes += [child, *child.children(recursive=True)]
    kill_all = Node.kill_all_processes

    def kill_at_once(node: Node, **options: Any) -> None:
        """Ray would give each process a second to save its files, which are deleted anyway."""
        kill_all(node, **options | {"allow_graceful": False})

    try:
        with patch.object(Node, "kill_all_processes", kill_at_once):
            ray.shutdown()
    finally:
        AuthenticationTokenLoader.instance().reset_cache()
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, timeout=0.2)
