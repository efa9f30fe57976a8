"""Checkpoints on disk: a line of JSON that says who wrote it, then a pickle, then its SHA-256."""

import hashlib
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
from dynvcg.results.folder import SCENARIO, Folder

log = logging.getLogger("dynvcg")
CHECKPOINTS = "checkpoints"
_PACKAGE = Path(__file__).parents[1]
_OUTSIDE_A_RUN = ("cli", "scenario", "study")


@cache
def versions() -> dict[str, str]:
    """All that a checkpoint's layout, or the bytes of a run, may depend on."""
    code = source_digest(p for p in _PACKAGE.glob("*/*.py") if p.parent.name not in _OUTSIDE_A_RUN)
    return {
        "dynvcg": f"{metadata.version('dynvcg')}+{code}",
        "Python": platform.python_version(),
        **{name: metadata.version(name) for name in ("numpy", "numba", "highspy")},
    }


def source_digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:12]


def store(folder: Folder, at: int, content: object) -> None:
    """Add the checkpoint of a round. The one before it stays, and so does that of round 0."""
    data = json.dumps(versions()).encode() + b"\n" + pickle.dumps(content)
    folder.write(f"{CHECKPOINTS}/{at:015d}", data + hashlib.sha256(data).digest())
    for old in [path for path in _stored(folder) if int(path.name) <= at][1:-2]:
        old.unlink()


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
                    f"Go back to that version, or {start_again(folder)}"
                )
        return pickle.loads(body)
    raise InputError(f"{folder.path} has no usable checkpoint: {start_again(folder)}")


def start_again(folder: Folder) -> str:
    scenario = folder.path / SCENARIO
    return f"start again from {scenario}" if scenario.is_file() else "start the run again"


def _stored(folder: Folder) -> list[Path]:
    return sorted((folder.path / CHECKPOINTS).glob("[0-9]" * 15))
