"""Find a chosen class, check its settings, and pack both for any process to build."""

import inspect
import typing
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from dynvcg.errors import InputError, did_you_mean
from dynvcg.plugins.base import Choice, Pluggable
from dynvcg.plugins.plugin import Code, Installed, Pickled, Plugin, own_traceback
from dynvcg.plugins.sources import sources_of_file, sources_of_module

P = TypeVar("P", bound=Pluggable)
_STRICT = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)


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


def resolve(
    choice: Choice, base: type[P], folder: Path = Path(), files: tuple[str, ...] = ()
) -> Plugin[P]:
    """Load the choice and build it once, so that every mistake shows before a run starts.

    Paths are relative to `folder`; `files` travel with a user's code.
    """
    try:
        code = _locate(choice.target, base, folder, files)
        cls = code.load()
        if not (isinstance(cls, type) and issubclass(cls, base)):
            raise InputError(f"{choice.name} is not a subclass of {base.__name__}")
        plugin: Plugin[P] = Plugin(choice.label, code, _check(choice, cls, folder, files))
        plugin.build()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{choice.name} failed to load:\n{own_traceback(error)}") from None
    return plugin


def _locate(target: str | type, base: type[P], folder: Path, files: tuple[str, ...]) -> Code:
    known = built_ins(base)
    if isinstance(target, type):
        built_in = target in known.values()
        return Installed(target.__module__, target.__name__) if built_in else Pickled.of(target)
    if ":" not in target:
        if cls := known.get(target.strip().casefold().replace("_", "-")):
            return Installed(cls.__module__, cls.__name__)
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
    return sources_of_module(where, name, folder, files)


def _check(choice: Choice, cls: type, folder: Path, files: tuple[str, ...]) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters
    named = {k: p for k, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for key in choice.settings:
        if key not in named and not takes_any:
            raise InputError(f"{choice.name} has no setting {key!r}: {did_you_mean(key, named)}")
    for key, parameter in named.items():
        if parameter.default is parameter.empty and key not in choice.settings:
            raise InputError(f"{choice.name} needs the setting {key!r}")
    settings = dict(choice.settings)
    for key, value in choice.settings.items():
        if key not in named or named[key].annotation is inspect.Parameter.empty:
            continue
        try:
            settings[key] = _convert(value, named[key].annotation, folder, files)
        except ValueError as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise InputError(f"{choice.name}, {key} = {value!r}: {cause}") from None
    return settings


def _convert(value: object, annotation: Any, folder: Path, files: tuple[str, ...]) -> object:
    if isinstance(annotation, str):  # postponed annotations are not evaluated
        return value
    for option in (annotation, *typing.get_args(annotation)):
        if Pluggable in getattr(option, "__mro__", ()) and value is not None:
            return resolve(Choice.of(value), option, folder, files)
    return _adapter(annotation).validate_python((value,))[0]


@cache
def _adapter(annotation: Any) -> TypeAdapter[tuple[Any]]:
    return TypeAdapter(tuple[annotation], config=_STRICT)  # wrapped: dataclasses refuse a config
