"""A role as bytes, for a checkpoint."""

from dynvcg.errors import DynvcgError
from dynvcg.plugins.pickling import dumps


class UnsavableError(DynvcgError):
    """A strategy or mechanism holds something that can't be pickled."""


def save_role(role: object) -> bytes:
    try:
        return dumps(role)
    except Exception as error:
        raise UnsavableError(f"{role} can't be pickled: {error}") from None
