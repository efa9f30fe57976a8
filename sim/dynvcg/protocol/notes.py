"""Notes between allies. A note holds only data, and arrives as an equal, separate copy."""

import pickle
from typing import Any

import numpy as np

_ARRAYS = (np.ndarray, np.ma.MaskedArray, np.recarray, np.matrix)


def pack_note(note: object) -> bytes:
    """Raises TypeError for anything that could not arrive equal."""
    return pickle.dumps(_plain(note))


def unpack_note(body: bytes) -> Any:
    return pickle.loads(body)


def _plain(item: Any) -> object:
    """An equal value without the sender's own classes, which an ally may not have."""
    if item is None or type(item) in (bool, int, float, complex, str, bytes):
        return item
    if (type(item) in _ARRAYS or isinstance(item, np.generic)) and not item.dtype.hasobject:
        return item
    if isinstance(item, dict):
        return {_plain(key): _plain(value) for key, value in item.items()}
    for container in (list, tuple, set, frozenset):
        if isinstance(item, container):
            return container(map(_plain, item))
    raise TypeError(
        f"a note can't hold {item!r:.80}. Use numbers, strings, lists, tuples, sets, "
        "dictionaries, and NumPy arrays without Python objects in them"
    )
