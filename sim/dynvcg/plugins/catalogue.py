"""Find the class that a scenario names, and check its settings."""

import typing
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module, metadata
from inspect import signature
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from dynvcg.errors import InputError, did_you_mean
from dynvcg.plugins.base import Choice, Defaults, Pluggable
from dynvcg.plugins.pickling import dumps_with_code
from dynvcg.plugins.plugin import (
    Code,
    Installed,
    Plugin,
    is_built_in,
    load_class,
    own_traceback,
    same,
)
from dynvcg.plugins.scope import USER_CODE
from dynvcg.plugins.settings import (
    annotated_settings,
    converted,
    default,
    inherited_defaults,
    takes_list,
)
from dynvcg.plugins.sources import sources_of_file, sources_of_module
from dynvcg.time_limits import OutOfTime, TimeLimit

P = TypeVar("P", bound=Pluggable)


def built_ins(base: type[P]) -> dict[str, type[P]]:
    """The built-in classes of one kind, by name."""
    return {
        member.name: member
        for home in base.homes
        for member in vars(import_module(home)).values()
        if isinstance(member, type) and issubclass(member, base) and "name" in vars(member)
    }


def installed(base: type[Pluggable]) -> dict[str, str]:
    """The `module:Class` of each entry point that other packages offer for one kind."""
    group = "dynvcg." + base.kind.replace(" ", "_")
    return {entry.name: entry.value for entry in metadata.entry_points(group=group)}


@dataclass(frozen=True)
class Loader:
    """Loads the classes that one scenario names."""

    folder: Path = Path()  # what relative paths start from
    files: tuple[str, ...] = ()  # patterns of further files that a user's class needs
    timeout: float = 60.0  # seconds for one call to a user's code
    defaults: Defaults = field(default_factory=dict)  # as they were when the scenario was stored

    def load(self, choice: Choice, base: type[P]) -> Plugin[P]:
        """Load the choice and build it once, so that every mistake shows before a run starts."""
        stored = self.defaults.get(base.kind.split()[0], {})
        with self._loaded(_or_alternative(choice, base, stored), base) as (code, cls):
            settings = {**inherited_defaults(cls, stored), **choice.settings}
            for key, (value, hint) in annotated_settings(cls, choice.name, settings).items():
                kind = _pluggable_kind(hint)
                try:
                    named = key in settings or not (kind and isinstance(value, kind))
                    if kind and value is not None and named:
                        settings[key] = self.load(Choice.of(value), kind)
                    else:
                        checked = converted(value, hint)
                        settings |= {key: checked} if is_built_in(code) else {}
                except ValueError as error:
                    invalid = isinstance(error, ValidationError) and error.errors()[0]["msg"]
                    place = f"{choice.name}, {key} = {value!r:.200}"
                    raise InputError(f"{place}: {invalid or error}") from None
            at_default = tuple(key for key in settings if same(settings[key], default(cls, key)))
            plugin: Plugin[P] = Plugin(choice.label, code, settings, at_default)
            _check_module_names(plugin)
            plugin.build()
        return plugin

    def list_settings(self, choice: Choice, base: type[P]) -> set[str]:
        """The names of the choice's settings whose type is a list."""
        with self._loaded(choice, base) as (_, cls):
            found = annotated_settings(cls, choice.name, choice.settings)
            return {key for key in choice.settings if takes_list(cls, key, *found[key])}

    def is_a(self, choice: Choice, base: type[Pluggable]) -> bool:
        """Whether the choice names a class of this kind that can be loaded."""
        with suppress(InputError), self._loaded(choice, base):
            return True
        return False

    @contextmanager
    def _loaded(self, choice: Choice, base: type[P]) -> Iterator[tuple[Code, type]]:
        try:
            code = _locate(choice.target, base, self.folder, self.files)
            scope = Plugin(choice.label, code, {}).scope()
            with scope.entered(), TimeLimit(self.timeout).enforced():
                cls = load_class(code)
                if not (isinstance(cls, type) and issubclass(cls, base)):
                    kind = base.__name__.removeprefix("Base")
                    raise InputError(f"{choice.name} is not a subclass of {kind}")
                yield code, cls
        except InputError:
            raise
        except (Exception, SystemExit, OutOfTime) as error:
            raise InputError(f"{choice.name} failed to load:\n{own_traceback(error)}") from None


def _or_alternative(choice: Choice, base: type[P], stored: Mapping[str, Any]) -> Choice:
    """The choice, with a built-in name replaced by its `alternative` if the settings need that."""
    cls = built_ins(base).get(choice.key) if isinstance(choice.target, str) else None
    if cls is None or cls.alternative is None:
        return choice
    only_there = signature(cls.alternative).parameters.keys() - signature(cls).parameters.keys()
    if only_there.isdisjoint({**stored.get(cls.name, {}), **choice.settings}):
        return choice
    return Choice(cls.alternative, choice.settings)


def _check_module_names(plugin: Plugin[Any]) -> None:
    """A class and its parts share one set of modules, so a name must mean one file."""
    roots: dict[str, Path] = {}
    for source in plugin.sources():
        for name in sorted(source.module_names()):
            if (first := roots.setdefault(name, source.root)).resolve() != source.root.resolve():
                raise InputError(f"{first} and {source.root} both have a module {name}: rename one")


def _pluggable_kind(annotation: Any) -> Any:
    options = (annotation, *typing.get_args(annotation))
    return next((kind for kind in options if Pluggable in getattr(kind, "__mro__", ())), None)


def _locate(target: str | type, base: type[P], folder: Path, files: tuple[str, ...]) -> Code:
    known = built_ins(base)
    if isinstance(target, type):
        if target in known.values():
            return Installed.of(target)
        with USER_CODE:
            return dumps_with_code(target)
    if ":" not in target:
        if cls := known.get(Choice(target).key):
            return Installed.of(cls)
        offered = installed(base)
        if target not in offered:
            hint = did_you_mean(target, [*known, *offered])
            if target.endswith(".py"):
                hint = f"name the class too, as in {target}:Mine"
            raise InputError(f"unknown {base.kind} {target!r}: {hint}")
        target = offered[target]
    where, _, name = target.rpartition(":")
    if where.endswith(".py"):
        return sources_of_file(folder / Path(where).expanduser(), name, files)
    with USER_CODE:
        return sources_of_module(where, name, folder, files) or Installed(where, name)
