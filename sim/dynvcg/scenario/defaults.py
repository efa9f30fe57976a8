"""The default settings of every built-in class, as a stored scenario records them."""

import inspect
from functools import cache
from typing import Any

from dynvcg.plugins.base import Pluggable
from dynvcg.plugins.catalogue import built_ins


@cache
def current_defaults() -> dict[str, dict[str, dict[str, Any]]]:
    """The defaults, keyed by kind (such as `mechanism`), then class name, then setting."""
    from dynvcg.mechanisms import base, bounds, floors, prices, schedules  # these load numba
    from dynvcg.strategies.base import Strategy

    kinds: tuple[type[Pluggable], ...] = (
        *(base.BaseMechanism, schedules.Schedule, bounds.Bounds, floors.Floor, prices.PriceRule),
        Strategy,
    )
    return {
        kind.kind.split()[0]: {
            name: found for name, cls in built_ins(kind).items() if (found := _defaults(cls))
        }
        for kind in kinds
    }


def _defaults(cls: type) -> dict[str, Any]:
    """A constructor's defaults. A default that is itself a built-in class appears by name."""
    return {
        key: parameter.default.name
        if isinstance(parameter.default, Pluggable)
        else parameter.default
        for key, parameter in inspect.signature(cls).parameters.items()
        if parameter.default not in (parameter.empty, None)
    }
