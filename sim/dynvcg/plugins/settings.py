"""Check a class's settings against its constructor."""

import inspect
import typing
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from dynvcg.errors import InputError, did_you_mean

_UNSET = inspect.Parameter.empty


def annotated_settings(
    cls: type, label: str, given: Mapping[str, Any]
) -> dict[str, tuple[Any, Any]]:
    """The value and annotation of each setting that is given, or set in the class's body."""
    named, settings = _parameters(cls), {**_class_defaults(cls), **given}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(cls).parameters.values())
    for key in (key for key in settings if key not in named and not takes_any):
        if key in given:
            raise InputError(f"{label} has no setting {key!r}: {did_you_mean(key, named)}")
        raise InputError(
            f"{label} sets {key!r} in its body, which its parent's constructor would replace: "
            f"pass it on instead, as in super().__init__({key}=...)"
        )
    hints = dict.fromkeys(settings, Any)
    names = getattr(inspect.getattr_static(cls, "__init__"), "__globals__", {})
    for key, parameter in named.items():
        if key not in settings and parameter.default is _UNSET:
            raise InputError(f"{label} needs the setting {key!r}")
        if key in settings and parameter.annotation is not _UNSET:
            with suppress(NameError):  # the type is imported only for type checkers
                written = SimpleNamespace(__annotations__={key: parameter.annotation})
                hints |= typing.get_type_hints(written, names, include_extras=True)
    return {key: (value, hints[key]) for key, value in settings.items()}


def _class_defaults(cls: type) -> dict[str, Any]:
    """The inherited settings to which a subclass gives a new default in its body."""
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


def inherited_defaults(cls: type, by_name: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The given defaults of the class's built-in ancestor, unless a subclass has its own."""
    settings = set(_parameters(cls))
    for ancestor in cls.__mro__:
        body = vars(ancestor)
        if ancestor.__module__.startswith("dynvcg.") and "name" in body:
            return {k: v for k, v in by_name.get(body["name"], {}).items() if k in settings}
        settings -= body.keys()
        if "__init__" in body and "__dataclass_fields__" not in body:
            break
    return {}


def default(cls: type, key: str) -> Any:
    parameter = _parameters(cls).get(key)
    return _class_defaults(cls).get(key, parameter.default if parameter else _UNSET)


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
    """The value as the annotated type. Raises pydantic's ValidationError, a ValueError."""
    return _adapter(annotation).validate_python((value,))[0]


@lru_cache(maxsize=256)
def _adapter(annotation: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter  # slow to import, and most actors don't need it

    config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    return TypeAdapter(tuple[annotation], config=config)  # a bare dataclass would refuse a config
