"""A chosen class with its settings, in a form that any process can make instances from."""

import copy
import importlib
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np

from dynvcg.errors import DynvcgError, InputError, did_you_mean
from dynvcg.plugins.pickling import dumps, loads
from dynvcg.plugins.scope import Scope
from dynvcg.plugins.settings import annotated_settings, converted
from dynvcg.plugins.sources import PACKAGE, Sources

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class Installed:
    """A class that every node can import."""

    module: str
    name: str

    @staticmethod
    def of(kind: type) -> "Installed":
        return Installed(kind.__module__, kind.__name__)


Code = Installed | Sources | bytes  # bytes: a pickle of a class that was given as an object


def is_built_in(code: Code) -> bool:
    return isinstance(code, Installed) and code.module.startswith("dynvcg.")


def load_class(code: Code) -> Any:
    """Call this inside a Scope that holds the code's files."""
    if isinstance(code, bytes):
        return loads(code)
    module = importlib.import_module(code.module)
    try:
        return reduce(getattr, code.name.split("."), module)
    except AttributeError:
        classes = (key for key, value in vars(module).items() if isinstance(value, type))
        hint = did_you_mean(code.name, classes)
        raise InputError(f"{module.__file__} has no class {code.name!r}: {hint}") from None


@dataclass(frozen=True)
class Plugin(Generic[T]):
    """A class and its checked settings. A setting that is itself a Plugin is called a part."""

    label: str
    code: Code
    settings: Mapping[str, Any]
    at_default: tuple[str, ...] = ()  # the settings that equal their defaults

    @property
    def built_in(self) -> bool:
        """Whether the class and all its parts are dynvcg's own."""
        return is_built_in(self.code) and all(part.built_in for part in self._parts().values())

    def matches(self, other: "Plugin[Any]") -> bool:
        """Whether both are one class with the same settings, however they were written."""
        if self.code != other.code:
            return False
        own, theirs = (
            {k: v for k, v in p.settings.items() if k not in p.at_default} for p in (self, other)
        )
        return own.keys() == theirs.keys() and all(same(own[key], theirs[key]) for key in own)

    def scope(self) -> Scope:
        """A new copy of the user's modules, for one instance and its parts."""
        return Scope(self.sources(), needed=not self.built_in)

    def create(self) -> T:
        """A new instance. Call this, and later the instance's methods, inside one `scope`."""
        cls, parts = load_class(self.code), self._parts()
        own = {key: value for key, value in self.settings.items() if key not in parts}
        if not is_built_in(self.code):  # the types in its annotations may be newly loaded too
            own = loads(dumps(own))  # unlike deepcopy, this copies what a lambda refers to
            found = annotated_settings(cls, self.label, {**own, **parts})
            own = {key: converted(*found[key]) for key in found if key not in parts}
        instance: T = cls(**copy.deepcopy(own), **{k: part.create() for k, part in parts.items()})
        return instance

    def build(self) -> T:
        """A new instance to inspect. To call a user's methods, use `scope` and `create`."""
        with self.scope().entered():
            return self.create()

    def sources(self) -> Iterator[Sources]:
        """The user's files that this plugin and its parts need."""
        if isinstance(self.code, Sources):
            yield self.code
        for part in self._parts().values():
            yield from part.sources()

    def _parts(self) -> dict[str, "Plugin[Any]"]:
        return {key: value for key, value in self.settings.items() if isinstance(value, Plugin)}


def same(first: Any, second: Any) -> bool:
    """Equality of settings, which may be arrays."""
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    try:
        return bool(first == second)
    except ValueError:  # lists or dictionaries that hold arrays
        return False


def own_traceback(error: BaseException) -> str:
    """The traceback without the frames of dynvcg and importlib."""
    report = traceback.TracebackException.from_exception(error)
    ours = (PACKAGE, "<frozen importlib", importlib.__file__)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()


@contextmanager
def blame(culprit: str) -> Iterator[None]:
    """Start any error's message with `culprit`. Show a user's exception with its traceback."""
    try:
        yield
    except DynvcgError as error:
        raise type(error)(f"{culprit}: {error}") from None
    except (Exception, SystemExit) as error:
        raise InputError(f"{culprit} failed:\n{own_traceback(error)}") from error
