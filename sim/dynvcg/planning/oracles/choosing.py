"""Choose the oracle that suits a market. Each is imported late, as numba loads slowly."""

from dynvcg.model.items import Items
from dynvcg.planning.oracles.base import Oracle


def exact_oracle(items: Items) -> Oracle:
    """An oracle that gives the best allocation, or raises InputError if that takes too long."""
    from dynvcg.planning.oracles.search import ExactSearch

    return _simple_oracle(items) or ExactSearch(items)


def quick_oracle(items: Items) -> Oracle:
    """An oracle whose work is limited. With bundles, it may miss the best allocation."""
    from dynvcg.planning.oracles.search import Search

    return _simple_oracle(items) or Search(items)


def _simple_oracle(items: Items) -> Oracle | None:
    """An oracle that is both exact and quick, if the market has one."""
    from dynvcg.planning.oracles.assignment import Assignment
    from dynvcg.planning.oracles.knapsack import Knapsack

    if len(items.names) == 1:
        return Knapsack(items)
    return Assignment(items) if items.sizes.max() <= 1 else None
