"""A chosen class in a form that travels, and that every process builds afresh."""

import copy
import hashlib
import importlib
import socket
import sys
import sysconfig
import tempfile
import traceback
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

import cloudpickle
import numpy as np

from dynvcg.errors import DynvcgError, InputError, did_you_mean
from dynvcg.plugins.pickling import dumps, loads_afresh
from dynvcg.plugins.scope import Scope

T = TypeVar("T", covariant=True)
_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Installed:
    """A class that every node can import."""

    module: str
    name: str

    def load(self) -> Any:
        return _member(import_module(self.module), self.name)


@dataclass(frozen=True)
class Pickled:
    """A class given as an object, as from a script or notebook. It travels by value."""

    data: bytes

    @classmethod
    def of(cls, target: type) -> "Pickled":
        already = cloudpickle.list_registry_pickle_by_value()
        own = [
            module
            for name, module in list(sys.modules.items())
            if type(module) is ModuleType
            and module.__name__ == name
            and name not in already
            and is_users_own(vars(module).get("__file__"))
        ]
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cls(dumps(target))
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)

    def load(self) -> Any:
        return loads_afresh(self.data)


@dataclass(frozen=True)
class Sources:
    """A class in the user's own files. They travel with it."""

    root: Path
    files: Mapping[str, bytes]  # by path below the root; the first holds the class
    module: str
    name: str
    origin: str = field(default_factory=socket.gethostname)

    def changed(self) -> list[Path]:
        """The files that are no longer on this disk as they were."""
        paths = {self.root / name: content for name, content in self.files.items()}
        return [p for p, old in paths.items() if not p.is_file() or p.read_bytes() != old]

    def load(self) -> Any:
        """Only inside a Scope."""
        return _member(import_module(self.module), self.name)

    def unpacked(self) -> Path:
        """A folder on this machine with the files."""
        root = self.root
        at_home = self.origin == socket.gethostname()  # where a strategy may write on its data
        if any(not (at_home and p.is_file()) or p.suffix == ".py" for p in self.changed()):
            root = Path(_scratch().name, hashlib.sha256(repr(self.files).encode()).hexdigest())
            for name, content in self.files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(content)
        return root


Code = Installed | Pickled | Sources


@dataclass(frozen=True)
class Plugin(Generic[T]):
    """A class and its checked settings, some of which may be plugins in turn."""

    label: str
    code: Code
    settings: Mapping[str, Any]
    attributes: tuple[str, ...] = ()  # further settings, whose values stand in the class's body
    usual: tuple[str, ...] = ()  # the settings that only repeat their defaults

    @property
    def built_in(self) -> bool:
        """Whether the class and all its parts are dynvcg's own."""
        ours = isinstance(self.code, Installed) and self.code.module.startswith("dynvcg.")
        return ours and all(p.built_in for p in self.settings.values() if isinstance(p, Plugin))

    def matches(self, other: "Plugin[Any]") -> bool:
        """Whether both are one class with the same settings, however they were written."""
        if self.code != other.code:
            return False
        own, theirs = (
            {k: v for k, v in p.settings.items() if k not in p.usual} for p in (self, other)
        )
        return own.keys() == theirs.keys() and all(same(own[key], theirs[key]) for key in own)

    def instance(self) -> "Instance[T]":
        """A new instance. A user's class, and her modules, are loaded anew for it."""
        parts = {
            k: part.instance() for k, part in self.settings.items() if isinstance(part, Plugin)
        }
        scopes = [scope for part in parts.values() for scope in part.scopes]
        if isinstance(self.code, Sources):
            scopes.append(Scope(self.code.files, self.code.unpacked))
        with _entered(scopes):
            cls = self.code.load()
            plain = copy.deepcopy({k: v for k, v in self.settings.items() if k not in parts})
            plain |= {key: getattr(cls, key) for key in self.attributes}
            if plain and not isinstance(self.code, Installed):  # its types are new too
                from dynvcg.plugins.settings import annotations, converted

                hints = annotations(cls, self.label, {**self.settings, **plain})
                plain = {key: converted(value, hints[key]) for key, value in plain.items()}
            return Instance(cls(**plain, **{k: part.object for k, part in parts.items()}), scopes)

    def build(self) -> T:
        """An instance to inspect. To call the user's methods, enter an `instance`."""
        return self.instance().object

    def sources(self) -> Iterator[Sources]:
        """The user's files behind this plugin and its parts."""
        if isinstance(self.code, Sources):
            yield self.code
        for value in self.settings.values():
            if isinstance(value, Plugin):
                yield from value.sources()


@dataclass(frozen=True)
class Instance(Generic[T]):
    object: T
    scopes: list[Scope]

    def entered(self) -> AbstractContextManager[Any]:
        """The context in which to call its methods."""
        return _entered(self.scopes) if self.scopes else nullcontext()


@contextmanager
def _entered(scopes: list[Scope]) -> Iterator[None]:
    with ExitStack() as stack:
        for scope in scopes:
            stack.enter_context(scope.entered())
        yield


def same(first: Any, second: Any) -> bool:
    """Equality of settings, which may be arrays."""
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    try:
        return bool(first == second)
    except ValueError:  # arrays further in
        return False


@cache
def is_users_own(file: str | None) -> bool:
    """Whether a module's file is neither Python's, an installed package's nor dynvcg's."""
    if not file or not file.endswith(".py"):
        return False
    if "site-packages" in file or "dist-packages" in file or "dynvcg_actors" in file:
        return False
    return not file.startswith((sysconfig.get_path("stdlib"), str(_PACKAGE) + "/"))


def own_traceback(error: BaseException) -> str:
    """The traceback from the first frame that is not ours."""
    report = traceback.TracebackException.from_exception(error)
    ours = (str(_PACKAGE) + "/", "<frozen importlib", importlib.__file__)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()


@contextmanager
def blame(culprit: str) -> Iterator[None]:
    """Report a failure of code that may be the user's, with its own traceback."""
    try:
        yield
    except DynvcgError as error:
        raise type(error)(f"{culprit}: {error}") from None
    except Exception as error:
        raise InputError(f"{culprit} failed:\n{own_traceback(error)}") from error


def _member(module: ModuleType, name: str) -> Any:
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        classes = (key for key, value in vars(module).items() if isinstance(value, type))
        hint = did_you_mean(name, classes)
        raise InputError(f"{module.__file__} has no class {name!r}: {hint}") from None


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="dynvcg-")
