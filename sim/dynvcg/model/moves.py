"""How an allocation moves a market of items. The form is public, and the numbers are not.

The market has R *rules*, each a matrix of transitions. An allocation's *move* is a weight for each
rule, and the next state is drawn from the rules' weighted average.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from dynvcg.model.market import Floats, Ints


@dataclass(frozen=True, eq=False)
class Moves(ABC):
    rules: tuple[str, ...]  # each rule's key in a scenario
    units: int  # U: all that are for sale

    @abstractmethod
    def weights(self, won: Ints) -> Floats:
        """[..., R]: the move of allocations in which the bidders win these units [..., n]."""

    @abstractmethod
    def split(self, by_rule: Floats) -> tuple[Floats, Floats]:
        """Rewrite a value for each rule [..., R] as `per_unit` [..., n or 1] and `by_total`.

        `by_total` is [..., U + 1], and
        `weights(won) @ by_rule == (won * per_unit).sum() + by_total[won.sum()]`.
        """

    @abstractmethod
    def distances(self) -> Floats:
        """[R, R]: the share of all units that must go elsewhere to turn one rule into another."""


@dataclass(frozen=True, eq=False)
class Blend(Moves):
    """Each unit has an equal share. An unsold one follows rule 0, and a sold one its buyer's rule.

    If sales don't move the market, there is one rule, and every buyer has rule 0.
    """

    rule_of: Ints  # [n]

    def weights(self, won: Ints) -> Floats:
        units = won @ np.eye(len(self.rules))[self.rule_of]
        units[..., 0] += self.units - won.sum(axis=-1)
        return np.asarray(units / self.units)

    def split(self, by_rule: Floats) -> tuple[Floats, Floats]:
        unsold = by_rule[..., :1]
        return (by_rule[..., self.rule_of] - unsold) / self.units, unsold.repeat(self.units + 1, -1)

    def distances(self) -> Floats:
        return 1 - np.eye(len(self.rules))


@dataclass(frozen=True, eq=False)
class ByUnitsSold(Moves):
    """Rule k applies when k units are sold."""

    def weights(self, won: Ints) -> Floats:
        return np.asarray(won.sum(axis=-1)[..., None] == np.arange(self.units + 1), np.float64)

    def split(self, by_rule: Floats) -> tuple[Floats, Floats]:
        return np.zeros_like(by_rule[..., :1]), by_rule

    def distances(self) -> Floats:
        shares = np.linspace(0, 1, self.units + 1)
        return np.asarray(abs(shares - shares[:, None]))
