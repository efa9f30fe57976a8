"""Compilation of the inner loops. Importing this imports numba."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])
# Without numba's runtime, a function can't make arrays, but it is passed many at no cost.
INLINED = {"error_model": "numpy", "_nrt": False, "forceinline": True}
INLINED |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # slow to compile for tuples


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache on disk, with three changes that `cache=True` has no setting for."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Compile again when a file with a called function changes. numba watches only its own."""
        return super()._index_key(signature, codegen), _imported_code(self._py_func)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Don't set up numba's compiler, which would cost each actor 0.4 s and 25 MiB."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Lock the folder, or two processes could save different signatures in the same file."""
        from filelock import FileLock

        with FileLock(Path(self.cache_path, "numba.lock")):
            super().save_overload(signature, compiled)


def _imported_code(function: Any) -> tuple[int, ...]:
    """Checksums of the other files whose compiled functions this function's file can reach."""
    files: set[str] = set()
    waiting = [function]
    while waiting:
        for item in waiting.pop().__globals__.values():
            if isinstance(item, Dispatcher) and item.py_func.__code__.co_filename not in files:
                files.add(item.py_func.__code__.co_filename)
                waiting.append(item.py_func)
    return tuple(sorted(zlib.crc32(Path(file).read_bytes()) for file in files))


def compiled(function: F, **options: Any) -> F:
    """Compile on first use, and keep the machine code for later processes."""
    dispatcher = numba.njit(**{"error_model": "numpy", "no_cfunc_wrapper": True, **options})(
        function
    )
    with suppress(RuntimeError):  # numba found no writable folder, so each process compiles
        dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


def inlined(function: F) -> F:
    """A step of one round, which only compiled code may call. It can't make arrays."""
    return cast(F, numba.njit(**INLINED)(function))


def compiled_loop(function: F) -> F:
    """As `compiled`, for a generator that takes many arrays and makes none. Keep them alive."""
    return compiled(function, _nrt=False)
