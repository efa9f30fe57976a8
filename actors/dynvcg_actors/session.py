"""A connection to Ray: the user's own, a cluster's, or a private one on this machine."""

import logging
import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from subprocess import DEVNULL, PIPE, Popen
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants, services, utils, worker
from ray._private.node import Node
from ray._private.runtime_env.constants import RAY_JOB_CONFIG_JSON_ENV_VAR

from dynvcg_actors.cluster import join

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR}
_PRIVATE_ENV = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback alone
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_event_stats": "0",
    "RAY_free_objects_period_milliseconds": "0",  # or a second's worth of frames would pile up
    "OPENBLAS_NUM_THREADS": "1",
}


@contextmanager
def connect(address: str | None = None, cpus: int | None = None) -> Iterator[None]:
    """Use the Ray that is running in this process, or join `address`, or start a private one.

    A Ray job joins the cluster that runs it. Nothing else joins a cluster unasked.
    """
    if ray.is_initialized():
        yield
        return
    if not address and RAY_JOB_CONFIG_JSON_ENV_VAR in os.environ:
        address = "auto"
    # Under `uv run`, Ray would copy the working folder and rebuild the environment.
    with patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False), ExitStack() as stack:
        if address:
            # A full cluster would report each CPU that is asked for, but not needed, as an error.
            stack.enter_context(patch.object(ray_constants, "AUTOSCALER_EVENTS", 0))
            stack.callback(ray.shutdown)
            join(address, **_QUIET)
        else:
            # Socket paths hold 107 bytes, which a long TMPDIR would exceed.
            scratch = tempfile.TemporaryDirectory(
                prefix="ray-", dir="/tmp", ignore_cleanup_errors=True
            )
            folder = stack.enter_context(scratch)
            janitor = stack.enter_context(_janitor(folder))
            stack.callback(_stop, folder)
            _start(folder, cpus, janitor)
        yield


@contextmanager
def _janitor(folder: str) -> Iterator[int]:
    """A process group that ends, and takes the folder with it, even if this process is killed.

    Ray's own fate sharing misses the processes that are still starting.
    """
    script = 'trap "" TERM; read _; kill -TERM 0; sleep 1; rm -rf "$0"; kill -KILL 0'
    pipes: dict[str, Any] = {"stdin": PIPE, "stdout": DEVNULL, "stderr": DEVNULL}
    with Popen(["/bin/sh", "-c", script, folder], process_group=0, **pipes) as shell:
        try:
            yield shell.pid
        finally:
            with suppress(OSError):
                os.killpg(shell.pid, signal.SIGKILL)


def _start(folder: str, cpus: int | None, group: int) -> None:
    with (
        patch.object(services, "ConsolePopen", partial(services.ConsolePopen, process_group=group)),
        patch.dict(os.environ, _PRIVATE_ENV),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # The API server asks cloud metadata addresses where it runs, and has no switch for that.
        patch.object(Node, "start_api_server"),
        # It would warn of more actors than cores, and repeat the deaths that we report.
        patch.object(worker, "listen_error_messages"),
        # The rest only saves time: no autoscaler, the agent of a minimal install, and no idling.
        patch.object(Node, "start_monitor"),
        patch.object(utils, "get_dashboard_dependency_error", ImportError),
        patch.object(services, "get_node", partial(_after_imports, services.get_node)),
    ):
        ray.init("local", num_cpus=cpus, include_dashboard=False, _temp_dir=folder, **_QUIET)


def _after_imports(wait: Callable[..., Any], *arguments: Any) -> Any:
    """Ray looks for its new node once a second. Load what results need, rather than sleep."""
    import_module("dynvcg.results.report.publish")
    return wait(*arguments)


def _stop(folder: str) -> None:
    """End the private Ray, even one that was half started, and wait until it is gone."""
    ours = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in word for word in child.cmdline()):
                ours += [child, *child.children(recursive=True)]
    try:
        ray.shutdown()
    finally:
        for process in ours:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(ours, timeout=0.2)
