"""The seller's posterior on the transitions of an unlisted market.

The next state's probabilities are linear in the move, so she fits the rules by Bayesian linear
regression. Her prior is that rules are the more alike, the fewer units set them apart.
"""

from dataclasses import dataclass

import numpy as np

from dynvcg.mechanisms.posterior.beliefs import PRIOR_VISITS
from dynvcg.model.market import Floats
from dynvcg.model.moves import Moves


def prior_precision(moves: Moves) -> Floats:
    """[R, R], in units of one transition's."""
    return np.asarray(PRIOR_VISITS * np.linalg.inv(np.exp(-moves.distances())))


@dataclass(frozen=True, eq=False)
class RulePosterior:
    mean: Floats  # [S, R, S]. Rows add up to 1, but may hold negative numbers
    root: Floats  # [S, R, R]: a square root of the rules' covariance, over one transition's

    @classmethod
    def of(cls, transitions: Floats, move_products: Floats, prior: Floats) -> "RulePosterior":
        root = np.linalg.inv(np.linalg.cholesky(prior + move_products)).swapaxes(1, 2)
        uniform = 1 / len(transitions)
        surplus = transitions - uniform * transitions.sum(axis=2, keepdims=True)
        return cls(uniform + root @ (root.swapaxes(1, 2) @ surplus), root)

    @property
    def width(self) -> float:
        """Four standard deviations of a probability, on average."""
        chances = self.mean.clip(0, 1)
        variances = chances * (1 - chances) * (self.root**2).sum(axis=2, keepdims=True)
        return 4 * float(np.sqrt(variances).mean())
