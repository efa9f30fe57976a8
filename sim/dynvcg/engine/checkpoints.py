"""Checkpoints on disk: a line of JSON that says who wrote it, then a pickle, then its SHA-256."""

import hashlib
import importlib.util
import io
import json
import logging
import pickle
import platform
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from dynvcg.errors import InputError
from dynvcg.plugins import pickling
from dynvcg.plugins.plugin import Installed
from dynvcg.plugins.sources import Sources
from dynvcg.results.folder import CHECKPOINTS, SCENARIO, Folder

log = logging.getLogger("dynvcg")
_PACKAGE = Path(__file__).parents[1]
_OUTSIDE_A_RUN = ("cli", "fitting", "reports", "scenario", "sheets")


@cache
def versions() -> dict[str, str]:
    """The versions of the code that a checkpoint's layout, or a run's bytes, may depend on."""
    files = _PACKAGE.rglob("*.py")
    code = source_digest(p for p in files if p.relative_to(_PACKAGE).parts[0] not in _OUTSIDE_A_RUN)
    return {
        "dynvcg": f"{metadata.version('dynvcg')}+{code}",
        "Python": platform.python_version(),
        **{name: metadata.version(name) for name in ("numpy", "numba", "highspy")},
    }


def source_digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:12]


def store(folder: Folder, at: int, content: object) -> None:
    """Add the checkpoint of a round. The one before it stays, and so does that of round 0."""
    body, modules = io.BytesIO(), {}

    class Pickler(pickling.Pickler):
        def reducer_override(self, item: object) -> Any:
            if isinstance(item, Installed) and not item.module.startswith("dynvcg."):
                modules[item.module] = _as_loaded(item.module)  # pickle keeps only its name
            return super().reducer_override(item)

    Pickler(body).dump(content)
    data = json.dumps({**versions(), "modules": modules}).encode() + b"\n" + body.getvalue()
    folder.write(f"{CHECKPOINTS}/{at:015d}", data + hashlib.sha256(data).digest())
    earlier = [f"{CHECKPOINTS}/{path.name}" for path in _stored(folder) if int(path.name) <= at]
    folder.remove(earlier[1:-2])


def latest(folder: Folder) -> Any:
    """The content of the newest checkpoint that is whole."""
    for path in reversed(_stored(folder)):
        data = b""
        with suppress(OSError):
            data = path.read_bytes()
        if hashlib.sha256(data[:-32]).digest() != data[-32:]:
            log.warning("%s is damaged; trying the checkpoint before it.", path)
            continue
        header, _, body = data.partition(b"\n")
        written = json.loads(header)
        for name, version in versions().items():
            if written.get(name) != version:
                raise InputError(
                    f"{path} was written with {name} {written.get(name)}, and this is {version}. "
                    f"Go back to that version, or {_start_again(folder)}"
                )
        for module, digest in written["modules"].items():
            if _on_disk(module) != digest:
                raise InputError(_changed(f"the installed module {module}", folder))
        return pickle.loads(body)
    raise InputError(f"{folder.path} has no usable checkpoint: {_start_again(folder)}")


def require_unchanged(users_code: Iterable[Sources], folder: Folder) -> None:
    """Refuse to go on with files that differ from the copies in the checkpoint."""
    for root, changed in {
        code.root: code.changed() for code in users_code if code.changed()
    }.items():
        if root.is_dir():
            raise InputError(_changed(changed[0], folder))
        log.warning("%s is not on this machine; using the checkpoint's copy of its files.", root)


def _start_again(folder: Folder) -> str:
    scenario = folder.path / SCENARIO
    return f"start again from {scenario}" if scenario.is_file() else "start the run again"


def _changed(what: object, folder: Folder) -> str:
    return f"{what} has changed or gone since the run began. Put it back, or {_start_again(folder)}"


def _on_disk(module: str) -> str | None:
    with suppress(ImportError, OSError):
        if (spec := importlib.util.find_spec(module)) and spec.origin:
            return source_digest([Path(spec.origin)])
    return None


_as_loaded = cache(_on_disk)


def _stored(folder: Folder) -> list[Path]:
    return sorted((folder.path / CHECKPOINTS).glob("[0-9]" * 15))
