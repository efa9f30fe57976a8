"""Entrants that fail, and studies that are cut short."""

import time

import pandas as pd
import pytest

import dynvcg
from dynvcg.mechanisms.prices import PointPrice
from dynvcg.study.common.pools import LocalPool
from helpers import two_bidders

pytestmark = pytest.mark.usefixtures("quick_folders")
pytestmark = pytest.mark.usefixtures("no_long_pauses")


class Fussy(dynvcg.Strategy):
    def bid_many(self, outcomes):
        return outcomes.value * (1 // self.seat)


class Dawdler(dynvcg.Strategy):
    def bid(self, outcome):
        time.sleep(0.01)
        return outcome.value


class Sleeper(dynvcg.Strategy):
    def bid(self, outcome):
        time.sleep(600)


class Careful(dynvcg.Strategy):
    def bid(self, outcome):
        return 0.9 * outcome.value


def play(*strategies, scenario=None, **options):
    options = {"replicates": 2, "backend": "local", **options}
    return dynvcg.tournament(scenario or two_bidders(), strategies, **options)


def test_an_entrant_that_raises_is_named_and_the_rest_are_ranked_without_her(caplog, tmp_path):
    result, without = play("shade", Fussy, out=tmp_path), play("shade")
    figures = without.standings.columns.drop(["matches", "missing"])
    pd.testing.assert_frame_equal(result.standings[figures].head(2), without.standings[figures])
    last = result.summary["standings"][-1]
    assert (last["strategy"], last["rank"], last["missing"]) == ("Fussy", None, 6)
    assert set(result.failures["culprit"]) == {"Fussy"}
    assert "6 of 18 matches are missing because Fussy failed: ZeroDiv" in result.findings[-1]
    assert caplog.text.count("1 // self.seat") == 1
    assert result.matches["utility"].isna().sum() == 12


@pytest.mark.parametrize(
    ("slow", "overrides", "cause"),
    [
        (Dawdler, {"tournament.time_limit": 0.3}, "more than 0.3 s in one match"),
        (Sleeper, {"tournament.time_limit": 0.3}, "more than 0.3 s in one match"),
        (Sleeper, {"timeout": 0.2}, "no answer for 0.2 s"),
    ],
)
def test_a_slow_entrant_is_blamed_and_withdrawn(slow, overrides, cause):
    result = play(Careful, slow, overrides=overrides, replicates=5)
    assert set(result.failures["culprit"]) == {slow.__name__}
    assert "withdrawn after 3 matches" in result.findings[-1]
    assert cause in result.findings[-1]
    assert result.standings["rank"].notna().sum() == 2
    assert result.summary["missing"] == 25


def test_an_audit_and_a_sweep_go_on_without_a_failing_strategy():
    options = {"replicates": 2, "backend": "local"}
    audit = dynvcg.audit(two_bidders(), "steel", strategies=[Fussy, "constant"], **options)
    assert set(audit.deviations["family"]) == {"constant"}
    assert "because Fussy failed" in audit.findings[-1]
    sweep = dynvcg.sweep(two_bidders(), {"bidders.steel.strategy": [Fussy, "shade"]}, **options)
    assert sweep.runs["welfare"].isna().tolist() == [True, True, False, False]
    with pytest.raises(dynvcg.DynvcgError, match=r"(?s)Too many matches failed.*ZeroDivision"):
        dynvcg.sweep(two_bidders(), {"bidders.steel.strategy": [Fussy]}, **options)


def test_a_tournament_outlives_its_only_entrant():
    result = play(Fussy)
    assert result.standings["strategy"].tolist() == ["truthful", "Fussy"]
    assert result.findings[0] == "Only truthful bidding finished its matches."


def test_workers_that_keep_dying_stop_the_study_and_it_can_be_resumed(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(dynvcg.DynvcgError, match="keep dying"):
        patch.setattr(LocalPool, "collect", lambda pool: (pool._batches.popleft(), None))
        play("shade", replicates=3, out=tmp_path)
    assert dynvcg.resume(tmp_path).summary["missing"] == 0


def interrupt(study, batches, monkeypatch):
    collect, turns = LocalPool.collect, iter(range(batches))

    def cut_short(pool):
        if next(turns, None) is None:
            raise KeyboardInterrupt
        return collect(pool)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalPool, "collect", cut_short)
        study()


def test_an_interrupted_audit_goes_on_past_a_damaged_journal(tmp_path, monkeypatch):
    def audit(out=None):
        options = {"rivals": ["truthful"], "effort": 0.01, "backend": "local", "out": out}
        return dynvcg.audit(two_bidders(rounds=600), "power", **options)

    interrupt(lambda: audit(tmp_path), 20, monkeypatch)
    journal = tmp_path / "checkpoints" / "journal"
    entries = journal.read_bytes().split()
    kept = journal.read_bytes().count(b"\n") - 2
    journal.write_bytes(journal.read_bytes().replace(b"[0.", b"[1.", 1)[: -len(entries[-1])])
    with pytest.raises(dynvcg.InputError, match="no option 'window'"):
        dynvcg.resume(tmp_path, window=3)
    resumed, whole = dynvcg.resume(tmp_path), audit()
    assert 0 < resumed.timings["from_match"] == kept < whole.summary["matches"]
    assert resumed.summary == whole.summary
    pd.testing.assert_frame_equal(resumed.matches, whole.matches, check_exact=True)


def test_a_changed_strategy_file_is_not_continued(tmp_path, monkeypatch):
    file = tmp_path / "mine.py"
    file.write_text("from dynvcg.strategies.builtin import Shade\nclass Mine(Shade): pass\n")
    interrupt(lambda: play(f"{file}:Mine", out=tmp_path / "out"), 1, monkeypatch)
    file.write_text(file.read_text() + "# changed\n")
    with pytest.raises(dynvcg.InputError, match=r"mine\.py has changed"):
        dynvcg.resume(tmp_path / "out")


def test_resuming_a_finished_study_says_that_nothing_is_played_again(tmp_path, caplog):
    play(Fussy, out=tmp_path)
    assert dynvcg.resume(tmp_path).summary["missing"] > 0
    assert "nothing is played again" in caplog.text


def test_a_mechanism_that_keeps_hanging_stops_the_study():
    class Stuck(PointPrice):
        def prices(self, beliefs, plans):
            time.sleep(600)

    with pytest.raises(dynvcg.DynvcgError, match="hanging, in 10 matches"):
        play("shade", replicates=5, overrides={"mechanism.price": Stuck, "timeout": 0.2})
