import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import dynvcg
from dynvcg.cli.main import app
from dynvcg.results.locations import given_or_new
from dynvcg.results.result import RunResult
from helpers import command, run_local, two_bidders

STORED = Path(__file__).parents[1] / "stored/format-1"


class Broken(dynvcg.Strategy):
    def bid(self, outcome):
        raise RuntimeError


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def tournament(scenario, **options):
    strategies = options.pop("strategies", ["truthful", "shade"])
    return dynvcg.tournament(scenario, strategies, replicates=2, backend="local", **options)


def interrupt(out, monkeypatch, **options):
    """Stop a run just before it writes its results."""

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunResult, "write", stop)
        run_local(two_bidders(), out=out, **options)


def test_a_folder_opens_as_it_was_saved_and_its_scenario_repeats_it(tmp_path):
    result = run_local(two_bidders({"strategy": "shade"}), seed=5)
    result.save(tmp_path)
    opened = dynvcg.load_result(tmp_path)
    assert opened.summary == result.summary
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(opened.tables[name], table)
    assert run_local(tmp_path / "scenario.toml").summary == result.summary


@pytest.mark.usefixtures("quick_folders")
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
        ("summary.json", json.dumps({"format": 99}), "needs a newer dynvcg"),
        ("timings.json", "{}", "timings.json can't be read: 'seconds' is missing"),
        ("scenario.toml", "\udcff", "scenario.toml can't be read"),
        ("episodes.parquet", "", "episodes.parquet can't be read"),
    ],
)
@pytest.mark.usefixtures("quick_folders")
def test_a_damaged_file_is_named(tmp_path, name, content, message):
    run_local(two_bidders(), out=tmp_path)
    (tmp_path / name).write_text(content, errors="surrogateescape")
    with pytest.raises(dynvcg.InputError, match=message):
        dynvcg.load_result(tmp_path)


