"""cloudpickle, adjusted so that each loaded copy of a user's class is a separate class."""

import io
import marshal
import pickle
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from dynvcg.plugins.sources import is_users_own

_CACHED_FUNCTION = type(lru_cache(print))


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, CodeType):  # cloudpickle would drop the file name from tracebacks
            return marshal.loads, (marshal.dumps(item),)
        if type(item) is _CACHED_FUNCTION and not _importable(item):
            return _with_empty_cache, (item.__wrapped__, item.cache_parameters())
        return super().reducer_override(item)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name == "_make_skeleton_class":  # its fifth argument is the id of a class to reuse
            return lambda *args: found(*args[:4], None, *args[5:])
        return found


def dumps(item: object, left_out: Sequence[object] = ()) -> bytes:
    """Pickle an item. Of each object in `left_out`, only its position there is stored."""
    positions = {id(other): position for position, other in enumerate(left_out)}
    pickler = Pickler(buffer := io.BytesIO())
    pickler.persistent_id = lambda other: positions.get(id(other))
    pickler.dump(item)
    return buffer.getvalue()


def loads(data: bytes, left_out: Sequence[object] = ()) -> Any:
    """Unpickle an item, with these objects in the places of those that `dumps` left out."""
    unpickler = _Unpickler(io.BytesIO(data))
    unpickler.persistent_load = left_out.__getitem__  # type: ignore[method-assign]
    return unpickler.load()


def dumps_with_code(cls: type) -> bytes:
    """Pickle a class with all that it uses from the user's modules, which other nodes lack."""
    already = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType and module.__name__ == name and name not in already
        if is_users_own(vars(module).get("__file__"))
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return dumps(cls)
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _importable(function: Any) -> bool:
    if function.__module__ in {"__main__", *cloudpickle.list_registry_pickle_by_value()}:
        return False
    path, module = getattr(function, "__qualname__", ""), sys.modules.get(function.__module__)
    return reduce(lambda at, name: getattr(at, name, None), path.split("."), module) is function


def _with_empty_cache(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
