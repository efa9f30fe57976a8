"""Users' strategies: what they see, how they load and how they fail."""

import random
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import tomli_w

import dynvcg
from dynvcg import Bid, InputError, Strategy, StrategyError
from dynvcg.plugins.base import Choice
from dynvcg.plugins.catalogue import Loader
from dynvcg.roles.saving import load_role, save_role
from dynvcg.strategies.builtin import Shade
from helpers import run_local, two_bidders

pytestmark = pytest.mark.usefixtures("quick_folders")
pytestmark = pytest.mark.usefixtures("no_long_pauses")

FIELDS = ("round", "state", "allocation", "value", "price")


def with_steel(strategy, **keys):
    return two_bidders({"strategy": strategy}, **keys)


def figures(result):
    return {key: result.summary[key] for key in ("utilities", "payments", "bids")}


@dataclass
class Echo(Strategy):
    field: str

    def bid(self, outcome):
        return getattr(outcome, self.field)


class EchoMany(Echo):
    def bid_many(self, outcomes):
        return getattr(outcomes, self.field)


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("strategy", [Echo, EchoMany])
def test_a_strategy_sees_each_round(tmp_path, strategy, field):
    run_local(with_steel({"name": strategy, "field": field}), out=tmp_path, trace=range(2000))
    trace = pd.read_parquet(tmp_path / "trace.parquet").query("bidder == 'steel'")
    seen = trace[field].cat.codes if field in ("state", "allocation") else trace[field]
    assert trace["bid"].tolist() == seen.tolist()


class Vandal(Strategy):
    def bid_many(self, outcomes):
        bids = outcomes.value.copy()
        self.rewards[:] = outcomes.value[:] = outcomes.state[:] = 9
        return bids


def test_writing_on_what_she_is_given_changes_nothing_else():
    assert figures(run_local(with_steel(Vandal))) == figures(run_local(two_bidders()))


def test_her_ledger_agrees_with_the_results(capsys):
    class Diarist(Shade):
        def end_episode(self, episode):
            print(episode.number, episode.rounds, episode.price, episode.utility)

    result = run_local(with_steel(Diarist))
    ledger = np.loadtxt(capsys.readouterr().out.splitlines())
    rows = result.bidders.query("bidder == 'steel'")
    expected = [rows["episode"], result.episodes["rounds"], rows["price"], rows["utility"]]
    assert ledger == pytest.approx(np.transpose(expected))


def test_bids_can_be_withheld_delayed_and_clipped():
    class Fickle(Strategy):
        def bid(self, outcome):
            return [None, Bid(0.5, delay=11), 7, -np.inf, np.float32(0.5)][outcome.round % 5]

    class Masked(Strategy):
        def bid_many(self, outcomes):
            return np.ma.masked_where(outcomes.round % 4 == 0, outcomes.value)

    scenario = two_bidders({"strategy": Fickle}, {"strategy": Masked}, seller={"deadline": 10})
    bids = run_local(scenario).summary["bids"]
    assert bids["steel"] == {"on_time": 1200, "late": 0, "lost": 800, "clipped": 800}
    assert bids["power"]["lost"] == 500


def at_round_700(misstep):
    class Faulty(Strategy):
        def bid(self, outcome):
            return misstep() if outcome.round == 700 else outcome.value

    return Faulty


def on_arrays(answer):
    class Faulty(Strategy):
        def bid_many(self, outcomes):
            return answer(outcomes)

    return Faulty


