"""How long the seller's steps are, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from dynvcg.protocol.messages import BLOCK
from dynvcg.roles import stepping
from dynvcg_actors.actors import _step_seconds


def step_seconds(monkeypatch, actors, for_calls, for_a_round):
    """The time of each step in ten minutes of a run with these costs."""
    steps = []

    def step(clock, until):
        steps.append(for_calls + for_a_round * (until - seller.round))
        seller.round = until

    seller = SimpleNamespace(
        round=0,
        step=step,
        harness=SimpleNamespace(seconds=0.0),
        player=SimpleNamespace(take_delivery_counts=dict),
        setup=SimpleNamespace(horizon=10**12),
    )
    clock = SimpleNamespace(unit=BLOCK, window=64 * BLOCK, take_arrivals=list)
    monkeypatch.setattr(stepping, "time", SimpleNamespace(monotonic=lambda: sum(steps)))
    on_ray = {"step_seconds": _step_seconds(actors)} if actors else {}
    stepping.Stepper(seller, clock, **on_ray).advance(10**12, 600.0, one_episode=False)
    return steps


@pytest.mark.parametrize("actors", [5, 65, 500])
def test_calls_to_many_actors_take_a_small_part_of_each_step(monkeypatch, actors):
    for_calls = 0.005 * actors
    steps = step_seconds(monkeypatch, actors, for_calls, for_a_round=2e-8 * actors)
    assert for_calls * len(steps) < 0.15 * sum(steps)


def test_a_slow_strategy_gets_short_steps(monkeypatch):
    assert max(step_seconds(monkeypatch, 0, for_calls=0.0, for_a_round=1e-5)) < 0.3
    assert max(step_seconds(monkeypatch, 5, for_calls=0.005, for_a_round=1e-5)) < 1.5
