"""Let compiled code call the methods of the built-in learners, as they are written.

There, `self` is a `Memory`: a tuple with the learner's attributes.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method
from numpy import uint64

from dynvcg.jit import INLINED, inlined
from dynvcg.mechanisms.sealed import SaleTerms
from dynvcg.strategies.base import Strategy
from dynvcg.strategies.learners import Exp3, Hedge, Learner, QLearner

KINDS = (QLearner, Hedge, Exp3)


class Random(NamedTuple):
    """In place of a learner's generator."""

    state: Any  # of NumPy's SFC64


class Memory(NamedTuple):
    """One learner's attributes, or those of several, with a first axis for the learner."""

    sale_terms: SaleTerms
    rng: Random
    kind: Any
    levels: Any
    scale: Any
    rate: Any
    discount: Any
    explore: Any
    decay: Any
    shares: Any
    scores: Any
    chances: Any
    payoffs: Any
    chosen: Any
    steps: Any
    values: Any
    asked: Any


def can_compile(strategy: Strategy) -> bool:
    return type(strategy) in KINDS


def shared_memory(learners: Sequence[Any], terms: SaleTerms) -> Memory:
    """Stack the learners' attributes. Their own arrays become views of the stacks."""
    count, states = len(learners), len(terms.reserve)
    levels = max((learner.levels for learner in learners), default=0)
    stacks: dict[str, Any] = {
        "kind": np.array([KINDS.index(type(learner)) for learner in learners], np.int64),
        "levels": np.array([learner.levels for learner in learners], np.int64),
    }
    for key in ("scale", "rate", "discount", "explore", "decay"):
        stacks[key] = np.array([getattr(learner, key, 0) for learner in learners], np.float64)
    arrays = {
        **{key: np.zeros((count, levels)) for key in ("shares", "payoffs")},
        **{key: np.zeros((count, states, levels)) for key in ("scores", "chances")},
        **{key: np.zeros((count, states), np.int64) for key in ("chosen", "steps")},
        "values": np.zeros((count, terms.units)),
        "asked": np.zeros((count, 1), np.int64),
    }
    for key, stack in arrays.items():
        for learner, row in zip(learners, stack, strict=True):
            view = row[..., : getattr(learner, key).shape[-1]]
            view[:] = getattr(learner, key)
            setattr(learner, key, view)
    return Memory(terms, Random(np.zeros((count, 4), np.uint64)), **stacks, **arrays)


def lend_generators(learners: Sequence[Any], memory: Memory) -> None:
    for learner, state in zip(learners, memory.rng.state, strict=True):
        state[:] = learner.rng.bit_generator.state["state"]["state"]


def return_generators(learners: Sequence[Any], memory: Memory) -> None:
    for learner, state in zip(learners, memory.rng.state, strict=True):
        generator = learner.rng.bit_generator
        generator.state = generator.state | {"state": {"state": state}}


@inlined
def learner_at(m: Memory, j: int) -> Any:
    numbers = m.kind[j], m.levels[j], m.scale[j], m.rate[j], m.discount[j], m.explore[j], m.decay[j]
    tables = m.shares[j], m.scores[j], m.chances[j], m.payoffs[j], m.chosen[j], m.steps[j]
    every = (m.sale_terms, Random(m.rng.state[j])) + numbers + tables + (m.values[j], m.asked[j])  # noqa: RUF005
    return Memory(*every)


def _method(owner: type, function: Callable[..., Any]) -> None:
    """Make the function a method of these tuples, in compiled code."""

    @wraps(function)
    def choose(self: Any, *args: Any, **keys: Any) -> Any:
        return function if self.instance_class is owner else None

    overload_method(types.BaseNamedTuple, function.__name__, jit_options=INLINED)(choose)


def random(self: Random) -> float:
    """The next number of NumPy's SFC64 generator."""
    a, b, c, count = self.state[0], self.state[1], self.state[2], self.state[3]
    bits = a + b + count
    self.state[0], self.state[1] = b ^ (b >> uint64(11)), c + (c << uint64(3))
    self.state[2] = ((c << uint64(24)) | (c >> uint64(40))) + bits
    self.state[3] = count + uint64(1)
    return float(np.int64(bits >> uint64(11)) * 2.0**-53)


_q_choose, _hedge_choose, _exp3_choose = (inlined(kind.choose) for kind in KINDS)
_q_learn, _hedge_learn, _exp3_learn = (inlined(kind.learn) for kind in KINDS)


def choose(self: Any, state: int) -> int:
    if self.kind == 0:
        return _q_choose(self, state)
    return _hedge_choose(self, state) if self.kind == 1 else _exp3_choose(self, state)


def learn(self: Any, state: int, next_state: int) -> None:
    if self.kind == 0:
        _q_learn(self, state, next_state)
    elif self.kind == 1:
        _hedge_learn(self, state, next_state)
    else:
        _exp3_learn(self, state, next_state)


_method(Random, random)
for _name in ("bid", "decide", "observe", "imagine", "best", "draw"):
    _method(Memory, getattr(Learner, _name))
_method(Memory, choose)
_method(Memory, learn)
