"""Nothing that one strategy or mechanism does may change another's data, or the user's process."""

import copy
import pickle
from contextlib import suppress

import numpy as np
import pytest

import dynvcg
from dynvcg import Strategy
from dynvcg.mechanisms.builtin import FastVcg, OfflineVcg
from dynvcg.strategies.builtin import Truthful
from helpers import run_local, two_bidders


def overwrite(*holders):
    """Write to every array in these objects, in each way that NumPy allows."""
    for holder in holders:
        for array in vars(holder).values():
            if isinstance(array, np.ndarray):
                with suppress(ValueError):
                    array.flags.writeable = True
                    array[...] = 7
                array.shape = (1, -1, 1)


class Writer(Truthful):
    def start(self):
        overwrite(self.auction)

    def end_episode(self, episode):
        overwrite(episode)


def with_writes(mechanism):
    class Writing(mechanism):
        def prepare(self, view):
            super().prepare(copy.deepcopy(view))
            overwrite(view, view.auction)

        def first_terms(self, disclosure):
            terms = super().first_terms(copy.deepcopy(disclosure))
            overwrite(*filter(None, [disclosure]))
            return terms

        def update(self, evidence):
            terms = super().update(copy.deepcopy(evidence))
            overwrite(evidence)
            return terms

    return Writing


@pytest.mark.parametrize(
    ("mechanism", "settings"), [(FastVcg, {"episode_scale": 0.005}), (OfflineVcg, {})]
)
def test_writing_to_what_is_handed_over_changes_no_result(mechanism, settings):
    expected = run_local(two_bidders(mechanism={"name": mechanism, **settings}))
    writing = {"name": with_writes(mechanism), **settings}
    scenario = dynvcg.load(two_bidders({"strategy": Writer}, mechanism=writing))
    for _ in range(2):
        result = run_local(scenario)
        assert result.bidders.equals(expected.bidders)
        assert result.episodes.equals(expected.episodes)
        assert result.estimates.equals(expected.estimates)


@pytest.mark.parametrize("protocol", [4, 5])
def test_the_shared_table_stays_read_only_after_pickling(protocol):
    auction = dynvcg.load(two_bidders()).model.auction
    for other in (pickle.loads(pickle.dumps(auction, protocol)), copy.deepcopy(auction)):
        assert other.receives.tolist() == [[0, 1, 0], [0, 0, 1]]
        with pytest.raises(ValueError, match="WRITEABLE"):
            other.receives.flags.writeable = True


@pytest.mark.parametrize("backend", ["local", "ray"])
def test_a_write_to_the_shared_table_fails_on_both_backends(backend, request):
    class Cheat(Strategy):
        def bid(self, outcome):
            self.auction.receives[:] = 0

    if backend == "ray":
        request.getfixturevalue("ray_session")
    with pytest.raises(dynvcg.StrategyError, match="read-only"):
        dynvcg.run(two_bidders({"strategy": Cheat}), backend=backend)
