"""Choose the bidders whose strategies a study varies."""

from collections.abc import Sequence

import numpy as np

from dynvcg.engine.setup import Setup
from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.items import ItemModel

SEATS_IF_UNLISTED = 3


def largest_seats(setup: Setup, count: int) -> list[int]:
    """The seats of the bidders who receive the most value under offline VCG, the largest first."""
    best = setup.benchmark
    return list(np.argsort(-best.utilities - best.prices, kind="stable")[:count].tolist())


def chosen_seats(setup: Setup, names: Sequence[str] | None, most: int, place: str) -> list[int]:
    """The seats of these bidders, or else up to `most` seats, evenly spread.

    In an unlisted market a match is slow, and many bidders win nothing. There the default is the
    few largest bidders.
    """
    bidders = setup.model.auction.bidders
    if names is not None:
        for name in names:
            if name not in bidders:
                hint = did_you_mean(name, bidders)
                raise InputError(f"{place}: there is no bidder {name!r}: {hint}")
        return sorted({bidders.index(name) for name in names})
    if isinstance(setup.model, ItemModel):
        return sorted(largest_seats(setup, SEATS_IF_UNLISTED))
    return [round(seat) for seat in np.linspace(0, len(bidders) - 1, min(len(bidders), most))]
