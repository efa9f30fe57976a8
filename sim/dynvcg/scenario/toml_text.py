"""Write TOML with one line for each key, and one line for each row of a table of numbers.

tomli-w writes the single values. It can't write a whole scenario, because it moves nested tables
behind the other keys, and the order of keys sets the order of a sweep's cells and of sums.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tomli_w


def section(header: str, keys: Mapping[str, Any]) -> str:
    """The header, then each key whose value is not None. An array has a line for each row."""
    lines = [f"{_key(key)} = {inline(value)}" for key, value in keys.items() if value is not None]
    return "\n".join([header, *lines, ""])


def only_numbers(values: Iterable[object]) -> bool:
    """Whether all are plain numbers, which Python and TOML write in the same way."""
    return set(map(type, values)) <= {int, float}


def inline(value: Any) -> str:
    """One value, as it is written after `=`."""
    if isinstance(value, np.ndarray):
        return "[\n" + "".join(f"  {row},\n" for row in value.tolist()) + "]"
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_key(key)} = {inline(entry)}" for key, entry in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return "[" + ", ".join(map(str if only_numbers(value) else inline, value)) + "]"
    if isinstance(value, bytes):  # base64, in the quotes that are quickest to read
        return f"'{value.decode()}'"
    return tomli_w.dumps({"_": value})[len("_ = ") : -1]


def _key(key: object) -> str:
    return str(key) if re.fullmatch(r"[A-Za-z0-9_-]+", str(key)) else inline(str(key))
