"""Read a file that the user names, or say why it can't be read."""

from pathlib import Path

from dynvcg.errors import InputError
from dynvcg.limits import MAX_FILE_BYTES


def read_bytes(path: Path) -> bytes:
    """A file's content, unless it is too large."""
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            with path.open("rb") as file:
                if len(data := file.read(MAX_FILE_BYTES + 1)) <= MAX_FILE_BYTES:  # as for pipes
                    return data
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{path} can't be read: {cause}") from None
    raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")


def read_text(path: Path) -> str:
    """A UTF-8 file's text."""
    data = read_bytes(path)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save it as UTF-8") from None
