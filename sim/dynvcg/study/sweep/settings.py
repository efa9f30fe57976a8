"""The [sweep] table of a scenario."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dynvcg.plugins.base import Choice
from dynvcg.study.common.settings import Settings


def _with_dotted_keys(grid: Any, prefix: str = "") -> Any:
    """Flatten nested tables, which is how TOML reads `mechanism.epsilon = [...]`."""
    if not isinstance(grid, Mapping):
        return grid
    flat: dict[str, Any] = {}
    for key, values in grid.items():
        if isinstance(values, Mapping):
            flat |= _with_dotted_keys(values, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = values.tolist() if hasattr(values, "tolist") else values
    return flat


class SweepSettings(Settings):
    grid: Annotated[dict[str, list[Any]], BeforeValidator(_with_dotted_keys)] = Field(default={})


def as_text(value: object) -> str:
    """A value of the grid, as tables and findings show it."""
    if isinstance(value, type | Choice) or (isinstance(value, Mapping) and "name" in value):
        return Choice.of(value).label
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={as_text(entry)}" for key, entry in value.items()) or "{}"
    return f"{value:,}" if type(value) is int else str(value)