@pytest.mark.usefixtures("quick_folders")
def test_a_run_that_fails_at_once_changes_nothing(tmp_path):
    run_local(two_bidders(), out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(dynvcg.StrategyError):
        run_local(two_bidders({"strategy": Broken}), out=tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.usefixtures("quick_folders")
def test_a_scenarios_name_is_no_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with given_or_new(None, "../EU 23/24") as first, given_or_new(None, "../EU 23/24") as second:
        assert [first, second] == [tmp_path / "runs/EU-23-24-1", tmp_path / "runs/EU-23-24-2"]
    assert not list(tmp_path.iterdir())


def test_an_impossible_folder_is_refused(tmp_path):
    (tmp_path / "link").symlink_to("nowhere")
    for name in ("link", "x" * 300):
        with pytest.raises(dynvcg.InputError, match=name):
            run_local(two_bidders(), out=tmp_path / name)


@pytest.mark.parametrize("option", [{"trace": (0, 9)}, {"window": 7.0}, {"bidders_per_actor": 0}])
def test_an_option_of_the_wrong_type_is_refused(option):
    with pytest.raises(dynvcg.InputError):
        run_local(two_bidders(), **option)


@pytest.mark.parametrize("kind", ["run", "tournament", "audit", "sweep"])
def test_no_damaged_summary_gives_a_traceback(kind, tmp_path):
    dynvcg.load_result(STORED / kind).save(tmp_path)
    file = tmp_path / "summary.json"
    whole, refused = json.loads(file.read_text()), set()
    for key in whole:
        for damaged in ({k: whole[k] for k in whole if k != key}, {**whole, key: [None]}):
            file.write_text(json.dumps(damaged))
            try:
                app(["resume", str(tmp_path)], standalone_mode=False)
            except dynvcg.InputError as error:
                assert str(error).startswith(f"{file} can't be read")
                refused.add(key)
    assert refused > {"format", "kind", "seed", "rounds", "mechanism"}


def test_findings_name_damage_deep_in_a_summary(tmp_path):
    summary = run_local(two_bidders(), out=tmp_path).summary
    (tmp_path / "summary.json").write_text(json.dumps({**summary, "offline": {}}))
    with pytest.raises(dynvcg.InputError, match=r"summary\.json can't be read: '\w+' is missing"):
        _ = dynvcg.load_result(tmp_path).findings


def test_a_table_without_a_column_is_named(tmp_path):
    result = run_local(two_bidders(), out=tmp_path)
    result.episodes.drop(columns="end").to_parquet(tmp_path / "episodes.parquet")
    with pytest.raises(dynvcg.InputError, match=r"episodes\.parquet can't be read: 'end'"):
        dynvcg.report(tmp_path)


@pytest.mark.usefixtures("quick_folders")
def test_a_file_in_the_way_is_named_before_playing(tmp_path):
    run_local(two_bidders(), out=tmp_path)
    (tmp_path / "standings.csv").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(dynvcg.InputError, match=r"standings\.csv would be replaced"):
        tournament(two_bidders(), strategies=[Broken], out=tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_report_does_not_make_the_folders_other_files_ours(tmp_path):
    result = run_local(two_bidders())
    (tmp_path / "scenario.toml").write_text(result.scenario)
    dynvcg.report(result, out=tmp_path)
    with pytest.raises(dynvcg.InputError, match=r"scenario\.toml would be replaced"):
        run_local(tmp_path / "scenario.toml", out=tmp_path, overwrite=True)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.usefixtures("quick_folders")
def test_a_file_that_appears_during_the_run_and_the_results_are_both_kept(overwrite, tmp_path):
    out = tmp_path / "out"

    class Writes(dynvcg.Strategy):
        def bid(self, outcome):
            if outcome.round == 5:
                (out / "policy.parquet").write_text("mine")
            return outcome.value

    if overwrite:
        run_local(two_bidders(), out=out)
    with pytest.raises(dynvcg.InputError, match=r"policy\.parquet would be .* `dynvcg resume"):
        run_local(two_bidders({"strategy": Writes}), seed=7, out=out, overwrite=overwrite)
    assert (out / "policy.parquet").rename(out / "moved").read_text() == "mine"
    assert dynvcg.resume(out).summary["seed"] == 7


@pytest.mark.parametrize("place", ["", "unfinished-results"])
@pytest.mark.usefixtures("quick_folders")
def test_resume_refuses_an_edited_scenario(place, tmp_path, monkeypatch):
    if place:
        run_local(two_bidders(), out=tmp_path)
    interrupt(tmp_path, monkeypatch, seed=7, overwrite=True)
    (file := tmp_path / place / "scenario.toml").write_text("mine")
    with pytest.raises(dynvcg.InputError, match=f"{file} was changed"):
        dynvcg.resume(tmp_path)
    assert file.rename(tmp_path / "moved").read_text() == "mine"
    assert dynvcg.resume(tmp_path).summary["seed"] == 7


@pytest.mark.usefixtures("quick_folders")
def test_only_folders_that_a_failed_run_made_are_removed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for out in ("runs", "runs/a/b"):
        with pytest.raises(dynvcg.StrategyError):
            run_local(two_bidders({"strategy": Broken}), out=out)
    for arguments in (["resume", "runs"], ["run", "carbon", "--backend", "none"]):
        with pytest.raises(dynvcg.InputError):
            app(arguments, standalone_mode=False)
    assert list(tmp_path.rglob("*")) == [tmp_path / "runs"]


@pytest.mark.parametrize("kind", ["run", "tournament"])
@pytest.mark.usefixtures("quick_folders")
def test_overwriting_a_folder_from_the_first_release_deletes_nothing(kind, tmp_path):
    out = shutil.copytree(STORED / kind, tmp_path / "out")
    shutil.copytree(STORED / "sweep", out / ".replaced")
    (out / "checkpoints").mkdir()
    (out / "checkpoints/model.pt").write_text("mine")
    for seed in (7, 8):
        run_local(two_bidders(), seed=seed, out=out, overwrite=True)
    assert dynvcg.load_result(out).summary["seed"] == 8
    assert (out / "checkpoints/model.pt").read_text() == "mine"
    assert contents(out / ".replaced") == contents(STORED / "sweep")
    assert dynvcg.load_result(out / "replaced-0.1.0").kind == kind


def test_results_that_the_first_release_set_aside_are_pointed_to(tmp_path):
    shutil.copytree(STORED / "run", tmp_path / ".replaced")
    with pytest.raises(dynvcg.InputError, match=r"are in .*\.replaced"):
        dynvcg.resume(tmp_path)


@pytest.mark.parametrize("name", ["run-12:30", "-a [b]*?\n'c' $d", "~nobody-at-all", "\udcff"])
def test_any_folder_name_works(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    interrupt(name, monkeypatch, trace=range(9))
    with pytest.raises(dynvcg.InputError) as refusal:
        dynvcg.load_result(name)
    assert shlex.split(str(refusal.value).split("`")[1]) == [
        "dynvcg",
        "resume",
        f"{tmp_path}/{name}",
    ]
    assert dynvcg.resume(name).summary == dynvcg.load_result(name).summary
    assert dynvcg.report(name, figures="svg") == tmp_path / name / "report.html"
    Path(name, "trace.parquet").rename(Path(name, "arrivals.parquet"))  # it has the same columns
    assert dynvcg.replay(name, out=f"{name}2").summary["bids"]["steel"]["on_time"] == 9


def test_the_command_prints_a_name_that_is_not_utf8(tmp_path):
    done = subprocess.run(
        command("run", STORED / "market.toml", "--backend=local", "--out", tmp_path / "\udcff"),
        env={**os.environ, "PYTHONIOENCODING": "utf-8:strict"},
        capture_output=True,
        check=True,
    )
    assert done.stdout.endswith(b"/\xff\n")


def test_a_tilde_is_the_home_folder_unless_a_dot_comes_first(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    run_local(two_bidders(), out="~/a").save("~/b")
    assert dynvcg.load_result("~/b").folder == tmp_path / "home/b"
    assert dynvcg.report("~/a", out="~/c") == tmp_path / "home/c/report.html"
    app(["run", "~/a/scenario.toml", "--backend=local", "--out=./~"], standalone_mode=False)
    assert (tmp_path / "~/summary.json").is_file()


@pytest.mark.usefixtures("quick_folders")
def test_a_strategy_that_changes_the_current_folder_redirects_nothing(tmp_path, monkeypatch):
    class Moves(dynvcg.Strategy):
        def bid(self, outcome):
            os.chdir(tmp_path / "elsewhere")
            return outcome.value

    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    run_local(two_bidders({"strategy": Moves}), out="out")
    assert (tmp_path / "out/summary.json").is_file()
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize("finished_before", [False, True])
@pytest.mark.usefixtures("quick_folders")
def test_an_overwrite_that_fails_at_once_keeps_unfinished_work(tmp_path, finished_before):
    class Stops(dynvcg.Strategy):
        def __init__(self, at: int):
            self.at = at

        def bid(self, outcome):
            assert outcome.round < self.at
            return outcome.value

    def attempt(at):
        scenario = two_bidders({"strategy": {"name": Stops, "at": at}}, rounds=200_000)
        with pytest.raises(dynvcg.StrategyError):
            run_local(scenario, out=tmp_path, overwrite=True, checkpoint_every=0)
        return {path: path.read_bytes() for path in tmp_path.rglob("[!.]*") if path.is_file()}

    if finished_before:
        run_local(two_bidders(), out=tmp_path)
    before = attempt(190_000)
    assert sum("checkpoints" in path.parts for path in before) > 1
    assert attempt(0) == before
    run_local(two_bidders(), out=tmp_path, overwrite=True)
    assert not any(path.is_dir() for path in tmp_path.iterdir())
