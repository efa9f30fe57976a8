"""A role as bytes, and back."""

from typing import Any

from dynvcg.errors import DynvcgError
from dynvcg.plugins.pickling import dumps, loads_afresh
from dynvcg.plugins.plugin import Plugin


class UnsavableError(DynvcgError):
    """A strategy or mechanism holds something that can't be pickled."""


def save_role(role: object) -> bytes:
    try:
        return dumps(role)
    except Exception as error:
        raise UnsavableError(f"{role} can't be pickled: {error}") from None


def restore_role(saved: bytes, plugin: Plugin[Any] | None) -> Any:
    for sources in plugin.sources() if plugin else ():
        sources.unpacked()  # for imports inside functions
    return loads_afresh(saved)
