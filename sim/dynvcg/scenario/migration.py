"""Bring a scenario of an earlier format up to date, so that it means what it meant."""

import tomllib
from pathlib import Path
from typing import Any


def migrated(document: dict[str, Any]) -> dict[str, Any]:
    """Format 1 left defaults out, so it gets those of release 0.1.0."""
    if document.get("format") != 1:
        return document
    old = tomllib.loads(Path(__file__).with_name("format-1.toml").read_text("utf-8"))
    for key, value in document.items():
        both_tables = isinstance(value, dict) and isinstance(old.get(key), dict)
        old[key] = old[key] | value if both_tables else value
    return old | {"format": 2}
