import json

import pandas as pd
import pytest

import dynvcg
from dynvcg.results.folder import unused_path
from helpers import run_local, two_bidders


def test_a_folder_opens_as_it_was_saved_and_its_scenario_repeats_it(tmp_path):
    result = run_local(two_bidders({"strategy": "shade"}), seed=5)
    result.save(tmp_path)
    opened = dynvcg.load_result(tmp_path)
    assert opened.summary == result.summary
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(opened.tables[name], table)
    assert run_local(tmp_path / "scenario.toml").summary == result.summary


def test_results_are_overwritten_only_when_asked_and_other_files_never(tmp_path):
    run_local(two_bidders(), out=tmp_path, trace=range(9))
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(dynvcg.InputError, match="already holds results"):
        run_local(two_bidders(), out=tmp_path, seed=2)
    with pytest.raises(dynvcg.InputError, match="unknown strategy"):
        run_local(two_bidders({"strategy": "shady"}), out=tmp_path, overwrite=True)
    assert dynvcg.load_result(tmp_path).summary["seed"] == 1
    run_local(two_bidders(), out=tmp_path, seed=2, overwrite=True)
    assert dynvcg.load_result(tmp_path).summary["seed"] == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "trace.parquet").exists()


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "scenario.toml").write_text("mine")
    with pytest.raises(dynvcg.InputError, match="holds other files"):
        run_local(two_bidders(), out=tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["scenario.toml"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("summary.json", "{", "summary.json can't be read"),
        ("summary.json", "[]", "summary.json can't be read"),
        ("summary.json", json.dumps({"format": 3}), "needs a newer dynvcg"),
        ("episodes.parquet", "", "episodes.parquet can't be read"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content, message):
    run_local(two_bidders(), out=tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(dynvcg.InputError, match=message):
        dynvcg.load_result(tmp_path)


def test_a_failed_run_gives_back_the_results_that_it_was_to_replace(tmp_path):
    class Broken(dynvcg.Strategy):
        def bid(self, outcome):
            raise RuntimeError

    run_local(two_bidders(), out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(dynvcg.StrategyError):
        run_local(two_bidders({"strategy": Broken}), out=tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_scenarios_name_is_no_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [str(unused_path("../EU 23/24")) for _ in "ab"] == ["runs/EU-23-24-1", "runs/EU-23-24-2"]


def test_an_impossible_folder_is_refused(tmp_path):
    (tmp_path / "link").symlink_to("nowhere")
    for name in ("link", "x" * 300):
        with pytest.raises(dynvcg.InputError, match=name):
            run_local(two_bidders(), out=tmp_path / name)


@pytest.mark.parametrize("option", [{"trace": (0, 9)}, {"window": 7.0}, {"bidders_per_actor": 0}])
def test_an_option_of_the_wrong_type_is_refused(option):
    with pytest.raises(dynvcg.InputError):
        run_local(two_bidders(), **option)
