"""Compilation of the sequential kernels. Importing this imports numba.

A kernel may call those in its own file only: the cache doesn't notice changes to other files.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache on disk, for many processes that start at once."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Loading needs the runtime alone. numba would set up its whole compiler, and SciPy."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """One at a time, or two signatures could claim the same file."""
        from filelock import FileLock

        with FileLock(Path(self.cache_path, "numba.lock")):
            super().save_overload(signature, compiled)


def kernel(function: F) -> F:
    """Compile on first use, and keep the machine code for later processes."""
    dispatcher = numba.njit(error_model="numpy")(function)
    dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)
