"""Messages on the wire: a msgpack header, with large columns beside it to spare a copy."""

from typing import Any

import msgpack
import numpy as np

from dynvcg.protocol.messages import Message

_KINDS = {kind.__name__: kind for kind in Message.__subclasses__()}
_KIND = "\0kind"  # no field of a message has this name
INLINE_BYTES = 1 << 15


def pack(content: object, inline: float = INLINE_BYTES) -> tuple[bytes, list[Any]]:
    """The header, and the columns of more than `inline` bytes. A shared column travels once."""
    columns: dict[int, tuple[int, Any]] = {}

    def encode(item: Any) -> object:
        if isinstance(item, Message):
            return {_KIND: type(item).__name__, **vars(item)}
        if isinstance(item, np.generic):
            return item.item()
        if not isinstance(item, np.ndarray) or item.dtype.hasobject:
            raise TypeError(f"a {type(item).__name__} can't travel in a message")
        if item.nbytes <= inline:
            return {_KIND: item.dtype.str, "shape": item.shape, "data": item.tobytes()}
        return {_KIND: columns.setdefault(id(item), (len(columns), item))[0]}

    return msgpack.packb(content, default=encode, buf_size=1024), [
        column for _, column in columns.values()
    ]


def unpack(header: bytes, *columns: Any) -> Any:
    """What `pack` was given. Arrays are read-only."""

    def decode(fields: dict[str, Any]) -> object:
        kind = fields.pop(_KIND, None)
        if kind is None:
            return fields
        if isinstance(kind, int):
            return columns[kind]
        if kind in _KINDS:
            return _KINDS[kind](**fields)
        return np.frombuffer(fields["data"], kind).reshape(fields["shape"])

    return msgpack.unpackb(header, object_hook=decode)
