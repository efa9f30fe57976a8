"""Pickling for users' classes and the roles that hold them."""

import io
import marshal
import pickle
from types import CodeType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: object) -> Any:
        if isinstance(item, CodeType):  # cloudpickle would drop the file name from tracebacks
            return marshal.loads, (marshal.dumps(item),)
        return super().reducer_override(item)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name == "_make_skeleton_class":  # its fifth argument is the id of a class to reuse
            return lambda *args: found(*args[:4], None, *args[5:])
        return found


def dumps(item: object) -> bytes:
    """Classes and functions that can't be imported go by value."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(item)
    return buffer.getvalue()


def loads_afresh(data: bytes) -> Any:
    """Those come back as new ones, even in the process that pickled them."""
    return _Unpickler(io.BytesIO(data)).load()
