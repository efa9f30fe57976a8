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


def annotations(cls: type, label: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The annotation of each given setting. Refuses those that are unknown or missing."""
    every = inspect.signature(cls).parameters.values()
    named = {p.name: p for p in every if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in every)
    for key in settings:
        if key not in named and not takes_any:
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
