"""One BLAS thread for planning: sums split over threads would differ from machine to machine."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_threads_before: dict[Any, int] = {}  # by library, while the limit is in force
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the last thread to leave removes it."""
    global _users
    with _lock:
        for library in _libraries("scipy.linalg" in sys.modules):
            if library not in _threads_before:
                _threads_before[library] = library.num_threads
                library.set_num_threads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _threads_before and not _users:
                library, threads = _threads_before.popitem()
                library.set_num_threads(threads)


@lru_cache(maxsize=1)
def _libraries(_with_scipy: bool) -> Any:
    """The search is slow, and only SciPy adds a BLAS to NumPy's."""
    return ThreadpoolController().select(user_api="blas").lib_controllers
