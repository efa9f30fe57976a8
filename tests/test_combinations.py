"""Scenarios drawn across all features. Each is refused before it starts, or keeps the invariants.

A seed gives one scenario. To try others: COMBINATIONS=100:1000 pytest tests/test_combinations.py
"""

import json
import os
from itertools import count
from random import Random

import pytest

import dynvcg
from dynvcg.engine import checkpoints
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from helpers import assert_same_results, run_local

SEEDS = range(*map(int, os.environ.get("COMBINATIONS", "8:32").split(":")))
MARKETS = ["tables", "random", "items", "unlisted"]
ANY_MARKET = ["offline-vcg", "fast-vcg", "myopic-vcg"]
LISTED = ["ihmdp-vcg", "pay-as-bid", "optimistic-vcg", "myopic-optimistic-vcg"]
SEALED = ["first-price", "second-price", "uniform-price"]
STRATEGIES = [
    *("truthful", "shade", "overbid", "noisy", "sandbagger", "late-switching", "withholder"),
    *("ring", "pacer", "q-learner", "exp3"),
    {"name": "constant", "amount": 0.4},
    {"name": "lie", "rules": [{"states": ["s0"], "bid": 0}]},
]
NOISES = ["none", "bernoulli", "uniform", {"relative": 0.2}]


