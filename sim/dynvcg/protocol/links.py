"""How the seller reaches the other roles. Ray's link is in `dynvcg_actors`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from dynvcg.protocol.messages import Message


class Role(Protocol):
    def handle(self, message: Any) -> Message: ...


class Reply(Protocol):
    def ready(self, wait: float = 0) -> bool:
        """Whether `get` would return at once, after waiting up to this many seconds."""

    def get(self) -> Iterable[Any]:
        """One answer for each message sent. Ask once, in the order of sending."""


class Link(Protocol):
    """A way to one role, or to several."""

    @property
    def size(self) -> int:
        """How many roles are behind it."""

    def send(self, messages: Sequence[Message]) -> Reply:
        """Send each role its message, without waiting."""


@dataclass
class DirectLink:
    """A link to a role in this process."""

    role: Role
    size = 1

    def send(self, messages: Sequence[Message]) -> Reply:
        return _Call(self.role, messages[0])


@dataclass(slots=True)
class _Call:
    """Made when its answer is wanted, so that the answer is read while still in the cache."""

    role: Role
    message: Message

    def ready(self, wait: float = 0) -> bool:
        return True

    def get(self) -> Sequence[Any]:
        return (self.role.handle(self.message),)
