"""Nothing that one strategy or mechanism does may change another's data, or the user's process."""

import copy
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import dynvcg
from dynvcg import Strategy
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.mechanisms.builtin import FastVcg, OfflineVcg
from dynvcg.strategies.builtin import Truthful
from dynvcg.threads import one_blas_thread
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


def test_each_bidder_has_her_own_copy_of_the_settings():
    class Counting(Truthful):
        def __init__(self, table, count):
            table += 1
            assert (table.tolist(), count()) == ([1], 1)

    calls, table = [], np.zeros(1)
    strategy = {"name": Counting, "table": table, "count": lambda: calls.append(0) or len(calls)}
    prepare(dynvcg.load(two_bidders({"strategy": strategy}))).players[0].strategy.build()
    assert (calls, table.tolist()) == ([], [0])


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
        dynvcg.run(two_bidders({"strategy": Cheat}), backend=backend, bidders_per_actor=2)


@pytest.mark.parametrize("backend", ["local", "ray"])
def test_a_change_of_folder_is_undone(backend, request, tmp_path, monkeypatch):
    if backend == "ray":
        request.getfixturevalue("ray_session")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)

    class Mover(Truthful):
        def __init__(self):
            os.chdir(elsewhere)

        def start(self):
            assert Path.cwd() != elsewhere
            os.chdir(elsewhere)

    dynvcg.run(two_bidders({"strategy": Mover}), out="out", backend=backend, bidders_per_actor=2)
    assert Path.cwd() == tmp_path
    assert (tmp_path / "out/summary.json").exists()
    assert not list(elsewhere.iterdir())


@pytest.mark.parametrize("module", [random, np.random])
def test_the_check_finds_a_seeded_global_generator(module):
    class Seeded(Strategy):
        def bid(self, outcome):
            module.seed(outcome.round)
            return module.random()

    for _ in range(2):
        assert (
            "global generator"
            in dynvcg.check(Seeded, two_bidders()).problems["replays from a seed"]
        )


CACHING = """
import functools
import dynvcg

@functools.cache
def factor(steps):
    return 0.9 * factor(steps - 1) if steps else 1.0

class Mine(dynvcg.Strategy):
    def start(self):
        self.own = functools.lru_cache(8)(self.method)

    def method(self, state):
        return self.shared(state)

    @functools.lru_cache(maxsize=4)
    def shared(self, state):
        return factor(state + 1)

    def bid(self, outcome):
        return self.own(outcome.state) * outcome.value
"""


def test_cached_functions_survive_a_checkpoint(tmp_path):
    (tmp_path / "caching.py").write_text(CACHING)
    main = """
import caching
for strategy in ("caching.py:Mine", caching.Mine, Mine):
    assert (verdict := dynvcg.check(strategy)), str(verdict)
"""
    subprocess.run([sys.executable, "-c", CACHING + main], cwd=tmp_path, check=True)


THREADED = """
import time
import dynvcg

class Mine(dynvcg.Strategy):
    def bid_many(self, outcomes):
        time.sleep(0.001)  # lets another thread run
        import helper
        return helper.FACTOR * outcomes.value
"""


def test_runs_in_threads_keep_their_own_files_apart(tmp_path):
    def run(strategy):
        return run_local(two_bidders({"strategy": strategy})).summary["utilities"]

    factors = [0.2, 0.5, 0.7, 1.0]
    for factor in factors:
        (folder := tmp_path / str(factor)).mkdir()
        (folder / "mine.py").write_text(THREADED)
        (folder / "helper.py").write_text(f"FACTOR = {factor}")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, [f"{tmp_path / str(f)}/mine.py:Mine" for f in factors]))
    assert results == [run({"name": "shade", "factor": factor}) for factor in factors]


def test_the_blas_limit_lasts_until_its_last_user_leaves():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        during = threads()
        second.__exit__(None, None, None)
        assert (during, threads()) == ({1}, {2})


def test_parts_from_two_folders_cannot_share_a_module_name(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "mine.py").write_text(
            "from dynvcg.mechanisms.builtin import FastVcg\n"
            "from dynvcg.mechanisms.prices import PointPrice"
        )
    mechanism = {
        "name": f"{tmp_path}/a/mine.py:FastVcg",
        "price": f"{tmp_path}/b/mine.py:PointPrice",
    }
    with pytest.raises(dynvcg.InputError, match="both have a module mine"):
        run_local(two_bidders(mechanism=mechanism))


def test_a_saved_bidder_does_not_hold_the_auction():
    bidders = [{"name": "b", "count": 100}]
    market = {"random": {"seed": 1, "states": 2}}
    setup = prepare(dynvcg.load({"rounds": 100, "market": market, "bidders": bidders}))
    checkpoint = Run(setup).checkpoint()
    saved = checkpoint.roles
    receives = setup.model.auction.receives
    assert max(map(len, saved[2:])) < receives.nbytes / 4
    restored = Run(setup, start=checkpoint).backend.bidders[-1].strategy
    assert np.shares_memory(restored.auction.receives, receives)
