"""Compile a real-time run's inner loops before its clock starts, or bids would be late."""

from contextlib import closing
from dataclasses import replace

from dynvcg.engine.options import Options
from dynvcg.engine.run import Run
from dynvcg.engine.setup import Setup
from dynvcg.plugins.plugin import Installed, Plugin
from dynvcg.strategies.base import Strategy
from dynvcg.strategies.builtin import Truthful


def warm_up(setup: Setup, options: Options) -> None:
    """Play a short while in simulated time, which fills numba's cache on disk.

    Users' strategies may be slow or may call other programs, so they are left out.
    """
    truthful: Plugin[Strategy] = Plugin("truthful", Installed.of(Truthful), {})
    players = [p if p.strategy.built_in else replace(p, strategy=truthful) for p in setup.players]
    simulated = replace(options, realtime=None, window=1024, bidders_per_actor=len(players))
    with closing(Run(replace(setup, players=tuple(players)), simulated)) as run:
        for _ in range(2):  # compiling may use up the first step's time before an update
            if not run.finished:
                run.step(seconds=0.5)
