"""A role as bytes, for a checkpoint."""

from typing import Any

from dynvcg.errors import DynvcgError
from dynvcg.plugins import pickling
from dynvcg.plugins.scope import Scope


class UnsavableError(DynvcgError):
    """A strategy or mechanism holds something that can't be pickled."""


def save_role(role: object, scope: Scope, *given: object) -> bytes:
    """Pickle a role, without the `given` objects that `load_role` will be given again."""
    try:
        with scope.entered():
            return pickling.dumps(role, [scope, *given])
    except Exception as error:
        raise UnsavableError(f"{role} can't be pickled: {error}") from None


def load_role(saved: bytes, scope: Scope, *given: object) -> Any:
    with scope.entered():
        return pickling.loads(saved, [scope, *given])
