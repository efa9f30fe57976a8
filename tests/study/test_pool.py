"""Studies on real Ray."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import ray

import dynvcg
from dynvcg.strategies.builtin import Ring
from dynvcg.study.common import runner
from dynvcg_actors.pool import RayPool, open_pool
from helpers import two_bidders

pytestmark = pytest.mark.usefixtures("ray_session", "quick_folders")


class Mortal(dynvcg.Strategy):
    """Ends her process in the first seat: once if given a file to note that in, else always."""

    def __init__(self, note: str = ""):
        self.note = note

    def bid_many(self, outcomes):
        if self.seat == 0 and not (self.note and Path(self.note).exists()):
            if self.note:
                Path(self.note).touch()
            os._exit(1)
        return 0.9 * outcomes.value


def written(folder):
    return {p.name: p.read_bytes() for p in folder.iterdir() if p.name != "timings.json"}


def test_the_pool_calls_any_function_on_each_batch():
    with open_pool(lambda batch: sum(batch) + 1, None, 2) as pool:
        pool.submit([1, 2])
        pool.submit([5])
        assert sorted([pool.collect(), pool.collect()]) == [([1, 2], 4), ([5], 6)]


def test_files_are_the_same_for_any_workers_even_if_one_dies(tmp_path):
    entrants = ["noisy", {"name": Mortal, "note": str(tmp_path / "died")}]
    ways = {"three": {"workers": 3}, "one": {"workers": 1}, "local": {"backend": "local"}}
    for name, options in ways.items():
        result = dynvcg.tournament(
            two_bidders(), entrants, replicates=3, out=tmp_path / name, **options
        )
        assert (tmp_path / "died").exists()
        assert result.summary["missing"] == 0
    assert written(tmp_path / "three") == written(tmp_path / "one") == written(tmp_path / "local")


def test_a_match_that_always_kills_its_worker_is_given_up(monkeypatch):
    monkeypatch.setattr(runner, "ATTEMPTS", 2)  # each costs a new process
    grid = {"bidders.steel.strategy": [Mortal, "shade"]}
    result = dynvcg.sweep(two_bidders(), grid, replicates=1)
    assert result.runs["welfare"].isna().tolist() == [True, False]
    assert "because Mortal failed: the process died 2 times" in result.findings[-1]


def test_a_batch_whose_results_are_lost_is_played_again(monkeypatch, caplog):
    @ray.remote(num_cpus=0)
    class Owner:
        def put(self):
            return ray.put(0)

    owner = Owner.remote()
    lost = ray.get(owner.put.remote())
    ray.kill(owner)
    with pytest.raises(ray.exceptions.ObjectLostError):
        for _ in range(600):  # Ray drops the object a moment after its owner has died
            ray.get(lost)
            time.sleep(0.05)
    submit = RayPool.submit

    def lose_one_batch(pool, batch):
        monkeypatch.setattr(RayPool, "submit", submit)
        pool._batches[lost] = batch

    monkeypatch.setattr(RayPool, "submit", lose_one_batch)
    scenario, grid = two_bidders(), {"rounds": [1500]}
    result = dynvcg.sweep(scenario, grid, replicates=1)
    assert result.summary == dynvcg.sweep(scenario, grid, replicates=1, backend="local").summary
    assert "results were lost" in caplog.text


def test_an_actor_for_each_bidder_gives_equal_results():
    class Ringer(Ring):
        pass

    member = {"coalition": "ring", "strategy": Ringer}
    scenario, grid = two_bidders(member, member), {"rounds": [1500]}
    apart = dynvcg.sweep(scenario, grid, replicates=1, actors=True)
    assert apart.summary == dynvcg.sweep(scenario, grid, replicates=1, backend="local").summary


def test_workers_import_neither_pandas_nor_pydantic():
    check = (
        "import sys, dynvcg.study.common.pools; print({'pandas', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
