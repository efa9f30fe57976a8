"""Which profiles a tournament plays, for k strategies and n seats."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dynvcg.study.common.matches import Profile, switch

MAX_FULL_SEATS = 30


@dataclass(frozen=True)
class Lineups:
    k: int
    n: int
    budget: int  # profiles per replicate; a sample takes two blocks at least

    @property
    def block(self) -> int:
        """The profiles in a block: k rotations of one, and all that are a seat away from them."""
        return self.k * (1 + self.n * (self.k - 1))

    @property
    def full(self) -> bool:
        """Whether every profile is played, and not just a sample."""
        return self.n <= MAX_FULL_SEATS and self.k**self.n <= max(self.budget, 2 * self.block)

    @property
    def size(self) -> int:
        """The most profiles that a replicate plays."""
        return self.k**self.n if self.full else max(self.budget // self.block, 2) * self.block

    def symmetric(self) -> list[Profile]:
        return [(strategy,) * self.n for strategy in range(self.k)]

    def examined(self) -> list[Profile]:
        """The profiles whose every deviation is played in every replicate."""
        if self.full:
            return list(itertools.product(range(self.k), repeat=self.n))
        return self.symmetric()

    def rivals(self, seed: int) -> list[list[Profile]]:
        """By seat, the rivals that it meets in one replicate; its own entry is to be replaced.

        In a sample, each strategy sits in each rival's seat equally often.
        """
        if self.full:
            return [[p for p in self.examined() if p[seat] == 0] for seat in range(self.n)]
        draws = np.random.default_rng([seed, 1]).integers(
            self.k, size=(self.size // self.block - 1, 1, self.n)
        )
        rotations = (draws + np.arange(self.k)[:, None]) % self.k
        return [list(map(tuple, rotations.reshape(-1, self.n).tolist()))] * self.n

    def profiles(self, seed: int) -> Iterator[Profile]:
        """The profiles that one replicate plays. Some are listed more than once."""
        if self.full:
            yield from self.examined()
            return
        for profile in (*self.symmetric(), *self.rivals(seed)[0]):
            for seat, strategy in itertools.product(range(self.n), range(self.k)):
                yield switch(profile, seat, strategy)
