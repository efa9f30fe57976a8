"""Change keys of a scenario by their dotted paths, as `--set` does."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from dynvcg.errors import InputError, did_you_mean
from dynvcg.limits import MAX_BIDDERS, MAX_DEPTH
from dynvcg.plugins.base import Choice

_PART = r"""(?:"[^"]*"|'[^']*'|[^."']+|[^.]+)"""
_SEAT_KEYS = ("strategy", "noise", "network", "coalition", "joins", "leaves", "budget")


def parse_overrides(settings: Iterable[str]) -> dict[str, Any]:
    """Read `key=value` pairs. A value is TOML, or else a word that needs no quotes."""
    overrides: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not (key and equals and text):
            raise InputError(f"--set {setting!r}: write key=value, as in mechanism.epsilon=0.1")
        overrides.pop(key, None)  # the last one is applied last
        try:
            overrides[key] = parse_value(text)
        except InputError as error:
            raise InputError(f"--set {key}: {error}") from None
    return overrides


def parse_value(text: str) -> Any:
    """A TOML value, a number as Python writes it, or a bare word."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError) as error:
        if text.startswith(("[", "{", '"', "'")):
            raise InputError(
                f"{text!r:.80} is not TOML ({error}); words inside [] and {{}} need quotes"
            ) from None
    if re.fullmatch(r"[+-]?(\d+\.?|\.\d+)([eE][+-]?\d+)?", text):
        return float(text)
    return {"True": True, "False": False}.get(text, text)


def overridden(document: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with each key set in turn. A value of None removes its key."""
    result = dict(document)
    for key, value in overrides.items():
        if not isinstance(key, str) or not re.fullmatch(r"[^.]+(\.[^.]+)*", key):
            raise InputError(f"can't set {key!r}: a key is names joined by dots")
        path = [re.sub(r"""^(["'])(.*)\1$""", r"\2", part) for part in re.findall(_PART, key)]
        try:
            if len(path) > MAX_DEPTH:
                raise InputError(f"it is more than {MAX_DEPTH} levels deep")
            if path[0] == "bidders" and len(path) > 1:
                result["bidders"] = _set_bidders(result.get("bidders"), path[1:], value)
            else:
                result = _set(result, path, value)
        except InputError as error:
            raise InputError(f"can't set {key:.200}: {error}") from None
    return result


def member_names(name: str, count: int | None) -> list[str]:
    """The bidders that one [[bidders]] entry stands for."""
    return [name] if count is None else [f"{name}-{i + 1}" for i in range(count)]


def _set(node: Any, path: list[str], value: Any, key: str = "") -> Any:
    if not path:
        return value
    head, *rest = path
    if hasattr(node, "tolist"):
        node = node.tolist()
    if isinstance(node, list):
        if not head.isdecimal() or int(head) >= len(node):
            raise InputError(f"{key} is a list: choose an entry from 0 to {len(node) - 1}")
        return [_set(x, rest, value, head) if i == int(head) else x for i, x in enumerate(node)]
    if isinstance(node, Choice):
        node = {"name": node.target, **node.settings}
    elif isinstance(node, str | type):
        node = {"name": node}
    elif node is None:
        node = {"name": "truthful"} if key == "strategy" else {}
    elif not isinstance(node, Mapping):
        raise InputError(f"{key} is a single value, with no keys below it")
    changed = {**node, head: _set(node.get(head), rest, value, head)}
    return {name: entry for name, entry in changed.items() if entry is not None}


def _set_bidders(entries: Any, path: list[str], value: Any) -> list[Any]:
    """Set a key of the bidders that `path[0]` selects: a name, a number from 0, or `*` for all."""
    if not isinstance(entries, list) or not all(isinstance(entry, Mapping) for entry in entries):
        raise InputError("the scenario has no list of [[bidders]]")
    if path[0] == "*":
        return [_set_group(entry, path[1:], value) for entry in entries]
    groups = {str(entry.get("name")): i for i, entry in enumerate(entries)}
    members: dict[str, int] = {}
    for name, i in groups.items():
        count = entries[i].get("count")
        usable = isinstance(count, int | float) and 0 < count <= MAX_BIDDERS - len(members)
        members |= dict.fromkeys(member_names(name, int(count) if usable else None), i)
    known = members | groups
    splits = ((".".join(path[:cut]), path[cut:]) for cut in range(len(path), 0, -1))
    name, rest = next((split for split in splits if split[0] in known), (path[0], path[1:]))
    if name not in known:
        if not name.isdecimal() or int(name) >= len(members):
            raise InputError(f"there is no bidder {name!r}: {did_you_mean(name, known)}")
        name = list(members)[int(name)]
    entry = entries[known[name]]
    if name in groups:
        entry = _set_group(entry, rest, value)
    elif rest and rest[0] in _SEAT_KEYS:
        own = {rest[0]: entry.get(rest[0]), **entry.get("members", {}).get(name, {})}
        entry = _set(entry, ["members", name], _set(own, rest, value))
    else:
        raise InputError(f"{name} shares that with her group: set it for {entry.get('name')!r}")
    return [entry if i == known[name] else other for i, other in enumerate(entries)]


def _set_group(entry: Mapping[str, Any], path: list[str], value: Any) -> Any:
    """Set a key for a whole entry, also for members that have their own value of it."""
    members = entry.get("members")
    for name, own in members.items() if isinstance(members, Mapping) else ():
        if path and isinstance(own, Mapping) and path[0] in own:
            entry = _set(entry, ["members", name, *path], value)
    return _set(entry, path, value)
