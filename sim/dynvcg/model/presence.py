"""A market from which some bidders are absent. `present` [n] marks the others.

An absent bidder can't receive anything. That differs from VCG's market "without her", in which
only her values are 0.
"""

from dataclasses import replace

import numpy as np

from dynvcg.model.items import ItemAuction, model_of
from dynvcg.model.market import Auction, Bools, Floats, Ints, Model
from dynvcg.model.possible import Possible


def among(auction: Auction, seller_rewards: Floats, present: Bools) -> tuple[Auction, Floats]:
    """The auction and the seller's rewards, with no allocation that gives to an absent bidder."""
    if present.all():
        return auction, seller_rewards
    if isinstance(auction, ItemAuction):
        items = replace(auction.items, wanted=auction.items.wanted * present[:, None])
        return replace(auction, items=items), seller_rewards
    assert auction.receives is not None
    return auction, np.where(auction.receives[~present].any(axis=0), -np.inf, seller_rewards)


def model_among(model: Model, present: Bools) -> Model:
    if present.all():
        return model
    auction, own = among(model.auction, model.seller_rewards, present)
    return model_of(auction, model.kernel, own, model.rewards * present[:, None, None])


def policy_among(policy: Floats, auction: Auction, own: Floats, present: Bools) -> Floats:
    """A listed market's policy, in which the absent bidders' bundles are left unsold.

    Where the list has no such allocation, the first possible one takes its place.
    """
    possible = Possible(among(auction, own, present)[1])
    if not policy[~possible.mask].any():
        return policy
    if auction.receives is not None and not present.all():
        moved = np.zeros_like(policy)
        np.add.at(moved.T, _without_absent(auction.receives, present), policy.T)
        policy = moved
    return possible.restrict(policy)


def _without_absent(receives: Ints, present: Bools) -> Ints:
    """[A]: the allocation that gives the same to those present and nothing to others, or itself."""
    shares, actions = np.ascontiguousarray(receives[present].T), np.arange(receives.shape[1])
    gives = receives[~present].any(axis=0)
    allowed = {shares[action].tobytes(): action for action in actions[~gives][::-1]}
    actions[gives] = [allowed.get(shares[action].tobytes(), action) for action in actions[gives]]
    return actions
