"""Check a class's settings against its constructor."""

import inspect
import typing
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from dynvcg.errors import InputError, did_you_mean

_CONFIG = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
_UNSET = inspect.Parameter.empty


def annotations(cls: type, label: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The annotation of each given setting. Refuses those that are unknown or missing."""
    named = _parameters(cls)
    for key in settings:
        if not can_set(cls, key):
            raise InputError(f"{label} has no setting {key!r}: {did_you_mean(key, named)}")
    for key, parameter in named.items():
        if parameter.default is parameter.empty and key not in settings:
            raise InputError(f"{label} needs the setting {key!r}")
    hints = dict.fromkeys(settings, Any)
    names = getattr(inspect.getattr_static(cls, "__init__"), "__globals__", {})
    for key in settings.keys() & named.keys():
        if named[key].annotation is not inspect.Parameter.empty:
            with suppress(NameError):  # postponed, and imported for type checkers alone
                written = SimpleNamespace(__annotations__={key: named[key].annotation})
                hints |= typing.get_type_hints(written, names, include_extras=True)
    return hints


def class_defaults(cls: type) -> dict[str, Any]:
    """Inherited settings that a subclass sets in its body, which the constructor would hide."""
    found: dict[str, Any] = {}
    for ancestor in reversed(cls.__mro__[:-1]):
        body = vars(ancestor)
        if "__dataclass_fields__" in body:
            declared = set(inspect.get_annotations(ancestor)) & _parameters(ancestor).keys()
        else:
            declared = set(_parameters(ancestor)) if "__init__" in body else set()
        found |= {key: body[key] for key in found.keys() & body.keys()}
        found |= dict.fromkeys(declared, _UNSET)
    return {k: v for k, v in found.items() if v is not _UNSET and not inspect.isdatadescriptor(v)}


def can_set(cls: type, key: str) -> bool:
    every = inspect.signature(cls).parameters.values()
    return any(p.name == key or p.kind is p.VAR_KEYWORD for p in every)


def default(cls: type, key: str) -> Any:
    parameter = _parameters(cls).get(key)
    return class_defaults(cls).get(key, parameter.default if parameter else _UNSET)


def takes_list(cls: type, key: str, value: object, annotation: Any) -> bool:
    """Whether a setting is itself a list: by its annotation, or else by its default."""
    if annotation is Any:
        return isinstance(default(cls, key), list | tuple)
    try:
        converted(value, annotation)
    except ValueError:
        return False
    return True


def _parameters(cls: type) -> dict[str, inspect.Parameter]:
    every = inspect.signature(cls).parameters.values()
    return {p.name: p for p in every if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def converted(value: object, annotation: Any) -> object:
    return _adapter(annotation).validate_python((value,))[0]


@contextmanager
def setting(label: str, key: str, value: object) -> Iterator[None]:
    """Name the setting in an error about its value."""
    try:
        yield
    except ValueError as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"{label}, {key} = {value!r:.200}: {cause}") from None


@lru_cache(maxsize=256)
def _adapter(annotation: Any) -> TypeAdapter[tuple[Any]]:
    return TypeAdapter(tuple[annotation], config=_CONFIG)  # wrapped: dataclasses refuse a config
