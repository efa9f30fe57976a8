"""The auction as an average-reward MDP with S states, A allocations and n bidders.

A *pair* is a state and an allocation, numbered `state * A + allocation`.
"""

import math
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dynvcg.limits import MAX_ROUNDS

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer]
Bools: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class RelativeNoise:
    """Values are uniform within this share of their mean, as far as the range allows."""

    relative: float


Noise: TypeAlias = Literal["none", "bernoulli", "uniform"] | RelativeNoise


class Limits(NamedTuple):
    """When a bidder takes part, and the most that she pays in the whole run."""

    joins: int = 0  # her first round
    leaves: int = MAX_ROUNDS  # her first round away
    budget: float = math.inf

    def given(self) -> dict[str, float]:
        """Those that are not the defaults."""
        return {k: v for k, v in self._asdict().items() if v != self._field_defaults[k]}


@dataclass(frozen=True, eq=False)
class Auction:
    """The facts that every role knows."""

    states: tuple[str, ...]
    actions: tuple[str, ...]
    bidders: tuple[str, ...]
    value_range: tuple[float, float] = (0.0, 1.0)
    # [n, A]: each bidder's bundle under each allocation, numbered per bidder from 1; 0 is nothing.
    # Where given, her value depends only on the state and her bundle, and is 0 for nothing.
    receives: Ints | None = None

    def __post_init__(self) -> None:
        """Keep `receives` in immutable bytes, which copies made by `replace` can safely share."""
        if (table := self.receives) is not None:
            data: Any = table.base
            whole = isinstance(data, bytes) and len(data) == table.nbytes
            if not whole or table.flags.writeable or not table.flags.c_contiguous:
                data = table.tobytes()
            object.__setattr__(self, "receives", np.ndarray(table.shape, table.dtype, data))

    def __reduce__(self) -> tuple[Any, tuple[()]]:
        """Unpickle through the constructor, so that `receives` is read-only again."""
        return partial(type(self), **{f.name: getattr(self, f.name) for f in fields(self)}), ()

    @property
    def shape(self) -> tuple[int, int]:
        """(S, A)"""
        return len(self.states), len(self.actions)

    @property
    def span(self) -> float:
        """The width of the value range."""
        return self.value_range[1] - self.value_range[0]

    def seen_by(self, seat: int) -> "Auction":
        """The auction as this bidder knows it. Her tables have its shape."""
        return self


@dataclass(frozen=True, eq=False)
class Model:
    """The true kernel and rewards. The seller and the bidders are each told only a part."""

    auction: Auction
    kernel: Floats  # [S, A, S]: P(s' | s, a); see `Possible` for the rows of impossible pairs
    seller_rewards: Floats  # [S, A]: r_0, which is -inf where an allocation is impossible
    rewards: Floats  # [n, S, A]: the bidders' mean values

    @property
    def alpha(self) -> float:
        """The smallest transition probability."""
        return float(self.kernel.min())

    def earnings(self, visits: Ints | Floats) -> Floats:
        """[1 + n]: the seller's total value of these visits [S, A], and then each bidder's."""
        return np.asarray(np.einsum("isa,sa->i", self._all_rewards, visits))

    @cached_property
    def _all_rewards(self) -> Floats:
        own = np.where(self.seller_rewards > -np.inf, self.seller_rewards, 0)
        return np.concatenate([own[None], self.rewards])
