"""This process's one connection to Ray, which all its threads share."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.runtime_env.constants import RAY_JOB_CONFIG_JSON_ENV_VAR

from dynvcg.errors import InputError
from dynvcg_actors.joining import RUN_ON_A_NODE, joined_cluster
from dynvcg_actors.private import private_ray

_lock = threading.Lock()
_shared: "_Connection | None" = None


@contextmanager
def connect(address: str | None = None, max_cpus: int | None = None) -> Iterator[None]:
    """Use the Ray that this process is connected to, or join `address`, or start a private Ray.

    A Ray job joins the cluster that runs it. A connection that is opened here is closed when
    the last thread has left. `max_cpus` limits a new private Ray.
    """
    global _shared
    if ray.util.client.ray.is_connected():  # type: ignore[no-untyped-call]
        raise InputError(f"this process has a ray:// connection to a cluster: {RUN_ON_A_NODE}")
    with _lock:
        if _shared is None and not ray.is_initialized():
            _shared = _Connection(address, max_cpus)
        if connection := _shared:
            connection.add_user(address)
    if connection is None:  # the user's own Ray
        yield
        return
    try:
        connection.opened.result()
        _restore_sigterm()
        yield
    finally:
        with _lock:
            connection.users -= 1
            if not connection.users:
                _shared = None
                connection.close()


class _Connection:
    """Opened and closed by a thread of its own.

    Linux kills a private Ray when the thread that started it ends, so no caller's thread will do.
    """

    def __init__(self, address: str | None, max_cpus: int | None) -> None:
        is_job = RAY_JOB_CONFIG_JSON_ENV_VAR in os.environ
        self._address = address or ("auto" if is_job else None)
        self.users = 0
        self.opened: Future[None] = Future()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_open, args=(max_cpus,), daemon=True)
        self._thread.start()

    def add_user(self, address: str | None) -> None:
        if address and address != self._address:
            raise InputError(
                f"can't join {address} while this process uses {self._address or 'a private Ray'}: "
                "Ray allows one connection in each process"
            )
        self.users += 1

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        _restore_sigterm()

    def _keep_open(self, max_cpus: int | None) -> None:
        try:
            # Under `uv run`, Ray would copy the working folder and download every library again.
            with (
                patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
                joined_cluster(self._address) if self._address else private_ray(max_cpus),
            ):
                self.opened.set_result(None)
                self._closing.wait()
        except BaseException as error:
            if self.opened.done():
                raise
            self.opened.set_exception(error)


def _restore_sigterm() -> None:
    """Ray's C++ code replaces the handler as it starts and stops. Python remembers the old one."""
    handler = signal.getsignal(signal.SIGTERM)
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)
