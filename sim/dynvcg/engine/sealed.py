"""Check a scenario for a sealed-bid auction, and work out what its roles need."""

from dataclasses import replace

from dynvcg.engine.setup import Sealed
from dynvcg.errors import InputError
from dynvcg.mechanisms.sealed import SealedBid
from dynvcg.mechanisms.stretches import Stretches
from dynvcg.model.lots import lots_of
from dynvcg.scenario.scenario import Scenario


def sealed_setup(scenario: Scenario, mechanism: object, stretches: Stretches) -> Sealed | None:
    """None, if the mechanism plays rounds in the poster's order."""
    name, knows_draw = scenario.mechanism.name, scenario.value_known == "before"
    if not isinstance(mechanism, SealedBid):
        if knows_draw:
            raise InputError(
                f'value_known = "before" needs sealed bids, and under {name} a bidder reports '
                "after the allocation. Remove it, or choose a mechanism such as second-price"
            )
        return None
    if scenario.sampling == "counts":
        raise InputError(
            f'sampling = "counts" needs terms that are fixed for an episode, and {name} decides '
            'each round by its bids. Use sampling = "rounds"'
        )
    try:
        each = {model: lots_of(model) for model in {one.model for one in stretches}}
    except InputError as error:
        raise InputError(f"{name} sells units of one item by sealed bids, but {error}") from None
    moved = any(lots.sales_move for lots in each.values())
    lots = replace(each[stretches[0].model], sales_move=moved)
    for bidder, own in zip(scenario.model.auction.bidders, lots.alone, strict=True):
        if knows_draw and len(own) > 2:
            raise InputError(
                f'value_known = "before" is for bidders who want one unit, and {bidder!r} would '
                f"take {len(own) - 1}. Give her `demand = 1`"
            )
    if knows_draw and lots.is_listed and scenario.model.auction.receives is None:
        raise InputError('value_known = "before" can\'t be used with `externalities`')
    terms = tuple(mechanism.sale_terms(each[stretch.model]) for stretch in stretches)
    return Sealed(lots, terms, knows_draw)
