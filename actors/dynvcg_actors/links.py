"""The seller's link to an actor, and waiting for actors in general."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from dynvcg.errors import DynvcgError, RoleLostError
from dynvcg.protocol.frames import pack, unpack
from dynvcg.protocol.links import Reply
from dynvcg.protocol.messages import Message

PATIENCE = 3600.0  # seconds for one frame, in case a strategy hangs where no signal reaches it


def fetch(pending: Any, who: str, patience: float = PATIENCE) -> Any:
    """An actor's answer. Its errors arrive as they were raised, and its death as RoleLostError."""
    try:
        return ray.get(pending, timeout=patience)
    except GetTimeoutError:
        raise DynvcgError(f"The actor of {who} gave no answer in {patience:g} s.") from None
    except RayTaskError as error:
        if isinstance(error.cause, DynvcgError):
            raise error.cause from None
        if not isinstance(error.cause, RayError):
            raise
    except RayError:
        pass
    raise RoleLostError(f"The actor of {who} died.")


def as_answer(messages: Sequence[Message], deliveries: Sequence[Any] = ()) -> Any:
    """What an actor returns. Bare bytes are Ray's fastest type."""
    header, columns = pack(messages)
    return (header, columns, deliveries) if columns or deliveries else header


class Store:
    """Puts a column in Ray's object store once, however many links send it."""

    _column: Any = None

    def put(self, column: Any) -> Any:
        if column is not self._column:
            self._column, self._reference = column, ray.put(column)
        return self._reference


@dataclass
class RayLink:
    actor: Any
    who: str
    size: int
    store: Store
    patient: bool = True  # whether to wait until side messages have been delivered

    def send(self, messages: Sequence[Message]) -> Reply:
        header, columns = pack(messages)
        return _Pending(self, self.actor.handle.remote(header, *map(self.store.put, columns)))


@dataclass
class _Pending:
    link: RayLink
    reference: Any

    def ready(self) -> bool:
        return bool(ray.wait([self.reference], timeout=0)[0])

    def get(self) -> Any:
        answer = fetch(self.reference, self.link.who)
        if isinstance(answer, bytes):
            return unpack(answer)
        header, columns, deliveries = answer
        if deliveries and self.link.patient:  # empty acknowledgements: the notes went elsewhere
            fetch(list(deliveries), f"an ally of {self.link.who}")
        return unpack(header, *columns)
