"""Write a scenario as one TOML file that needs no other, with every default written out."""

import datetime
import json
import os.path
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from dynvcg.errors import InputError
from dynvcg.model.items import ItemModel
from dynvcg.model.market import Auction, RelativeNoise
from dynvcg.plugins.base import Choice
from dynvcg.protocol.network import Network
from dynvcg.scenario import toml_text
from dynvcg.scenario.changes import dotted
from dynvcg.scenario.defaults import current_defaults
from dynvcg.scenario.loading import load
from dynvcg.scenario.scenario import STUDY_TABLES, Scenario, Seat
from dynvcg.scenario.schema import FORMAT, validate
from dynvcg.scenario.tables.reading import pack, unpacked

READABLE_ENTRIES = 50_000  # a larger market's tables are packed
_MAY_NAME_FILES = ("mechanism", "strategy", "members", *STUDY_TABLES)


def dumps(scenario: Scenario) -> str:
    """TOML that loads to the same numbers, bit for bit. A listed market is written as tables."""
    model, auction = scenario.model, scenario.model.auction
    if isinstance(model, ItemModel) or scenario.changes:
        return dumps_as_written(scenario)
    seats = zip(auction.bidders, scenario.seats, model.rewards, strict=True)
    market = {"states": auction.states, "actions": auction.actions, "receives": _receives(auction)}
    tables = {
        "market": {**market, "transitions": model.kernel},
        "seller": {"rewards": model.seller_rewards},
        "bidders": [{"name": name, **_seat(seat), "rewards": table} for name, seat, table in seats],
    }
    return _text(scenario, tables)


def dumps_as_written(scenario: Scenario) -> str:
    """TOML with the market in the user's own keys, which a study may vary or draw again."""
    written, checked = scenario.document, validate(scenario.document)
    market, seller = dict(written["market"]), dict(written.get("seller", {}))
    bidders = [{"strategy": "truthful", **entry} for entry in written["bidders"]]
    market["smoothing"] = checked.market.smoothing
    if checked.market.random:
        market["random"] = checked.market.random.model_dump()
    elif checked.market.items:
        market = portable(market, None)  # a market of items has no packed tables
    else:
        _include_tables(scenario, market, seller, bidders)
    parts = {"noise": checked.noise, "market": market, "seller": seller, "bidders": bidders}
    return _text(scenario, parts)


def _include_tables(
    scenario: Scenario,
    market: dict[str, Any],
    seller: dict[str, Any],
    bidders: list[dict[str, Any]],
) -> None:
    """Replace each file's name, and each packed table, by its numbers."""
    model = load(scenario, {"market.smoothing": None}).model
    market |= {"states": model.auction.states, "actions": model.auction.actions}
    swapped = market.get("layout") == "pymdptoolbox"
    firsts = np.cumsum([0, *(int(entry.get("count", 1)) for entry in bidders[:-1])])
    for section, key, table in (
        (market, "transitions", model.kernel.swapaxes(0, 1) if swapped else model.kernel),
        (seller, "rewards", model.seller_rewards),
        *((entry, "rewards", model.rewards[i]) for entry, i in zip(bidders, firsts, strict=True)),
    ):
        if key in section:
            content = unpacked(section[key], scenario.loader.folder, key)
            sparse = isinstance(content, list) and hasattr(content[0], "toarray")
            section[key] = table if isinstance(content, str) or sparse else content


def _changes(scenario: Scenario) -> Iterator[dict[str, Any]]:
    """The [[changes]], in which each table that was read from a file is written out."""
    for change in scenario.document.get("changes", ()):
        keys: dict[str, Any] = {}
        for path, value in dotted(change["set"]):
            is_file = isinstance(value, str) and path.endswith(("transitions", "rewards"))
            keys |= _tables_in(scenario, path, value) if is_file else {path: value}
        yield {"at": change["at"], "set": keys}


def _tables_in(scenario: Scenario, path: str, file: str) -> dict[str, Any]:
    changed = load(scenario, {"changes": None, path: file})
    written, part = deepcopy(dict(changed.document)), path.split(".")[0]
    market, seller, bidders = written["market"], written.get("seller", {}), written["bidders"]
    names = {
        f"bidders.{json.dumps(own['name'])}": own for own in bidders if own.get("rewards") == file
    }
    _include_tables(changed, market, seller, bidders)
    if part == "bidders":
        return {f"{name}.rewards": own["rewards"] for name, own in names.items()}
    return {path: market["transitions"] if part == "market" else seller["rewards"]}


