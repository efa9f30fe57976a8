"""Limits on the size of inputs. A larger input is refused before it fills the memory."""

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
MAX_DELAY = 10**9  # rounds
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
