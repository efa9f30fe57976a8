"""Read [[changes]]: build the true market that holds from each of their rounds on."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from dynvcg.errors import InputError
from dynvcg.limits import MAX_ENTRIES
from dynvcg.model.items import ItemModel
from dynvcg.model.market import Model
from dynvcg.scenario.markets.building import build_model
from dynvcg.scenario.overrides import overridden
from dynvcg.scenario.roster import Roster
from dynvcg.scenario.schema import Document, validate

_VALUES = ("values", "marginal_values", "bundles", "externalities", "rewards", "spread")
_CHANGEABLE = (
    *(f"bidders.*.{key}" for key in _VALUES),
    *("market.transitions", "market.smoothing", "market.random.seed"),
    *("seller.reserve", "seller.rewards"),
)


def changed_models(
    written: Mapping[str, Any], document: Document, first: Model, folder: Path
) -> tuple[tuple[int, Model], ...]:
    """Each change's round and market, in order of time. A change builds on the earlier ones."""
    size = first.kernel.size + first.rewards.size
    if len(document.changes) > (most := 4 * MAX_ENTRIES // size):
        raise InputError(f"changes: a market of this size can have {most:,}, to fit in memory")
    written = {key: value for key, value in written.items() if key != "changes"}
    models = []
    for number, change in sorted(enumerate(document.changes), key=lambda pair: pair[1].at):
        try:
            written = overridden(written, dict(dotted(change.set)))
            changed = validate(written)
            model = build_model(changed, Roster(changed), folder)
            _require_same_shape(first, model)
        except InputError as error:
            raise InputError(f"changes.{number} (at {change.at:,}): {error}") from None
        models.append((change.at, model))
    return tuple(models)


def dotted(keys: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The keys and values of `set`. TOML reads a dotted key without quotes as nested tables."""
    for key, value in keys.items():
        for path, leaf in [(key, value)] if "." in key else _leaves(key, value):
            if not any(fnmatchcase(f"{path}.", f"{pattern}.*") for pattern in _CHANGEABLE):
                raise InputError(
                    f"{path!r} can't change during a run. A change may set a bidder's values, "
                    "market.transitions, seller.reserve or seller.rewards. To let a bidder come "
                    "or go, give her `joins` or `leaves`"
                )
            yield path, leaf


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not (isinstance(value, Mapping) and value):
        yield path, value
        return
    for key, inner in value.items():
        yield from _leaves(f"{path}.{key}", inner)


def _require_same_shape(first: Model, model: Model) -> None:
    for (what, before), after in zip(_shape(first).items(), _shape(model).values(), strict=True):
        if not np.array_equal(before, after):
            raise InputError(
                f"it would alter the market's shape: {what}. Only numbers may change, so write "
                "the same keys from the start, with 0 for a value that comes later"
            )


def _shape(model: Model) -> dict[str, Any]:
    auction, unlisted = model.auction, isinstance(model, ItemModel)
    items = model.auction.items if isinstance(model, ItemModel) else None
    return {
        "its states": auction.states,
        "its allocations": [unlisted, *auction.actions],
        "who receives what": auction.receives if items is None else items.wanted,
        "the bundles that bidders want": items.bundle_names if items else (),
        "its rules of transition": items.moves.rules if items else (),
        "whose purchases follow which rule": getattr(items and items.moves, "rule_of", ()),
    }
