"""One BLAS thread for planning: sums split over threads would differ from machine to machine."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _libraries("scipy.linalg" in sys.modules).limit(limits=1)
    return limit


@lru_cache(maxsize=1)
def _libraries(_with_scipy: bool) -> Any:
    """The search is slow, and only SciPy adds a BLAS to NumPy's."""
    return ThreadpoolController().select(user_api="blas")
