"""Read a scenario from a file, the bundled ones or a mapping. No user code runs."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from dynvcg.errors import InputError, did_you_mean
from dynvcg.input_files import read_text
from dynvcg.limits import MAX_DEPTH
from dynvcg.plugins.base import Choice
from dynvcg.plugins.catalogue import Loader
from dynvcg.scenario.changes import changed_models
from dynvcg.scenario.markets.building import build_model
from dynvcg.scenario.overrides import overridden
from dynvcg.scenario.roster import Roster
from dynvcg.scenario.scenario import Scenario
from dynvcg.scenario.schema import validate

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Scenario
TEMPLATE = Path(__file__).with_name("template.toml")


def bundled() -> dict[str, Path]:
    """The files of the bundled scenarios, by name."""
    paths = Path(__file__).with_name("bundled").glob("*.toml")
    return dict(sorted((path.stem, path) for path in paths))


def load(source: Source, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """Read and check a scenario: a file, a bundled name, a mapping, or another Scenario.

    `overrides` maps dotted keys, such as `mechanism.epsilon` or `bidders.steel.strategy`, to new
    values. They apply to the scenario as it was written.
    """
    if isinstance(source, Scenario):
        if not overrides:
            return source
        return _build(source.document, overrides, source.name, source.source, source.loader.folder)
    if isinstance(source, Mapping):
        return _build(source, overrides, "scenario", "scenario", Path.cwd())
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a scenario is a file, a bundled name or a mapping, not {source!r:.60}")
    path = Path(os.path.expanduser(source))  # noqa: PTH111  (never raises, unlike Path's)
    if str(source) in bundled() and not path.is_file():
        name = str(source)
        return _build(_parse(bundled()[name]), overrides, name, name, Path.cwd())
    if not os.path.exists(path):  # noqa: PTH110  (never raises, unlike Path's)
        hint = did_you_mean(str(source), [*bundled(), *map(str, Path().glob("*.toml"))])
        raise InputError(f"there is no scenario file or bundled scenario {str(source)!r}: {hint}")
    return _build(_parse(path), overrides, path.stem, str(path), path.absolute().parent)


def _parse(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path}: it is nested more than {MAX_DEPTH} levels deep") from None
    except ValueError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = f": {text.split(chr(10))[int(found[1]) - 1].strip()!r:.100}" if found else ""
        raise InputError(f"{path} is not valid TOML: {error}{line}") from None


def _build(
    written: Mapping[str, Any],
    overrides: Mapping[str, Any] | None,
    name: str,
    source: str,
    folder: Path,
) -> Scenario:
    try:
        changes = {key: _plain(value) for key, value in (overrides or {}).items()}
        written = overridden(_upgraded(_plain(written)), changes)
        document = validate(written)
        roster = Roster(document)
        model = build_model(document, roster, folder)
        later = changed_models(written, document, model, folder)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return Scenario(
        name=document.name or name,
        source=source,
        document=written,
        model=model,
        changes=later,
        seats=tuple(roster.seats),
        mechanism=Choice.of(document.mechanism),
        rounds=document.rounds,
        seed=document.seed,
        sampling=document.sampling,
        value_known=document.value_known,
        deadline=document.seller.deadline,
        missing=document.seller.missing,
        loader=Loader(folder, tuple(document.files), document.timeout, written.get("defaults", {})),
        tournament=document.tournament,
        audit=document.audit,
        sweep=document.sweep,
        compare=document.compare,
    )


def _upgraded(document: dict[str, Any]) -> dict[str, Any]:
    """Convert format 1, which recorded no defaults, by adding the defaults of release 0.1.0."""
    if document.get("format") != 1:
        return document
    old = _parse(Path(__file__).with_name("format-1.toml"))
    for key, value in document.items():
        both_tables = isinstance(value, dict) and isinstance(old.get(key), dict)
        old[key] = old[key] | value if both_tables else value
    return old | {"format": 2}


def _plain(node: Any, depth: int = 0) -> Any:
    """A copy made of dicts, lists, arrays and plain scalars. Keys set to None are dropped."""
    if depth > MAX_DEPTH:
        raise InputError(f"it is nested more than {MAX_DEPTH} levels deep")
    if isinstance(node, Mapping):
        return {key: _plain(value, depth + 1) for key, value in node.items() if value is not None}
    if isinstance(node, np.ndarray) and node.dtype != object:
        return np.array(node)
    if isinstance(node, list | tuple | range | np.ndarray):
        if set(map(type, node)) <= {float, int}:
            return list(node)
        return [_plain(value, depth + 1) for value in node]
    if isinstance(node, os.PathLike):
        return os.fspath(node)
    return node.item() if isinstance(node, np.generic) else node
