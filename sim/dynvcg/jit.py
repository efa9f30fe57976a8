"""Compilation of the sequential kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with numba and cache on disk. Importing a module that uses this imports numba."""
    import numba

    return cast(F, numba.njit(cache=True, error_model="numpy")(function))
