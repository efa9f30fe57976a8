"""The seller's link to an actor, and waiting for actors in general."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from dynvcg.errors import DynvcgError, RoleLostError
from dynvcg.protocol.frames import pack, unpack
from dynvcg.protocol.links import Reply
from dynvcg.protocol.messages import Message

ACTOR_TIMEOUT = 3600.0  # seconds for one frame, in case a strategy hangs where no signal reaches it


def fetch(pending: Any, who: str, timeout: float = ACTOR_TIMEOUT) -> Any:
    """An actor's answer. Its errors arrive as they were raised, and its death as RoleLostError."""
    try:
        return ray.get(pending, timeout=timeout)
    except GetTimeoutError:
        raise DynvcgError(f"The actor of {who} gave no answer in {timeout:g} s.") from None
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


class Host(NamedTuple):
    """An actor, its name in error messages, and the number of roles in it."""

    actor: Any
    who: str
    size: int


@dataclass
class RayLink:
    hosts: Sequence[Host]
    waits_for_notes: bool = True  # whether a reply waits until allies have received their notes

    @cached_property
    def size(self) -> int:
        return sum(host.size for host in self.hosts)

    def send(self, messages: Sequence[Message]) -> Reply:
        stored: dict[int, Any] = {}  # a column goes to the object store once, for all hosts
        calls, first = [], 0
        for host in self.hosts:
            header, columns = pack(messages[first : first + host.size])
            stored |= {id(c): ray.put(c) for c in columns if id(c) not in stored}
            calls.append(host.actor.handle.remote(header, *(stored[id(c)] for c in columns)))
            first += host.size
        return _Pending(self, calls, small=not stored)


@dataclass
class _Pending:
    link: RayLink
    calls: list[Any]
    small: bool

    def ready(self, wait: float = 0) -> bool:
        return not ray.wait(self.calls, num_returns=len(self.calls), timeout=wait)[1]

    def get(self) -> Iterator[Any]:
        for host, answer in zip(self.link.hosts, self._answers(), strict=True):
            header, columns, deliveries = (answer, (), ()) if isinstance(answer, bytes) else answer
            if deliveries and self.link.waits_for_notes:
                fetch(list(deliveries), f"an ally of {host.who}")
            yield from unpack(header, *columns)

    def _answers(self) -> Iterable[Any]:
        """Fetch small answers together. Fetch large ones, or after a failure, host by host."""
        if self.small:
            with suppress(RayError):
                return list(ray.get(self.calls))  # a timeout is slow, and the driver has its own
        return map(fetch, self.calls, (host.who for host in self.link.hosts))
