"""Allocations that are impossible in a state, which the seller's rewards mark with -inf.

A planner needs no special case for them. It sees each one as a copy of the state's first possible
allocation, and any probability that it gives to a copy is moved to the original.
"""

import numpy as np

from dynvcg.model.market import Floats


class Possible:
    """Which allocations are possible in each state, and how to replace the others."""

    def __init__(self, seller_rewards: Floats) -> None:
        self.mask = seller_rewards > -np.inf  # [S, A]
        self.everything = bool(self.mask.all())
        states, actions = np.indices(self.mask.shape)
        self._originals = states, np.where(self.mask, actions, self.mask.argmax(axis=1)[:, None])

    def fill_kernel(self, kernel: Floats) -> Floats:
        """A kernel [S, A, S] in which impossible allocations are copies."""
        return kernel if self.everything else kernel[self._originals]

    def fill_rewards(self, rewards: Floats) -> Floats:
        """Rewards [..., S, A] in which impossible allocations are copies."""
        return rewards if self.everything else np.ascontiguousarray(rewards[..., *self._originals])

    def restrict(self, policy: Floats) -> Floats:
        """A policy [S, A] that plays the originals in place of the copies."""
        if self.everything:
            return policy
        restricted = np.zeros_like(policy)
        np.add.at(restricted, self._originals, policy)
        return restricted
