"""Rounds a second beside peers, planning counted: python scripts/bench/rounds.py [PART...]"""

import sys
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import peers
import tomli_w
from measure import DYNVCG, market, show, whole_process

import dynvcg
from dynvcg.plugins.catalogue import built_ins
from dynvcg.protocol.frames import pack
from dynvcg.protocol.links import DirectLink
from dynvcg_actors.session import connect

MODEL = dynvcg.load(market()).model


class PerRound(dynvcg.Strategy):
    def bid(self, outcome):
        return 0.9 * outcome.value


class PerRoundSilent(dynvcg.Strategy):
    def bid(self, outcome):
        return outcome.value if outcome.state else None


def rate(rounds, backend="local", each=None, tries=1, **options):
    """Millions of rounds a second, start-up apart."""
    runs = (
        dynvcg.run(market(each=each), rounds=rounds, backend=backend, **options)
        for _ in range(tries)
    )
    return rounds / min(run.timings["playing"] for run in runs) / 1e6


def peer_rate(peer, rounds, **options):
    return rounds / min(peer(MODEL, rounds, **options) for _ in range(3)) / 1e6


def headline():
    mesa = peer_rate(peers.mesa_seconds, 300_000)
    with tempfile.TemporaryDirectory() as folder:
        timings = dynvcg.run(market(), rounds=10**9, out=Path(folder, "run")).timings
    show("Ray actors, 10^9 rounds / Mesa", 1e3 / timings["playing"], mesa, "M/s", 100)
    print(f"  after {timings['start_up']:.1f} s of start-up; planning {timings['planning']:.2f} s")
    show("  checkpoints / the run", timings["saving"], timings["playing"], "s", at_most=0.03)
    local = rate(10**8, tries=3)
    show(
        "local / one fused numba loop",
        local,
        peer_rate(peers.fused_seconds, 10**8 // 2),
        "M/s",
        0.5,
    )
    limit = peer_rate(peers.fused_seconds, 10**8, tuned=True)
    show("local / that loop with an inlined generator", local, limit, "M/s")


def lockstep():
    rounds, ours, bare = 5000, 0, 0
    with connect():
        for _ in range(3):
            ours = max(ours, 1e6 * rate(rounds, "ray", window=1, overrides=SHORT_EPISODES))
            bare = max(bare, rounds / peers.bare_ray_seconds(MODEL, rounds))
    show("--window 1 on Ray / a bare Ray loop", ours, bare, "/s", 0.9)


SHORT_EPISODES = {"mechanism.episode_scale": 0.001}


def episodes():
    """The fixed cost of an episode under IHMDP-VCG, from episodes of ten rounds."""
    tens = {"name": "geometric", "growth": 1e-9, "shortest": 10}
    options = {"rounds": 50_000, "backend": "local", "overrides": {"mechanism.schedule": tens}}
    runs = (dynvcg.run(market(), **options) for _ in range(5))
    seconds = min(run.timings["playing"] / run.summary["episodes"] for run in runs)
    show("an episode / the target", 1e3 * seconds, 0.1, "ms", at_most=1)


def per_round():
    mesa = peer_rate(peers.mesa_seconds, 300_000)
    for strategy in (PerRound, PerRoundSilent):
        for backend in ("local", "ray"):
            ours = rate(5 * 10**6, backend, {"strategy": strategy})
            show(f"4 x {strategy.__name__}, {backend} / Mesa", ours, mesa, "M/s", 2)


def variety():
    """All four bidders take each strategy, value distribution and network in turn."""
    table = {"name": "misreport", "table": MODEL.rewards[0].tolist()}
    cases = {name: {"strategy": name} for name in built_ins(dynvcg.Strategy) if name != "hedge"}
    cases |= {"misreport": {"strategy": table}, "ring": {"strategy": "ring", "coalition": "all"}}
    cases |= {f"noise {noise}": {"noise": noise} for noise in ("none", "uniform")}
    lossy = {"delay": 50, "loss": 0.1}
    cases |= {
        "delay and 10% loss": {"network": lossy},
        "shade, drawn delay and 10% loss": {
            "strategy": "shade",
            "network": {**lossy, "jitter": 99},
        },
        "geometric delay and 10% loss": {"network": {**lossy, "tail": 500.0}},
        "delays as long as episodes, 50% loss": {"network": {"jitter": 10**6, "loss": 0.5}},
    }
    for name, each in cases.items():
        ours, plain = (rate(3 * 10**7, each=keys, tries=3) for keys in (each, None))
        show(f"{name} / truthful, local", ours, plain, "M/s", 0.5)
    with connect():
        for name in ("noisy", "shade, drawn delay and 10% loss"):
            ours, plain = (rate(2 * 10**8, "ray", keys) for keys in (cases[name], None))
            show(f"{name} / truthful, Ray", ours, plain, "M/s", 0.5)


def scale():
    """Nanoseconds for each bidder and round, planning apart."""

    def cost(bidders, rounds, per_actor):
        timings = dynvcg.run(
            market(bidders=bidders), rounds=rounds, bidders_per_actor=per_actor
        ).timings
        spent = (f"{key} {timings[key]:.2f} s" for key in ("start_up", "playing", "planning"))
        print(f"  {bidders} bidders:", ", ".join(spent))
        return (timings["playing"] - timings["planning"]) / rounds / bidders * 1e9

    four = cost(4, 4 * 10**8, 1)
    show("64 bidders, an actor each / 4", cost(64, 10**8, 1), four, "ns", at_most=2)
    show("1,000 bidders, 250 an actor / 4", cost(1000, 4 * 10**6, 250), four, "ns", at_most=2)


def traffic():
    """What crosses the links in a run: each local call is one that Ray would make."""
    calls, sizes, send = Counter(), Counter(), DirectLink.send

    def size(messages):
        header, columns = pack(messages)
        return len(header) + sum(column.nbytes for column in columns)

    def tapped(link, messages):
        answers, role = send(link, messages).get(), type(link.role).__name__
        calls[role] += 1
        sizes[role] += size(messages) + size(answers)
        return SimpleNamespace(get=lambda: answers)

    with patch.object(DirectLink, "send", tapped):
        rate(10**9, window=2**20)
    for role, count in (("Market", 1), ("Bidder", 4)):
        print(f"{role}: {sizes[role] / count / 1e9:.3f} bytes a round, and a call every", end=" ")
        print(f"{1e9 * count / calls[role]:,.0f} rounds")


def memory():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "market.toml").write_text(tomli_w.dumps(market()))
        for backend in ("ray", "local"):
            command = [*DYNVCG, "run", "market.toml", "--backend", backend, "--rounds"]
            long, short = (whole_process([*command, n], folder).mib for n in ("1e9", "1e8"))
            show(f"peak memory, {backend}: 10^9 rounds / 10^8", long, short, "MiB", at_most=1.1)


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (headline, lockstep, episodes, per_round, variety, scale, traffic, memory)
    }
    rate(10**6)  # fills numba's cache
    for name in sys.argv[1:] or parts:
        parts[name]()
