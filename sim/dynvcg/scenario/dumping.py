"""Write a scenario as one self-contained TOML file, with its market spelt out as tables."""

import datetime
import os.path
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from dynvcg.errors import InputError
from dynvcg.model.market import Auction, Floats
from dynvcg.plugins.base import Choice
from dynvcg.protocol.network import Network
from dynvcg.scenario.scenario import Scenario, Seat
from dynvcg.scenario.schema import FORMAT
from dynvcg.scenario.tables import pack

READABLE_ENTRIES = 50_000  # a larger market's tables are packed


def dumps(scenario: Scenario) -> str:
    """TOML that loads to the same scenario, bit for bit, from any folder."""
    model, auction = scenario.model, scenario.model.auction
    packed = model.kernel.size + model.rewards.size > READABLE_ENTRIES

    def section(header: str, keys: Mapping[str, Any], **tables: Floats) -> str:
        text = header + "\n" + "".join(_line(k, v, scenario.folder) for k, v in keys.items())
        return text + "".join(f"{key} = {_table(table, packed)}\n" for key, table in tables.items())

    in_range = model.rewards.min() >= 0 and model.rewards.max() <= 1
    top = {
        "format": FORMAT,
        "name": scenario.name,
        "description": scenario.document.get("description"),
        "rounds": scenario.rounds,
        "seed": scenario.seed,
        "value_range": auction.value_range if in_range or auction.value_range != (0, 1) else None,
        "timeout": scenario.timeout,
        "files": scenario.files or None,
    }
    market = {"states": auction.states, "actions": auction.actions, "receives": _receives(auction)}
    seller = {"deadline": scenario.deadline, "missing": scenario.missing}
    sections = [
        section("# A dynvcg scenario, with every table and default spelt out.", top),
        section("[market]", market, transitions=model.kernel),
        section("[seller]", seller, rewards=model.seller_rewards),
        section("[mechanism]", {"name": scenario.mechanism.target, **scenario.mechanism.settings}),
    ]
    for name, seat, rewards in zip(auction.bidders, scenario.seats, model.rewards, strict=True):
        sections.append(section("[[bidders]]", {"name": name, **_seat(seat)}, rewards=rewards))
    for study in ("tournament", "audit", "sweep"):
        if settings := getattr(scenario, study):
            sections.append(section(f"[{study}]", settings))
    return "\n".join(sections)


def write_new(path: Path, text: str) -> Path:
    """Write a scenario file, unless the path is taken."""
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


def inline(value: Any) -> str:
    """A plain value as TOML on one line, which tomli-w does not offer for lists and tables."""
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_key(key)} = {inline(entry)}" for key, entry in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    return tomli_w.dumps({"_": value})[len("_ = ") : -1]


def _key(key: object) -> str:
    return str(key) if re.fullmatch(r"[A-Za-z0-9_-]+", str(key)) else inline(str(key))


def _line(key: str, value: Any, folder: Path) -> str:
    if value is None:
        return ""
    own_names = key in ("states", "actions", "receives", "coalition", "description")
    return f"{_key(key)} = {inline(_portable(value, None if own_names else folder))}\n"


def _portable(value: Any, folder: Path | None) -> Any:
    """Plain values, with classes by name and `file.py:Class` by its absolute path."""
    if isinstance(value, Choice):
        value = {"name": value.target, **value.settings} if value.settings else value.target
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _portable(v, folder) for key, v in value.items() if v is not None}
    if isinstance(value, list | tuple):
        return [_portable(entry, folder) for entry in value]
    if isinstance(value, type):
        built_in = value.__module__.startswith("dynvcg.") and vars(value).get("name")
        return built_in or f"{value.__module__}:{value.__qualname__}"
    if isinstance(value, str) and folder and (found := re.fullmatch(r"(.+):([\w.]+)", value)):
        file = folder / os.path.expanduser(found[1].removesuffix(".py") + ".py")  # noqa: PTH111
        if found[1].endswith(".py") or os.path.isfile(file):  # noqa: PTH113  (these never raise)
            return f"{os.path.abspath(file)}:{found[2]}"  # noqa: PTH100  (a link's folder counts)
    plain = isinstance(value, str | int | float | datetime.date | datetime.time)
    return value if plain else repr(value)


def _table(table: Floats, packed: bool) -> str:
    if packed:
        fields = pack(table)
        return f"{{ shape = {fields['shape']}, base64 = '{fields['base64']}' }}"
    return "[\n" + "".join(f"  {row},\n" for row in table.tolist()) + "]"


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
    return {**vars(seat), "network": link or None}