def stubborn():
    while True:
        try:
            time.sleep(100)
        except Exception:
            continue


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (at_round_700(lambda: 1 / 0), r"round 700.*test_own_strategies.py.*in bid.*ZeroDivision"),
        (at_round_700(lambda: sys.exit(0)), r"round 700.*SystemExit"),
        (at_round_700(lambda: np.nan), r"round 700.*bid NaN"),
        (at_round_700(lambda: "0.5"), r"round 700.*'0.5', not a number"),
        (at_round_700(lambda: [0.5, 0.5]), r"round 700.*not a number"),
        (at_round_700(lambda: Bid(0.5, delay=-1)), r"round 700.*delay"),
        (at_round_700(lambda: Bid(0.5, delay=0.5)), r"round 700.*delay"),
        (at_round_700(stubborn), r"round 700.*hung.*in stubborn.*time.sleep"),
        (on_arrays(lambda o: o.value[1:]), r"rounds 0 to \d+.*shape"),
        (on_arrays(lambda o: o.value[:, None]), r"shape \(\d+, 1\)"),
        (on_arrays(lambda o: None), r"None as bids"),
        (on_arrays(lambda o: np.where(o.round == 700, np.nan, 0)), r"round 700.*NaN"),
    ],
)
def test_a_failure_names_the_strategy_and_the_round(tmp_path, strategy, message):
    with pytest.raises(StrategyError, match=f"(?s){message}") as failure:
        run_local(with_steel(strategy, timeout=0.5), out=tmp_path / "run")
    assert "Faulty of bidder 'steel'" in str(failure.value)
    assert "harness.py" not in str(failure.value)
    assert not (tmp_path / "run").exists()


def test_a_hang_in_an_actor_is_reported_alike(ray_session):
    with pytest.raises(StrategyError, match=r"(?s)round 700.*'steel' hung.*in stubborn") as failure:
        dynvcg.run(with_steel(at_round_700(stubborn), timeout=2))
    assert (failure.value.bidder, failure.value.timed_out) == ("steel", True)
    assert failure.value.reason == "no answer for 2 s (the scenario's `timeout`)"


def test_slow_bids_are_no_hang():
    class Slow(Strategy):
        def bid(self, outcome):
            time.sleep(0.01)
            return 0.0

    assert run_local(with_steel(Slow, timeout=0.5), rounds=100).summary["rounds"] == 100


def test_offline_never_takes_a_strategy_for_truthful():
    class Changed(Shade):
        def bid(self, outcome):
            return 0.0

    for strategy in (Changed, "sandbagger", Vandal):
        with pytest.raises(InputError, match=r"bidders.steel.strategy.*report\(table\)"):
            run_local(with_steel(strategy, mechanism="offline-vcg"))


MINE = """
from pathlib import Path
from dynvcg import Strategy
import beside

FACTOR = float(Path(__file__).with_name("factor.txt").read_text())

class Mine(Strategy):
    made = []

    def start(self):
        self.made.append(1)
        beside.uses += 1

    def bid(self, outcome):
        return FACTOR * outcome.value / len(self.made) / beside.uses
"""


@pytest.fixture
def project(tmp_path):
    for name, text in {"mine.py": MINE, "beside.py": "uses = 0", "factor.txt": "0.5"}.items():
        (tmp_path / name).write_text(text)

    def scenario(strategy):
        both = {"strategy": strategy}
        (tmp_path / "m.toml").write_text(tomli_w.dumps(two_bidders(both, both)))
        return tmp_path / "m.toml"

    return scenario


def halved():
    half = {"strategy": {"name": "shade", "factor": 0.5}}
    return run_local(two_bidders(half, half))


@pytest.mark.parametrize("name", ["mine.py:Mine", "mine:Mine"])
def test_files_load_afresh_for_each_bidder_and_run(project, name):
    for _ in range(2):
        assert run_local(project(name)).estimates.equals(halved().estimates)


def test_files_load_alike_on_ray(project, ray_session):
    assert dynvcg.run(project("mine.py:Mine"), bidders_per_actor=2).estimates.equals(
        halved().estimates
    )


def test_an_edit_counts_in_the_next_run(project, tmp_path):
    run_local(project("mine.py:Mine"))
    (tmp_path / "beside.py").write_text("uses = 1")
    assert run_local(project("mine.py:Mine")).estimates["mean_bid"].max() <= 0.25


