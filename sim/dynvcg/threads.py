"""One BLAS thread for planning: sums split over threads would differ from machine to machine."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: dict[Any, Any] = {}  # those in force, by their set of libraries
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the last thread to leave removes it."""
    global _users
    with _lock:
        libraries = _libraries("scipy.linalg" in sys.modules)
        if libraries not in _limits:
            _limits[libraries] = libraries.limit(limits=1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _limits and not _users:
                _limits.popitem()[1].restore_original_limits()


@lru_cache(maxsize=1)
def _libraries(_with_scipy: bool) -> Any:
    """The search is slow, and only SciPy adds a BLAS to NumPy's."""
    return ThreadpoolController().select(user_api="blas")
