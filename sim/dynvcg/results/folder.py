"""A results folder, in which dynvcg deletes or replaces only the files that it wrote.

`.files` lists each file that dynvcg wrote, with a checksum. A file that is not listed, or has
changed since, is the user's. New results are written in a staging subfolder, and are moved up
when they are complete. summary.json comes last: a folder is finished exactly when it has one.
"""

import hashlib
import logging
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dynvcg.errors import DynvcgError, InputError

log = logging.getLogger("dynvcg")
SUMMARY = "summary.json"
SCENARIO = "scenario.toml"
TIMINGS = "timings.json"
CHECKPOINTS = "checkpoints"
TRACE = "trace.parquet"
ARRIVALS = "arrivals.parquet"
LIST = ".files"
_STAGING = "unfinished-results"
_UNCHECKED = "replaced-0.1.0"  # release 0.1.0 listed no checksums, so its files are kept here
_SUBFOLDERS = (CHECKPOINTS, TRACE, ARRIVALS)
_NAME = re.compile(rf"[\w-]+\.\w+|({'|'.join(_SUBFOLDERS)})/(\d{{15}}(\.parquet)?|journal)")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def finished(self) -> bool:
        return os.path.isfile(self.path / SUMMARY)  # noqa: PTH113  (never raises, unlike Path's)

    @property
    def staging(self) -> "Folder":
        return Folder(self.path / _STAGING)

    @property
    def work_folder(self) -> "Folder":
        """The folder in which unfinished work keeps its checkpoints and its scenario."""
        return self.staging if self.finished or self.staging.names(CHECKPOINTS) else self

    @property
    def can_resume(self) -> bool:
        return self.staging.finished or bool(self.work_folder.names(CHECKPOINTS))

    @property
    def resume_command(self) -> str:
        return f"dynvcg resume {shlex.quote(str(self.path))}"

    def listed(self) -> set[tuple[str, str]]:
        """The name and checksum of each file that dynvcg wrote. 0.1.0's checksums are empty."""
        entries: set[tuple[str, str]] = set()
        with suppress(OSError):
            for line in (self.path / LIST).read_text("ascii", "replace").splitlines():
                checksum, _, name = line.rpartition(" ")
                entries |= {(file, checksum) for file in self._files_of(name)}
        return {entry for entry in entries if _NAME.fullmatch(entry[0])}

    def names(self, prefix: str = "") -> set[str]:
        return {name for name, _ in self.listed() if name.startswith(prefix)}

    def users_files(self, names: Iterable[str]) -> list[Path]:
        """The files with these names that exist, and are not as dynvcg wrote them."""
        files = [file for name in names for file in self._files_of(name)]
        present = [file for file in files if os.path.lexists(self.path / file)]
        listed = self.listed() if present else set()
        return [self.path / file for file in present if not self._is_ours(file, listed)]

    def require_free(
        self, names: Iterable[str], advice: str = ", or choose another folder"
    ) -> None:
        """Refuse if writing these files would replace one of the user's."""
        for path in self.users_files(names):
            raise InputError(
                f"{path} would be replaced, but dynvcg did not write it, or it was changed "
                f"afterwards. Move or rename it{advice}"
            )

    def write(self, name: str, content: str | bytes) -> None:
        """The file appears whole or not at all, and is listed before it appears."""
        data = content.encode() if isinstance(content, str) else content
        self.require_free([name])
        with writing(self.path / name):
            self.path.mkdir(exist_ok=True)
            if (name, "") in self.listed():
                self.remove([name])
            _write_to_disk(self.path / LIST, f"\n{_checksum(name, data)} {name}".encode(), "ab")
            self._replace(name, data)

    def remove(self, names: Collection[str]) -> None:
        """Delete these files, except any that are the user's, and take them off the list."""
        if not names:
            return
        listed, kept = self.listed(), Folder(self.path / _UNCHECKED)
        with writing(self.path):
            ours = [name for name in names if self._is_ours(name, listed)]
            if unchecked := [name for name in ours if (name, "") in listed]:
                kept.require_free(unchecked)
                log.warning("The replaced files, from dynvcg 0.1.0, are kept in %s.", kept.path)
            for name in sorted(ours, key=lambda name: (name != SUMMARY, name)):
                if name in unchecked:
                    _move(self.path / name, kept.path / name)
                (self.path / name).unlink(missing_ok=True)
            for subfolder in {Path(name).parent for name in names} - {Path()}:
                remove_if_empty(self.path / subfolder)
            self._set_list({entry for entry in listed if entry[0] not in names})

    def move_to(self, other: "Folder", names: Collection[str]) -> None:
        """Move these files to another folder, except any that are the user's."""
        listed = {entry for entry in self.listed() if entry[0] in names and entry[1]}
        ours = {name for name, _ in listed if self._is_ours(name, listed)}
        if ours:
            other.require_free(ours)
            with writing(other.path):
                other.path.mkdir(parents=True, exist_ok=True)
                other._set_list(other.listed() | {entry for entry in listed if entry[0] in ours})
                for name in ours:
                    _move(self.path / name, other.path / name)
            self.remove(ours)

    def clear_staging(self) -> None:
        self.staging.remove(self.staging.names())
        remove_if_empty(self.staging.path)

    def move_up(self) -> None:
        """Replace the results by the staged ones, if those are complete. It is safe to repeat."""
        staging = self.staging
        if staging.finished:
            staging.remove(staging.names(CHECKPOINTS))
            new = staging.listed()
            waiting = [name for name in sorted(staging.names()) if (staging.path / name).exists()]
            advice = f", then run `{self.resume_command}`. The new results are in {staging.path}"
            self.require_free({Path(name).parts[0] for name in waiting}, advice)
            self.remove({SUMMARY, *(name for name, _ in self.listed() - new)})
            with writing(self.path):
                self._set_list(new)
                for name in sorted(waiting, key=lambda name: name == SUMMARY):
                    _move(staging.path / name, self.path / name)
        if not any((staging.path / name).exists() for name in staging.names()):
            self.clear_staging()

    def _files_of(self, name: str) -> list[str]:
        path = self.path / name
        if name in _SUBFOLDERS and path.is_dir() and not path.is_symlink():
            return [f"{name}/{file.name}" for file in path.iterdir()]
        return [name]

    def _is_ours(self, name: str, listed: set[tuple[str, str]]) -> bool:
        path = self.path / name
        if path.is_symlink() or not path.is_file():
            return False
        by_name_alone = {(name, ""), (name, "none")} & listed
        return bool(by_name_alone) or (name, _checksum(name, path.read_bytes())) in listed

    def _set_list(self, entries: set[tuple[str, str]]) -> None:
        lines = "".join(f"{checksum} {name}\n" for name, checksum in sorted(entries))
        if lines:
            self._replace(LIST, lines.encode())
        else:
            (self.path / LIST).unlink(missing_ok=True)

    def _replace(self, name: str, data: bytes) -> None:
        partial = self.path / ".dynvcg-partial"
        try:
            _write_to_disk(partial, data, "wb")
            _move(partial, self.path / name)
        finally:
            partial.unlink(missing_ok=True)


def with_checksum(timings: str) -> str:
    """timings.json holds its own checksum, so that `.files` is the same for equal runs."""
    rest = timings.partition("\n")[2]
    return f'{{"checksum": "{hashlib.sha256(rest.encode()).hexdigest()}",\n{rest}'


def _checksum(name: str, data: bytes) -> str:
    if name.startswith(CHECKPOINTS):  # a damaged checkpoint is still ours, and a journal grows
        return "none"
    if name == TIMINGS and with_checksum(data.decode(errors="replace")).encode() == data:
        return "inside"
    return hashlib.sha256(data).hexdigest()


def remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        path.rmdir()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the path if the system refuses a write."""
    try:
        yield
    except OSError as error:
        raise DynvcgError(f"{path} can't be written: {error.strerror or error}") from None


def _write_to_disk(path: Path, data: bytes, mode: str) -> None:
    with path.open(mode) as file:
        file.write(data)
        file.flush()
        os.fsync(file)


def _move(source: Path, target: Path) -> None:
    """The move reaches the disk at once, so a power cut can't keep a later deletion without it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    descriptor = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