class Draw(Random):
    """Draws a scenario. Most of its features fit together, and a few are left to chance."""

    def __init__(self, seed):
        super().__init__(seed)
        self.kind = MARKETS[seed % len(MARKETS)]
        self.play = ["rounds", "counts", "sealed"][seed % 3]
        self.rounds = self.choice([300, 1000, 10**9 if self.play == "counts" else 2000])
        self.states = self.randint(1, 3)
        self.names = [f"b{seat}" for seat in range(self.randint(1 + (self.kind != "items"), 4))]
        self.wants = self.choice([1, 1, 2])  # units, in a market of items
        self.scale = self.choice([1, 100]) if self.kind != "random" else 1

    def allow(self, fits):
        return fits or self.random() < 0.07

    def some(self, chance, **keys):
        return {key: value for key, value in keys.items() if self.random() < chance}

    def values(self, top=1):
        choices = [0, 0.5, 1, *(round(self.random(), 2) for _ in range(6))]  # with ties
        return [self.choice(choices) * top * self.scale for _ in range(self.states)]

    def round(self):
        return self.choice([1, self.rounds - 1, *self.sample(range(1, self.rounds), 8)])

    def matrix(self):
        rows = [[self.uniform(0.3, 1) for _ in range(self.states)] for _ in range(self.states)]
        return [[weight / sum(row) for weight in row] for row in rows]

    def kernel(self):
        return [*map(list, zip(*(self.matrix() for _ in [None, *self.names]), strict=True))]

    def market(self):
        if self.kind == "random":
            family = self.choice(["uniform", "depletion", "contested"])
            shape = {"states": self.states, "family": family, "receives": self.random() < 0.85}
            return {"random": {"seed": self.randrange(99), **shape}}
        if self.kind == "tables":
            receives = [{}, *({name: "lot"} for name in self.names)]
            return {"transitions": self.kernel(), **self.some(0.85, receives=receives)}
        moves = {"unsold": self.matrix(), "sold": self.matrix()}
        moves |= self.some(0.3, sold_to={"b0": self.matrix()})
        items = {"lot": 6 if self.kind == "unlisted" else self.randint(1, 3)}
        if self.allow(self.play != "sealed"):
            items |= self.some(0.3, extra=1)
        self.items = items
        transitions = self.choice([moves, moves, self.matrix()])
        return {"states": self.states, "items": items, "transitions": transitions}

    def worth(self, name):
        """The keys that give a bidder's values."""
        if self.kind == "random":
            return {}
        if self.kind == "tables":
            owners = [None, *self.names]
            return {"rewards": [[v * (own == name) for own in owners] for v in self.values()]}
        first = self.values(0.5)
        units = [first, [value / 2 for value in first]][: min(self.wants, self.items["lot"])]
        if name == "b1" and "extra" in self.items:
            return {"bundles": [{"items": ["lot", "extra"], "value": self.values()}]}
        return {"marginal_values": {"lot": units}}

    def bidder(self, name, events):
        strategies = STRATEGIES + (["hedge"] if self.play == "sealed" else ["adaptive", "spiteful"])
        links = {"loss": self.choice([0.2, 1]), "outages": [[self.round(), self.rounds]]}
        if self.allow(self.play != "counts"):
            links |= {"delay": self.choice([1, 40, 5000]), "jitter": 3, "tail": 0.5}
        keys = self.some(0.7, strategy=self.choice(strategies))
        keys |= self.some(0.4, noise=self.choice(NOISES), coalition="pact")
        keys |= {"name": name, "network": self.some(0.15, **links), **self.worth(name)}
        if events:
            joins, leaves = sorted([self.round(), self.round()])
            budget = self.choice([0.01, 2, self.rounds / 40]) * self.scale
            keys |= self.some(0.35, joins=joins, leaves=leaves + 1, budget=budget)
        if name == "b1" and self.kind == "items":
            keys |= self.some(0.15, externalities={"b0": -0.1 * self.scale})
        return keys

    def change(self):
        name = self.choice(self.names)
        keys = {f"bidders.{name}.{key}": value for key, value in self.worth(name).items()}
        if self.kind == "random":
            keys["market.random.seed"] = self.randrange(99)
        elif self.kind == "tables":
            keys["market.transitions"] = self.kernel()
        else:
            keys["seller.reserve.lot"] = self.values(0.2)
        keys["market.smoothing"] = 0.2
        chosen = self.sample(list(keys.items()), self.randint(1, 2))
        return {"at": self.round(), "set": dict(chosen)}

    def mechanism(self):
        if self.allow(self.play == "sealed"):
            keys = self.some(0.5, feedback="bid-to-win", reserve=0.1 * self.scale)
            return {"name": self.choice(SEALED), **keys}
        name = self.choice(ANY_MARKET + LISTED * self.allow(self.kind != "unlisted"))
        keys = {"name": name, "episode_scale": 0.003 if name in (*LISTED[:2], "offline-vcg") else 3}
        if self.rounds > 10**6:  # few episodes, most of them too long to be walked
            schedule = {"schedule": {"name": "geometric", "growth": 3}}
            keys |= {"episode_scale": 10**6} if name == "offline-vcg" else schedule
        if self.allow(name != "offline-vcg"):
            keys |= self.some(0.3, memory=self.rounds // 2)
        return keys

    def scenario(self):
        market, events = self.market(), self.random() < 0.7
        bidders = [self.bidder(name, events) for name in self.names]
        if self.kind == "unlisted":
            bidders.append({"name": "crowd", "count": 18, "spread": 0.5, **self.worth("crowd")})
        seller = self.some(0.25, deadline=self.choice([0, 10, 700]), missing="ignore")
        if self.kind in ("items", "unlisted"):
            seller |= self.some(0.4, reserve={"lot": self.values(0.2)})
        changes = [self.change() for _ in range(events * self.randint(0, 2))]
        scenario = {
            "rounds": self.rounds,
            "seed": self.randrange(99),
            "sampling": "counts" if self.play == "counts" else "rounds",
            "value_range": [self.choice([0, -0.5, -0.5]) * self.scale, self.scale],
            "noise": self.choice(NOISES),
            "mechanism": self.mechanism(),
            "market": market,
            "seller": seller,
            "bidders": bidders,
            "changes": sorted(changes, key=lambda change: change["at"]),
        }
        if self.allow(self.play == "sealed"):
            scenario |= self.some(0.3, value_known="before")
        return scenario


def refusal(scenario):
    try:
        prepare(dynvcg.load(scenario))
    except dynvcg.InputError as error:
        return str(error)
    return None


def assert_the_figures_add_up(result, scenario):
    summary, rounds = result.summary, scenario["rounds"]
    json.dumps(summary, allow_nan=False)

    def near(amount):
        return pytest.approx(amount, abs=1e-9 * scenario["value_range"][1])

    offline, regret = summary["offline"], summary["regret"]
    for side in (summary, offline):
        assert side["welfare"] == near(side["seller_utility"] + sum(side["utilities"].values()))
        assert side["revenue"] == near(sum(side["payments"].values()))
    assert regret["welfare"] == near(regret["seller"] + regret["bidders"])
    assert regret["welfare"] == near(offline["welfare"] - summary["welfare"])
    episodes = result.episodes
    assert episodes["rounds"].sum() == rounds
    assert episodes["rounds"] @ episodes["welfare"] / rounds == near(summary["welfare"])
    assert episodes["regret_welfare"].iloc[-1] == near(regret["welfare"])
    for bidder in scenario["bidders"]:
        if "count" in bidder:
            continue
        name = bidder["name"]
        stay = min(bidder.get("leaves", rounds), rounds) - bidder.get("joins", 0)
        bids = sum(summary["bids"][name][fate] for fate in ("on_time", "late", "lost"))
        if "budget" in bidder:
            spent = summary["budgets"][name]["spent"]
            assert spent <= bidder["budget"]
            assert spent / rounds == near(summary["payments"][name])
            assert bids <= stay
        else:
            assert bids == stay


def interrupt(scenario, out, at, monkeypatch):
    """Leave a folder as Ctrl-C does, with a checkpoint at that round or soon after it."""
    step, store = Run.step, checkpoints.store

    def step_to_the_stop(run, *_):
        while (played := step(run, at)).round < at:
            pass
        return played

    def store_and_stop(folder, round, content):
        store(folder, round, content)
        if round:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "step", step_to_the_stop)
        patch.setattr(checkpoints, "store", store_and_stop)
        run_local(scenario, out=out, checkpoint_every=0)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_scenario_is_refused_or_keeps_the_invariants(seed, tmp_path, monkeypatch):
    draw, out = Draw(seed), tmp_path / "out"
    scenario = draw.scenario()
    print(scenario)
    if cause := refusal(scenario):
        with pytest.raises(dynvcg.InputError) as refused:
            run_local(scenario, out=out)
        assert str(refused.value) == cause
        assert len(cause.split()) > 5
        assert not out.exists()
        return
    expected = run_local(scenario)
    assert_the_figures_add_up(expected, scenario)
    interrupt(scenario, out, draw.randrange(1, draw.rounds // 2), monkeypatch)
    resumed = dynvcg.resume(out, window=draw.choice([None, 37]))
    assert resumed.timings["from_round"] > 0
    assert_same_results(expected, resumed)
    assert dynvcg.load_result(out).findings == expected.findings != []
    assert "</html>" in (out / "report.html").read_text("utf-8")
    assert_same_results(expected, run_local(out / "scenario.toml"))


def test_most_scenarios_are_played_and_some_of_every_kind():
    draws = [Draw(seed) for seed in SEEDS]
    played = [draw for draw in draws if not refusal(draw.scenario())]
    assert 0.6 * len(draws) <= len(played) < len(draws)
    assert len({(draw.kind, draw.play) for draw in played}) == 3 * len(MARKETS)


@pytest.mark.parametrize(
    ("kind", "play", "mechanism"),
    [
        ("tables", "rounds", "ihmdp-vcg"),
        ("random", "rounds", "offline-vcg"),
        ("unlisted", "counts", "fast-vcg"),
        ("items", "sealed", "first-price"),
    ],
)
@pytest.mark.slow
def test_ray_gives_the_same(kind, play, mechanism, ray_session):
    """For the first short scenario of that kind that has a coalition and every kind of event."""
    draws = (d for d in map(Draw, count()) if (d.kind, d.play, d.rounds) == (kind, play, 300))
    keys = {"joins", "leaves", "budget", "coalition"}
    scenario = next(
        each
        for each in map(Draw.scenario, draws)
        if each["mechanism"]["name"] == mechanism and keys <= set().union(*each["bidders"])
        if each["changes"] and not refusal(each)
    )
    on_ray = dynvcg.run(scenario, backend="ray", bidders_per_actor=12)
    assert_same_results(run_local(scenario), on_ray)
