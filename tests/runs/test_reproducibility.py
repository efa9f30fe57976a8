import pickle

import numpy as np
import pandas as pd
import pytest

import dynvcg
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import LOCAL, Run
from dynvcg.engine.wiring import wire
from dynvcg.protocol.frames import pack
from dynvcg.protocol.links import DirectLink
from dynvcg.time_limits import TimeLimit
from helpers import run_local, two_bidders

pytestmark = pytest.mark.usefixtures("quick_folders")
SLOW = {"delay": 20, "jitter": 200, "tail": 30, "loss": 0.1, "outages": [[150, 190]]}


class Dawdler(dynvcg.Strategy):
    def bid(self, outcome):
        draw = self.rng.random()
        return None if draw < 0.1 else dynvcg.Bid(1.3 * outcome.value, delay=int(draw * 300))


def eventful(rounds):
    """Late, lost and clipped bids, side messages, and every kind of noise."""
    ring = {"strategy": "ring", "coalition": "pact"}
    scenario = two_bidders({**ring, "network": SLOW}, {**ring, "noise": "uniform"}, rounds=rounds)
    del scenario["market"]["receives"]
    scenario["mechanism"]["episode_scale"] = rounds / 10**6
    glass = {"rewards": [[0.1, 0, 0.2], [0.3, 0, 0]], "strategy": Dawdler}
    scenario["bidders"].append({"name": "glass", **glass})
    return scenario


def stored(scenario, folder, **options):
    result = dynvcg.run(scenario, out=folder, trace=range(50, 200), **options)
    assert result.summary["episodes"] >= 5
    assert min(result.summary["bids"]["steel"][fate] for fate in ("late", "lost")) > 10
    files = [path for path in folder.rglob("*.*") if path.is_file()]
    varying = ("timings.json", "report.html")
    return {p.relative_to(folder): p.read_bytes() for p in files if p.name not in varying}


def test_every_window_and_backend_gives_the_same_bytes(tmp_path, ray_session):
    scenario = eventful(250)
    scenario["seller"]["deadline"] = 120
    expected = stored(scenario, tmp_path / "first", backend="local")
    ways = [("local", 1, 1), ("local", 7, 1), ("ray", 1, 2), ("ray", 7, 1)]
    for number, (backend, window, packed) in enumerate(ways):
        options = {"backend": backend, "window": window, "bidders_per_actor": packed}
        assert stored(scenario, tmp_path / str(number), **options) == expected, options


def test_frames_through_the_object_store_give_the_same_results(ray_session):
    scenario = two_bidders({"strategy": "noisy", "network": SLOW}, rounds=2 * 10**6, mechanism={})
    on_ray = dynvcg.run(scenario, bidders_per_actor=2)
    assert on_ray.summary == run_local(scenario, window=99_991).summary


def test_a_shorter_run_is_the_start_of_a_longer_one():
    short, long = (run_local(eventful(600), rounds=rounds) for rounds in (600, 1500))
    pd.testing.assert_frame_equal(short.episodes[:-1], long.episodes[: len(short.episodes) - 1])


def test_seeds_matter_and_a_strategy_changes_no_other_draw(tmp_path):
    def first_episode(name, **keys):
        run_local(two_bidders(noise="uniform", **keys), out=tmp_path / name, trace=range(100))
        return pd.read_parquet(tmp_path / name / "trace.parquet")[["state", "allocation", "value"]]

    plain = first_episode("plain")
    assert plain.equals(first_episode("noisy", steel={"strategy": "noisy", "network": SLOW}))
    assert not plain.equals(first_episode("other", seed=2))


def test_each_role_gets_only_what_it_may_know(monkeypatch):
    secret = {
        "kernel": 0.7123456789,
        "steel": 0.6123456789,
        "power": 0.8123456789,
        "seller": 0.1123456789,
    }
    scenario = two_bidders(
        {"strategy": "ring", "coalition": "c"}, {"strategy": "ring", "coalition": "c"}
    )
    scenario["market"]["transitions"][0][0] = [secret["kernel"], 1 - secret["kernel"]]
    scenario["seller"]["rewards"][0][0] = secret["seller"]
    scenario["bidders"][0]["rewards"][0][1] = secret["steel"]
    scenario["bidders"][1]["rewards"][1][2] = secret["power"]
    setup = prepare(dynvcg.load(scenario))
    secret["kernel"] = setup.model.kernel[0, 0, 0]
    roles = wire(setup, LOCAL, TimeLimit())
    makers = {"kernel": roles.market, "seller": roles.seller, **roles.bidders}
    told = {role: pickle.dumps(maker) for role, maker in makers.items()}
    kinds, send = set(), DirectLink.send

    def tapped(link, messages):
        reply = send(link, messages)
        answers = reply.get()
        role = link.role.setup.seat if hasattr(link.role, "setup") else -1
        told[("steel", "power", "kernel")[role]] += pack(messages, np.inf)[0]
        told["seller"] += pack(answers, np.inf)[0]
        kinds.add((role >= 0, type(messages[0]).__name__, type(answers[0]).__name__))
        return type("Answered", (), {"get": lambda _: answers})()

    monkeypatch.setattr(DirectLink, "send", tapped)
    Run(setup).finish()
    assert kinds == {(False, "Advance", "Path"), (True, "Open", "Open"), (True, "Rounds", "Bids")}
    for owner, number in secret.items():
        spellings = [np.array(number, order).tobytes() for order in ("<f8", ">f8")]
        knowers = {role for role, heard in told.items() if any(s in heard for s in spellings)}
        assert knowers == {owner}
