"""Pickling for users' classes and the roles that hold them."""

import builtins
import io
import marshal
import pickle
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

_PRIVATE = "__private_module__"


def mark_private(module: ModuleType) -> None:
    """Have a module pickled by value, and its functions share its globals again afterwards."""
    vars(module)[_PRIVATE] = module


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: object) -> Any:
        if isinstance(item, CodeType):  # cloudpickle would drop the file name from tracebacks
            return marshal.loads, (marshal.dumps(item),)
        if type(item) is ModuleType and _PRIVATE in vars(item):
            contents = {key: value for key, value in vars(item).items() if key != "__builtins__"}
            return _empty_module, (item.__name__,), contents
        if isinstance(item, FunctionType) and _PRIVATE in item.__globals__:
            self.globals_ref[id(item.__globals__)] = _Globals(item.__globals__[_PRIVATE])
        return super().reducer_override(item)


@dataclass
class _Globals:
    module: ModuleType

    def __reduce__(self) -> tuple[Any, ...]:
        return vars, (self.module,)


def _empty_module(name: str) -> ModuleType:
    module = ModuleType(name)
    vars(module)["__builtins__"] = builtins
    return module


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name == "_make_skeleton_class":  # its fifth argument is the id of a class to reuse
            return lambda *args: found(*args[:4], None, *args[5:])
        return found


def dumps(item: object) -> bytes:
    """Classes and functions that can't be imported go by value."""
    buffer = io.BytesIO()
    Pickler(buffer).dump(item)
    return buffer.getvalue()


def loads_afresh(data: bytes) -> Any:
    """Those come back as new ones, even in the process that pickled them."""
    return _Unpickler(io.BytesIO(data)).load()