def _text(scenario: Scenario, parts: Mapping[str, Any]) -> str:
    """The whole file. `parts` holds the keys of `market`, `seller`, `bidders` and `noise`."""
    model, value_range = scenario.model, scenario.model.auction.value_range
    packed = model.kernel.size + model.rewards.size > READABLE_ENTRIES

    def section(header: str, keys: Mapping[str, Any], name: str = "") -> str:
        stored = {}
        for key, value in keys.items():
            if key in ("transitions", "rewards") and isinstance(value, np.ndarray):
                stored[key] = pack(value) if packed else value
            elif value is not None:
                folder = scenario.loader.folder if (name or key) in _MAY_NAME_FILES else None
                stored[key] = portable(value, folder)
        return toml_text.section(header, stored)

    in_range = model.rewards.min() >= 0 and model.rewards.max() <= 1
    top = {
        "format": FORMAT,
        "name": scenario.name,
        "description": scenario.document.get("description"),
        "rounds": scenario.rounds,
        "seed": scenario.seed,
        "sampling": scenario.sampling,
        "value_range": value_range if in_range or value_range != (0, 1) else None,
        "noise": parts.get("noise"),
        "value_known": scenario.value_known,
        "timeout": scenario.loader.timeout,
        "files": scenario.loader.files or None,
    }
    seller = {"deadline": scenario.deadline, "missing": scenario.missing, **parts["seller"]}
    mechanism = {"name": scenario.mechanism.target, **scenario.mechanism.settings}
    sections = [
        section("# A dynvcg scenario. Settings that are left out come from [defaults].", top),
        section("[market]", parts["market"]),
        section("[seller]", seller),
        section("[mechanism]", mechanism, "mechanism"),
        *(section("[[bidders]]", entry) for entry in parts["bidders"]),
        *(section("[[changes]]", change) for change in _changes(scenario)),
        *(section(f"[{s}]", getattr(scenario, s), s) for s in STUDY_TABLES if getattr(scenario, s)),
    ]
    for kind, by_name in current_defaults().items():
        recorded = scenario.loader.defaults.get(kind, {})
        sections.append(section(f"[defaults.{kind}]", {**by_name, **recorded}))
    return "\n".join(sections)


def write_new(path: Path, text: str) -> Path:
    """Write a scenario file, unless the path exists."""
    path = path.expanduser()
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} exists already: choose another name, or remove it") from None
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}") from None
    return path


def portable(value: Any, folder: Path | None) -> Any:
    """Plain values, with classes by name and files by their absolute paths."""
    if isinstance(value, Choice):
        value = {"name": value.target, **value.settings} if value.settings else value.target
    if isinstance(value, RelativeNoise):
        value = vars(value)
    if hasattr(value, "toarray"):  # scipy.sparse
        value = value.toarray()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Fraction):
        return float(value)
    if isinstance(value, Mapping):
        return {key: portable(v, folder) for key, v in value.items() if v is not None}
    if isinstance(value, list | tuple):
        numbers = toml_text.only_numbers(value)
        return list(value) if numbers else [portable(entry, folder) for entry in value]
    if isinstance(value, type):
        built_in = value.__module__.startswith("dynvcg.") and vars(value).get("name")
        return built_in or f"{value.__module__}:{value.__qualname__}"
    if isinstance(value, str) and folder and (found := re.fullmatch(r"(.+):([\w.]+)", value)):
        file = folder / os.path.expanduser(found[1].removesuffix(".py") + ".py")  # noqa: PTH111
        if found[1].endswith(".py") or os.path.isfile(file):  # noqa: PTH113  (these never raise)
            return f"{os.path.abspath(file)}:{found[2]}"  # noqa: PTH100  (keeps symbolic links)
    if isinstance(value, str) and folder and value.lower().endswith((".csv", ".xlsx", ".npy")):
        file = folder / os.path.expanduser(value)  # noqa: PTH111
        return os.path.abspath(file) if os.path.isfile(file) else value  # noqa: PTH100, PTH113
    plain = isinstance(value, str | int | float | datetime.date | datetime.time)
    return value if plain else repr(value)


def _receives(auction: Auction) -> list[dict[str, str]] | None:
    if auction.receives is None:
        return None
    return [
        {auction.bidders[i]: f"bundle {bundles[i]}" for i in np.flatnonzero(bundles)}
        for bundles in auction.receives.T
    ]


def _seat(seat: Seat) -> dict[str, Any]:
    perfect = asdict(Network())
    link = {key: value for key, value in asdict(seat.network).items() if value != perfect[key]}
    return {**vars(seat), "network": link or None, "limits": None, **seat.limits.given()}
