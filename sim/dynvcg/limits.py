"""Limits on the size of inputs. A larger input is refused before it fills the memory."""

import math

from dynvcg.errors import InputError

MAX_FILE_BYTES = 512 * 2**20
MAX_SHEET_ROWS = 2_000_000
MAX_DEPTH = 32  # of tables and lists inside each other
MAX_STATES = 5_000
MAX_ACTIONS = 20_000
MAX_BIDDERS = 10_000
MAX_ITEMS = 1_000
MAX_UNITS = 10_000  # of one item
MAX_BUNDLES = 20_000  # that one bidder would take
MAX_RULES = 1_024  # matrices of transitions in an unlisted market
MAX_ENTRIES = 30_000_000  # of the kernel and the reward tables together: 240 MB a copy
MAX_ROUNDS = 10**15
MAX_DELAY = 10**9  # rounds
MAX_SWITCHES = 100_000  # of a stationary strategy
MAX_EVENTS = 2_000  # rounds at which bidders join or leave, or the market changes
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


def check_rules(states: int, rules: int) -> None:
    """Refuse an unlisted market with too many rules. The seller counts each pair in each state."""
    if rules > (most := min(MAX_RULES, math.isqrt(MAX_ENTRIES // states))):
        raise InputError(
            f"market.transitions: there are {rules:,} matrices, and a market of {states:,} states "
            f"with too many allocations to list can have {most:,}. Write one for `unsold` and one "
            "for `sold`, and use `sold_to` for whole groups, not for single bidders"
        )
