"""The context in which a user's code runs.

Her modules are in `sys.modules` only while her code runs. So each bidder has her own copy of them,
and two folders may each have a `helper.py`.
"""

import importlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, chdir, contextmanager
from types import ModuleType
from typing import Any

from dynvcg.plugins.sources import Sources

# All threads share `sys.modules` and the working folder, so they run users' code in turn.
USER_CODE = threading.RLock()


class Scope:
    """One copy of the modules in these files, imported when they are first needed."""

    def __init__(self, sources: Iterable[Sources], needed: bool = True) -> None:
        self._needed = needed  # not for built-in classes, which then never wait for the lock
        self._folders: list[str] = []
        self._names: set[str] = set()
        self._modules: dict[str, ModuleType] = {}
        for source in sources:
            with USER_CODE:
                self._folders.append(str(source.folder()))
                importlib.invalidate_caches()
            self._names |= source.module_names()

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Make the modules importable. Afterwards, undo any change of the working folder."""
        if not self._needed:
            yield
            return
        with USER_CODE, chdir("."):
            others = self._open()
            before, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # it misses quick edits
            try:
                yield
            finally:
                sys.dont_write_bytecode = before
                self._close(others)

    def shared(self) -> AbstractContextManager[None]:
        """Enter this for several scopes whose `switching` functions are called in turn."""
        return self.entered() if len(self._names) < 2 else Scope(()).entered()

    def switching(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function, with this scope's own modules in each call. One module imports no other."""
        if len(self._names) < 2:
            return function

        def call(*args: Any) -> Any:
            others = self._open()
            try:
                return function(*args)
            finally:
                self._close(others)

        return call

    def _open(self) -> dict[str, ModuleType]:
        sys.path[:0] = self._folders
        return self._swap(self._modules)

    def _close(self, others: dict[str, ModuleType]) -> None:
        for folder in self._folders:
            sys.path.remove(folder)
        self._modules = self._swap(others)

    def _swap(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        taken = {name: sys.modules.pop(name) for name in self._names if name in sys.modules}
        sys.modules.update(modules)
        return taken