def test_an_entry_point_and_a_scripts_class_load(project, tmp_path):
    record = tmp_path / "plug-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[dynvcg.strategy]\nplugged = mine:Mine\n")
    project("plugged")
    script = """
import dynvcg
for strategy in ("plugged", Mine, Mine):
    result = dynvcg.run("m.toml", overrides={"bidders.*.strategy": strategy}, backend="local")
    print(result.estimates["mean_bid"].sum())
"""
    (tmp_path / "script.py").write_text(MINE + script)
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert printed.split() == [str(halved().estimates["mean_bid"].sum())] * 3


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ("shaed", "did you mean 'shade'"),
        ({"name": "shade", "factr": 0.5}, "did you mean 'factor'"),
        ({"name": "shade", "factor": "much"}, "factor = 'much'"),
        ({"name": "shade", "factor": 1.5}, "less than or equal to 1"),
        ({"name": "shade", "factor": float("nan")}, "factor = nan"),
        ("misreport", "needs the setting 'table'"),
        ("mine.py", "name the class too"),
        ("mine.py:Mien", "did you mean 'Mine'"),
        ("mine.py:Path", "not a subclass of Strategy"),
        ("mine.py:Strategy", "neither `bid` nor `bid_many`"),
        ("yours.py:Mine", "no file"),
        ("no_such_module:Mine", "no module"),
    ],
)
def test_a_wrong_choice_is_refused_with_its_place(project, strategy, message):
    with pytest.raises(InputError, match=f"m.toml: bidders.steel.strategy: .*{message}"):
        run_local(project(strategy))


class Unseeded(Strategy):
    def bid(self, outcome):
        return random.random()


class Unpicklable(Strategy):
    def start(self):
        self.bids = (0.5 for _ in iter(int, 1))

    def bid(self, outcome):
        return next(self.bids)


class Forgetful(Strategy):
    seen = 0

    def __getstate__(self):
        return {key: value for key, value in vars(self).items() if key != "seen"}

    def bid(self, outcome):
        self.seen += 1
        return 1 / self.seen


@pytest.mark.parametrize(
    ("strategy", "clause"),
    [
        (Unseeded, "replays from a seed"),
        (Unpicklable, "survives pickling"),
        (Forgetful, "survives pickling"),
        (on_arrays(lambda o: np.roll(o.value, -1)), "bids alike in every window"),
        (at_round_700(lambda: 1 / 0), "plays without error"),
    ],
)
def test_the_check_finds_each_breach(strategy, clause):
    problems = dynvcg.check(strategy, two_bidders()).problems
    assert [key for key, problem in problems.items() if problem] == [clause]


def test_notes_reach_allies_alone_before_the_next_episode(capsys):
    class Gossip(Shade):
        episodes = 0

        def end_episode(self, episode):
            self.episodes += 1

        def share(self):
            return {"from": self.seat, "after": self.episodes}

        def hear(self, notes):
            ally = 1 - self.seat
            assert notes == {self.auction.bidders[ally]: {"from": ally, "after": self.episodes}}
            print("heard")

    member = {"strategy": Gossip, "coalition": "c"}
    scenario = two_bidders(member, member)
    scenario["bidders"].append({"name": "out", "rewards": [[0] * 3] * 2, "strategy": Gossip})
    episodes = run_local(scenario).summary["episodes"]
    assert capsys.readouterr().out.count("heard") == 2 * episodes


LAZY = """
from __future__ import annotations
import enum
from dataclasses import dataclass
from typing import Annotated
from annotated_types import Le
from dynvcg import Strategy

class Mode(enum.Enum):
    off = "off"
    on = "on"

@dataclass
class Lazy(Strategy):
    mode: Mode = Mode.off
    top: Annotated[float, Le(1)] = 1.0

    def bid(self, outcome):
        import helper

        helper.calls += 1
        assert helper.read_calls() == outcome.round + 1
        return helper.AMOUNT if self.mode is Mode.on else 0.0
"""


