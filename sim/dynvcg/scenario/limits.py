"""The largest inputs that are read. Anything past them is refused before it is built."""

from pathlib import Path

from dynvcg.errors import InputError

MAX_FILE_BYTES = 512 * 2**20
MAX_SHEET_ROWS = 2_000_000
MAX_DEPTH = 32  # of tables and lists inside each other
MAX_STATES = 5_000
MAX_ACTIONS = 20_000
MAX_BIDDERS = 10_000
MAX_ITEMS = 200
MAX_UNITS = 1_000  # of one item
MAX_ENTRIES = 30_000_000  # of the kernel and the reward tables together: 240 MB a copy
MAX_ROUNDS = 10**15
MAX_DELAY = 10**9
MAX_VALUE = 1e100  # sums and squares of values stay finite


def check_size(states: int, actions: int, bidders: int) -> None:
    """Refuse a market whose tables would not fit in memory."""
    entries = states * actions * (states + bidders)
    if states > MAX_STATES or actions > MAX_ACTIONS or entries > MAX_ENTRIES:
        raise InputError(
            f"the market is too large for memory: {states:,} states, {actions:,} actions and "
            f"{bidders:,} bidders make tables of {entries:,} entries ({entries * 8e-9:,.1f} GB "
            f"a copy). The limits are {MAX_ENTRIES:,} entries, {MAX_STATES:,} states and "
            f"{MAX_ACTIONS:,} actions: merge states, or offer fewer allocations"
        )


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
