import json

import pandas as pd
import pytest

import dynvcg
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
        ("summary.json", json.dumps({"format": 2}), "needs a newer dynvcg"),
        ("episodes.parquet", "", "episodes.parquet can't be read"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content, message):
    run_local(two_bidders(), out=tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(dynvcg.InputError, match=message):
        dynvcg.load_result(tmp_path)