@pytest.fixture
def two_folders(tmp_path):
    """Each bidder's file imports a `helper` of its own, inside a method."""
    seats = []
    for folder, amount in (("a b", 0.25), ("c", 0.75)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "lazy.py").write_text(LAZY)
        helper = f"AMOUNT, calls = {amount}, 0\ndef read_calls():\n    return calls"
        (tmp_path / folder / "helper.py").write_text(helper)
        seats.append({"strategy": {"name": f"{tmp_path / folder}/lazy.py:Lazy", "mode": "on"}})
    return two_bidders(*seats)


def test_modules_imported_late_are_private(two_folders):
    for _ in range(2):
        means = run_local(two_folders).estimates.groupby("bidder")["mean_bid"].mean()
        assert means.to_dict() == {"steel": 0.25, "power": 0.75}
    assert "helper" not in sys.modules


def test_the_check_finds_state_that_is_kept_on_a_module(two_folders):
    problems = dynvcg.check(two_folders["bidders"][0]["strategy"]).problems
    assert [key for key, problem in problems.items() if problem] == ["survives pickling"]


def test_postponed_annotations_are_checked(two_folders):
    with pytest.raises(InputError, match=r"top = 7: .*less than or equal to 1"):
        run_local(two_folders, overrides={"bidders.steel.strategy.top": 7})


@pytest.mark.parametrize("name", ["horizon", "rng", "start", "share"])
def test_a_setting_cannot_take_one_of_our_names(name):
    class Clash(Shade):
        def __init__(self):
            setattr(self, name, 5)

    with pytest.raises(InputError, match=f"Clash sets '{name}'"):
        run_local(with_steel(Clash))


@pytest.mark.parametrize("misstep", [stubborn, sys.exit])
def test_a_constructor_that_never_returns_is_reported(misstep):
    class Stuck(Shade):
        def __init__(self):
            misstep()

    with pytest.raises(InputError, match="Stuck failed to load"):
        run_local(with_steel(Stuck, timeout=0.3))


def test_slips_that_would_pass_for_another_strategy_are_caught():
    class Super(Shade):
        def bid(self, outcome):
            return super().bid(outcome)

    class Transposed(Strategy):
        def bid_many(self, outcomes):
            return outcomes.lookup(self.rewards.T)

    class NoReturn(Strategy):
        def bid(self, outcome):
            pass

    class Both(Strategy):
        def bid(self, outcome):
            return outcome.value

        def bid_many(self, outcomes):
            return outcomes.value / 2

    slips = {Super: "bid_many", Transposed: "shape", NoReturn: "never bids", Both: "alone"}
    for strategy, word in slips.items():
        verdict = dynvcg.check(strategy, two_bidders())
        assert not verdict
        assert word in str(verdict)


def test_a_ring_of_one_is_announced(caplog):
    run_local(two_bidders({"strategy": "ring"}, {"coalition": "typo"}))
    assert caplog.text.count("has no allies") == 2


def test_a_restored_bidder_finds_her_files_where_their_folder_is_gone(tmp_path):
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack/late.py").write_text("AMOUNT = 0.25")
    (tmp_path / "amount.txt").write_text("0.5")
    (tmp_path / "reader.py").write_text("""
import pathlib, dynvcg, pack

class Reader(dynvcg.Strategy):
    def bid(self, outcome):
        from pack import late
        return late.AMOUNT + float(pathlib.Path(__file__).with_name("amount.txt").read_text())
""")
    plugin = Loader(tmp_path).load(Choice("reader.py:Reader"), Strategy)
    scope = plugin.scope()
    with scope.entered():
        strategy = plugin.create()
    saved = save_role(strategy, scope)
    shutil.rmtree(tmp_path)
    scope = plugin.scope()
    restored = load_role(saved, scope)
    with scope.entered():
        assert restored.bid(None) == 0.75
