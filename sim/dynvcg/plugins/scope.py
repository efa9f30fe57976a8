"""A private set of the user's modules, for one instance of her class.

The modules are in `sys.modules` only while that instance's code runs. So no state outlives a
bidder or passes to another, even through an import inside a function, and two folders may each
have a `helper.py`.
"""

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from dynvcg.plugins.pickling import mark_private


class Scope:
    def __init__(self, files: Iterable[str], locate: Callable[[], Path]) -> None:
        """`locate` gives a folder on this machine that holds the files."""
        modules = (Path(file).with_suffix("").parts for file in files if file.endswith(".py"))
        self._names = {".".join(parts[: k + 1]) for parts in modules for k in range(len(parts))}
        self._locate = locate
        self._root = ""
        self._located = False  # in this process
        self._modules: dict[str, ModuleType] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_located": False}

    @contextmanager
    def entered(self) -> Iterator[None]:
        if not self._located:
            self._move_to(str(self._locate()))
        others = self._swap(self._modules)
        sys.path.insert(0, self._root)
        wrote, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # it misses quick edits
        try:
            yield
        finally:
            sys.dont_write_bytecode = wrote
            sys.path.remove(self._root)
            self._modules = self._swap(others)
            for module in self._modules.values():
                mark_private(module)

    def _move_to(self, root: str) -> None:
        """After a checkpoint, the files may be in another folder of another node."""
        for module in self._modules.values():
            if file := getattr(module, "__file__", None):
                module.__file__ = file.replace(self._root, root, 1)
            if hasattr(module, "__path__"):
                module.__path__ = [str(Path(root, *module.__name__.split(".")))]
        self._root, self._located = root, True
        importlib.invalidate_caches()

    def _swap(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        taken = {name: sys.modules.pop(name) for name in self._names if name in sys.modules}
        sys.modules.update(modules)
        return taken
