"""Find a chosen class, check its settings, and pack both for any process to build."""

import typing
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, TypeVar

from dynvcg.errors import InputError, did_you_mean
from dynvcg.plugins.base import Choice, Pluggable
from dynvcg.plugins.plugin import Code, Installed, Pickled, Plugin, Sources, own_traceback, same
from dynvcg.plugins.scope import Scope
from dynvcg.plugins.settings import (
    annotations,
    can_set,
    class_defaults,
    converted,
    default,
    setting,
    takes_list,
)
from dynvcg.plugins.sources import sources_of_file, sources_of_module
from dynvcg.plugins.watchdog import Hang, watchdog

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


def resolve(
    choice: Choice,
    base: type[P],
    folder: Path = Path(),
    files: tuple[str, ...] = (),
    timeout: float = 60.0,
) -> Plugin[P]:
    """Load the choice and build it once, so that every mistake shows before a run starts.

    Paths are relative to `folder`; `files` travel with a user's code.
    """
    with _loaded(choice, base, folder, files, timeout) as (code, cls):
        settings, attributes = dict(choice.settings), []
        given = _body_settings(cls, choice.name) | settings
        for key, hint in annotations(cls, choice.name, given).items():
            with setting(choice.name, key, value := given[key]):
                kind = _pluggable_kind(hint)
                if kind and value is not None and (key in settings or not isinstance(value, kind)):
                    settings[key] = resolve(Choice.of(value), kind, folder, files, timeout)
                    continue
                checked = converted(value, hint)
                if key not in settings:
                    attributes.append(key)
                elif isinstance(code, Installed):  # one loaded anew converts its settings anew
                    settings[key] = checked
        usual = tuple(key for key, value in settings.items() if same(value, default(cls, key)))
        plugin: Plugin[P] = Plugin(choice.label, code, settings, tuple(attributes), usual)
        plugin.build()
    return plugin


def list_settings(
    choice: Choice, base: type[P], folder: Path, files: tuple[str, ...], timeout: float
) -> set[str]:
    """Those of the choice's settings that are meant to be lists."""
    with _loaded(choice, base, folder, files, timeout) as (_, cls):
        given = _body_settings(cls, choice.name) | dict(choice.settings)
        hints = annotations(cls, choice.name, given)
        return {key for key in choice.settings if takes_list(cls, key, given[key], hints[key])}


@contextmanager
def _loaded(
    choice: Choice, base: type[P], folder: Path, files: tuple[str, ...], timeout: float
) -> Iterator[tuple[Code, type]]:
    try:
        code = _locate(choice.target, base, folder, files)
        with watchdog(timeout, lambda: None):
            own = isinstance(code, Sources) and Scope(code.files, code.unpacked).entered()
            with own or nullcontext():
                cls = code.load()
            if not (isinstance(cls, type) and issubclass(cls, base)):
                raise InputError(f"{choice.name} is not a subclass of {base.__name__}")
            yield code, cls
    except InputError:
        raise
    except (Exception, SystemExit, Hang) as error:
        raise InputError(f"{choice.name} failed to load:\n{own_traceback(error)}") from None


def _body_settings(cls: type, label: str) -> dict[str, Any]:
    found = class_defaults(cls)
    for key in found:
        if not can_set(cls, key):
            raise InputError(
                f"{label} sets {key!r} in its body, which its parent's constructor would replace: "
                f"pass it on instead, as in super().__init__({key}=...)"
            )
    return found


def _pluggable_kind(annotation: Any) -> Any:
    options = (annotation, *typing.get_args(annotation))
    return next((kind for kind in options if Pluggable in getattr(kind, "__mro__", ())), None)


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
