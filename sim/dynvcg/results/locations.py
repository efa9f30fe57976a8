"""Choosing a results folder, and locking it so that it has one writer."""

import itertools
import logging
import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from dynvcg.errors import InputError
from dynvcg.plugins.scope import USER_CODE
from dynvcg.results.folder import CHECKPOINTS, LIST, SCENARIO, Folder, remove_if_empty

log = logging.getLogger("dynvcg")
Location: TypeAlias = str | os.PathLike[str]
_LOCK = ".dynvcg-lock"


def locate(path: Location) -> Path:
    """The absolute path, which no later `chdir` affects. A leading `~` is the home folder."""
    with USER_CODE:  # another thread's strategy may have changed the working folder for a moment
        return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111  (it never raises)


def optional_path(out: Location | None) -> Path | None:
    return None if out is None else locate(out)


@contextmanager
def given_or_new(out: Location | None, name: str) -> Iterator[Path]:
    """`out`, or else a new folder: `runs/NAME-1`, or the next number that is free."""
    if out is not None:
        yield locate(out)
        return
    stem = re.sub(r"[^\w-]+", "-", name)[:50].strip("-") or "run"
    with _created(locate("runs")) as runs:
        for path in (runs / f"{stem}-{number}" for number in itertools.count(1)):
            with _as_input_error(path), suppress(FileExistsError):
                path.mkdir()
                break
        try:
            yield path
        finally:
            remove_if_empty(path)


@contextmanager
def hold(path: Path) -> Iterator[Folder]:
    """Lock a folder against other writers. It is created if it doesn't exist."""
    from filelock import FileLock

    with _created(path), ExitStack() as cleanup:
        with _as_input_error(path):
            cleanup.enter_context(FileLock(path / _LOCK, timeout=0))
        cleanup.callback((path / _LOCK).unlink, missing_ok=True)
        folder = Folder(path)
        if (path / LIST).exists() and (path / LIST).stat().st_size and not folder.listed():
            raise InputError(f"{path / LIST} is not dynvcg's list of files: choose another folder")
        if (earlier := path / ".replaced").is_dir():
            log.warning("Earlier results, which dynvcg 0.1.0 set aside, are in %s.", earlier)
        yield folder


@contextmanager
def hold_new(path: Path, overwrite: bool, names: Collection[str]) -> Iterator[Folder]:
    """Lock a folder for new results, which will consist of the files with these names."""
    with hold(path) as folder:
        if not (folder.names() or folder.staging.names()):
            if any(entry.name not in (_LOCK, LIST) for entry in path.iterdir()):
                raise InputError(f"{path} holds other files: choose a new or empty folder")
        elif not overwrite:
            resume = f"finish them with `{folder.resume_command}`, " * folder.can_resume
            raise InputError(
                f"{path} already holds {'unfinished ' * bool(resume)}results: "
                f"{resume}choose another folder, or pass --overwrite"
            )
        with _as_input_error(path):
            folder.move_up()  # in case an earlier move was interrupted
            folder.require_free(names)
            folder.staging.require_free(names)
        if "runtime_resources" in path.resolve().parts:
            log.warning("%s is in a Ray job's own folder, which Ray deletes: pass --out.", path)
        with _earlier_work_set_aside(folder):
            yield folder


@contextmanager
def _earlier_work_set_aside(folder: Folder) -> Iterator[None]:
    """Move unfinished work aside. Restore it if the new work fails before its first checkpoint."""
    aside = Folder(folder.path / "earlier-unfinished-results")
    unfinished = folder.names(CHECKPOINTS)
    folder.move_to(
        aside, unfinished | ({SCENARIO} if unfinished and not folder.finished else set())
    )
    folder.staging.move_to(aside.staging, folder.staging.names())
    folder.remove(folder.names(CHECKPOINTS))  # those of release 0.1.0, which can't be resumed
    folder.clear_staging()
    try:
        yield
    except BaseException:
        if not folder.can_resume:
            aside.move_to(folder, aside.names())
            aside.staging.move_to(folder.staging, aside.staging.names())
        raise
    finally:
        aside.clear_staging()
        aside.remove(aside.names())
        remove_if_empty(aside.path)


@contextmanager
def _created(path: Path) -> Iterator[Path]:
    """Make a folder and its missing parents. Afterwards remove those of them that are empty."""
    with ExitStack() as cleanup:
        with _as_input_error(path):
            for folder in reversed((path, *path.parents)):
                if not folder.is_dir():
                    folder.mkdir(exist_ok=True)
                    cleanup.callback(remove_if_empty, folder)
        yield path


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise InputError(f"{path} is being written by another process") from None
    except FileExistsError as error:
        raise InputError(f"{error.filename} is a file, not a folder") from None
    except OSError as error:
        raise InputError(f"{error.filename or path} can't be used: {error.strerror}") from None
