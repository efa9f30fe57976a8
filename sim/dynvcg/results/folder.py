"""A results folder, held by one writer.

Each file appears whole or not at all, and summary.json comes last: a folder is finished exactly
when it has one.
"""

import itertools
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dynvcg.errors import DynvcgError, InputError

log = logging.getLogger("dynvcg")
SUMMARY = "summary.json"
SCENARIO = "scenario.toml"
_LOCK = ".lock"
_REPLACED = ".replaced"
_OURS = ".files"  # lists what dynvcg wrote here: all that it will ever delete


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def finished(self) -> bool:
        return (self.path / SUMMARY).is_file()

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A temporary path, which becomes `name` if the block succeeds."""
        target = self.path / name
        partial = target.with_name(f".{target.name}.partial")
        try:
            self.own(Path(name).parts[0])
            target.parent.mkdir(exist_ok=True)
            yield partial
            _flush(partial)
            partial.replace(target)
            _flush(target.parent)  # or a power cut could keep a later deletion, and lose this
        except OSError as error:
            raise DynvcgError(f"{target} can't be written: {error.strerror or error}") from None
        finally:
            partial.unlink(missing_ok=True)

    def write(self, name: str, content: str | bytes) -> None:
        with self.writing(name) as path:
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def own(self, name: str) -> None:
        """Note a file or subfolder as part of the results."""
        if name not in self._owned():
            with (self.path / _OURS).open("a") as listing:
                print(name, file=listing)

    def remove(self, name: str) -> None:
        path = self.path / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)

    def set_aside(self) -> None:
        """Hide the results here until new ones are finished, unless older ones wait already."""
        aside = self.path / _REPLACED
        if not self.finished and aside.is_dir():
            self._clear()
            return
        self.remove(_REPLACED)
        aside.mkdir()
        for name in [*self._present(), _OURS]:
            (self.path / name).rename(aside / name)

    def finish(self, summary: str) -> None:
        self.write(SUMMARY, summary)
        self.remove(_REPLACED)

    def abandon(self) -> None:
        """Delete what was written, and bring back any results that it was to replace."""
        self._clear()
        for path in sorted(self.path.glob(f"{_REPLACED}/*"), key=lambda p: p.name == SUMMARY):
            path.rename(self.path / path.name)
        self.remove(_REPLACED)

    def _clear(self) -> None:
        for name in [*self._present(), _OURS]:
            self.remove(name)

    def _present(self) -> list[str]:
        """Our files, the summary first."""
        present = {path.name for path in self.path.iterdir()} & self._owned()
        return sorted(present, key=lambda name: name != SUMMARY)

    def _owned(self) -> set[str]:
        listing = self.path / _OURS
        return set(listing.read_text().split()) if listing.is_file() else set()


def unused_path(name: str) -> Path:
    """`runs/NAME-1`, or the next number that is free. Reserves it."""
    stem = re.sub(r"[^\w-]+", "-", name)[:50].strip("-") or "run"
    with _as_input_error(Path("runs")):
        Path("runs").mkdir(exist_ok=True)
        for number in itertools.count(1):
            path = Path("runs", f"{stem}-{number}")
            with suppress(FileExistsError):
                path.mkdir()
                break
    return path


@contextmanager
def hold(path: Path) -> Iterator[Folder]:
    """Be the only writer of a folder, which is made if need be, and removed if left empty."""
    with _as_input_error(path):
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / _LOCK, timeout=0)
        lock.acquire()
    try:
        yield Folder(path)
    finally:
        (path / _LOCK).unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            path.rmdir()


@contextmanager
def hold_new(path: Path, overwrite: bool = False) -> Iterator[Folder]:
    """Hold a folder for new results. Old ones are deleted only when `overwrite` asks for it."""
    with hold(path) as folder:
        if (path / _OURS).is_file():
            if not overwrite:
                way = "" if folder.finished else f"finish them with `dynvcg resume {path}`, "
                raise InputError(
                    f"{path} already holds {'' if folder.finished else 'unfinished '}results: "
                    f"{way}choose another folder, or pass --overwrite"
                )
            with _as_input_error(path):
                folder.set_aside()
        elif any(entry.name not in (_LOCK, _REPLACED) for entry in path.iterdir()):
            raise InputError(f"{path} holds other files: choose a new or empty folder")
        if "runtime_resources" in path.resolve().parts:
            log.warning("%s is in a Ray job's own folder, which Ray deletes: pass --out.", path)
        yield folder


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(f"{path} is being written by another process") from None
    except FileExistsError:
        raise InputError(f"{path} is a file, not a folder") from None
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}") from None
