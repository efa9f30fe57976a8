import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import dynvcg
from dynvcg.mechanisms.calendar import PlannedEpisode
from dynvcg.roles.real_time import WallClock
from dynvcg.roles.records import Frame
from helpers import run_local, two_bidders

pytestmark = pytest.mark.usefixtures("quick_folders")


class Sleeper(dynvcg.Strategy):
    def bid(self, outcome):
        if outcome.round == 500:
            time.sleep(1.5)
        return outcome.value


class Killed(dynvcg.Strategy):
    def bid(self, outcome):
        if outcome.round == 1000:
            os.kill(os.getpid(), signal.SIGKILL)
        return 2 * outcome.value


@pytest.mark.parametrize("seller", [{}, {"deadline": 700}])
def test_the_auction_goes_on_and_its_log_replays_it(tmp_path, ray_session, seller):
    scenario = two_bidders({"strategy": Sleeper}, {"strategy": Killed}, rounds=4000, seller=seller)
    del scenario["market"]["receives"]
    glass = {"rewards": [[0.2, 0, 0], [0.4, 0, 0]], "network": {"jitter": 20}, "noise": "uniform"}
    scenario["bidders"].append({"name": "glass", **glass})
    live = dynvcg.run(scenario, out=tmp_path / "live", realtime=1000)

    bids = live.summary["bids"]
    assert live.timings["playing"] >= 4
    assert live.summary["episodes"] >= 5
    assert bids["steel"]["lost"] >= 500
    assert bids["power"]["lost"] >= 3000
    assert bids["glass"]["lost"] < bids["steel"]["lost"]
    assert all(b["on_time"] + b["late"] + b["lost"] == 4000 for b in bids.values())
    log = pd.read_parquet(tmp_path / "live" / "arrivals.parquet")
    assert log.query("bidder == 'steel'")["round"].max() > 3000  # she came back
    assert (log["arrival"] > log["round"]).all()

    dynvcg.replay(tmp_path / "live", out=tmp_path / "again")
    for name in ("summary.json", "episodes.parquet", "bidders.parquet", "policy.parquet"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "live" / name).read_bytes()


FIRST_RUN = """
from pathlib import Path
import dynvcg
from dynvcg.engine.recovery import RecoveringRun

def play(self, run, play=RecoveringRun._play):
    before = set(Path("cache").rglob("*.nbc"))
    play(self, run)
    print(len(before), len(set(Path("cache").rglob("*.nbc")) - before))

RecoveringRun._play = play
bidders = [{"name": name, "values": {"lot": 0.5}, "strategy": "q-learner"} for name in "ab"]
scenario = {"mechanism": "first-price", "market": {"items": {"lot": 1}}, "bidders": bidders}
dynvcg.run(scenario, rounds=50, realtime=100, out="live")
"""


@pytest.mark.slow
def test_the_first_run_after_an_install_compiles_before_its_clock_starts(tmp_path):
    empty_cache = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", FIRST_RUN]
    printed = subprocess.check_output(command, cwd=tmp_path, env=empty_cache, timeout=300)
    before, while_playing = map(int, printed.split())
    assert before > 0
    assert while_playing == 0


def test_a_stalled_bidders_queue_is_bounded():
    class Stalled:
        size, sent = 1, 0

        def send(self, messages):
            self.sent += 1
            return self

        def ready(self):
            return False

    link, episode = Stalled(), PlannedEpisode(1, 0, 0, 10**4, 2 * 10**4)
    clock = WallClock(None, [link], window=1, rate=1e6, deadline=None)
    frames = (Frame(episode, t, np.zeros(1, "u1"), np.ones(1, int)) for t in range(1000))
    given_up = [bids for frame in frames for _, _, bids in clock.ask([frame], [None])]
    assert link.sent == WallClock.QUEUE
    assert np.isnan([bids.amounts for bids in given_up]).sum() == 1000 - WallClock.QUEUE


def test_real_time_needs_actors_and_only_it_has_a_replay(tmp_path):
    with pytest.raises(dynvcg.InputError, match="needs the ray backend"):
        run_local(two_bidders(), realtime=100)
    run_local(two_bidders(), out=tmp_path)
    with pytest.raises(dynvcg.InputError, match="not a real-time run"):
        dynvcg.replay(tmp_path)
