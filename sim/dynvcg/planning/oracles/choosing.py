"""Choose the oracle that suits a market. Each is imported late, as numba and SciPy load slowly."""

from dynvcg.model.items import Items
from dynvcg.planning.oracles.base import Oracle


def exact_oracle(items: Items) -> Oracle:
    """An oracle that gives the best allocation, or raises InputError if that takes too long."""
    if len(items.names) == 1:
        from dynvcg.planning.oracles.knapsack import Knapsack

        return Knapsack(items)
    from dynvcg.planning.oracles.milp import Milp

    return Milp(items)


def quick_oracle(items: Items) -> Oracle:
    """An oracle whose work is limited. With bundles, it may miss the best allocation."""
    return exact_oracle(items)
