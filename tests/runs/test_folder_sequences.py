"""Random sequences of work in one folder lose none of the user's files, and no results."""

import itertools
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynvcg
from dynvcg.engine import recovery
from helpers import run_local, two_bidders

NAMES = [
    "notes.txt",
    "standings.csv",
    "scenario.toml",
    "timings.json",
    "report.html",
    "checkpoints/model.pt",
    "trace.parquet/notes.txt",
    "unfinished-results/scenario.toml",
]


class FailsLate(dynvcg.Strategy):
    def bid(self, outcome):
        if outcome.round > 250:
            raise RuntimeError
        return outcome.value


class FailsAtOnce(dynvcg.Strategy):
    def bid(self, outcome):
        raise RuntimeError


class Killed(BaseException):
    pass


def run(out, seed, strategy="truthful", **options):
    scenario = two_bidders({"strategy": strategy}, rounds=400)
    return run_local(scenario, seed=seed, out=out, window=100, checkpoint_every=0, **options)


def study(out, seed):
    options = {"replicates": 2, "backend": "local", "overwrite": True}
    return dynvcg.tournament(two_bidders(), ["shade"], seed=seed, out=out, **options)


WORK = {
    "run": run,
    "overwrite": lambda out, seed: run(out, seed, overwrite=True),
    "trace": lambda out, seed: run(out, seed, overwrite=True, trace=range(300)),
    "fail late": lambda out, seed: run(out, seed, FailsLate, overwrite=True, trace=range(300)),
    "fail at once": lambda out, seed: run(out, seed, FailsAtOnce, overwrite=True),
    "save": lambda out, seed: run(None, seed).save(out, overwrite=True),
    "study": study,
    "report": lambda out, seed: dynvcg.report(run(None, seed), out=out, overwrite=True),
    "redraw": lambda out, seed: dynvcg.report(out, overwrite=True),
    "resume": lambda out, seed: dynvcg.resume(out),
}
STEPS = st.one_of(
    st.tuples(st.sampled_from(list(WORK)), st.none()),
    st.tuples(st.sampled_from(list(WORK)), st.integers(0, 40)),
    st.tuples(st.sampled_from(["edit", "move away"]), st.sampled_from(NAMES)),
)


@pytest.fixture(autouse=True)
def every_checkpoint(monkeypatch, quick_folders):
    monkeypatch.setattr(recovery, "_SAVING_SHARE", 1e9)


def attempt(work, out, seed, changes_allowed):
    """Imitate a kill after that many files were moved or deleted. True if the work succeeded."""
    changes = itertools.count()

    def limited(method):
        def change(path, *arguments, **options):
            if path.exists() and changes_allowed is not None and next(changes) >= changes_allowed:
                raise Killed
            return method(path, *arguments, **options)

        return change

    with pytest.MonkeyPatch.context() as patch, suppress(Killed, dynvcg.DynvcgError):
        patch.setattr(Path, "replace", limited(Path.replace))
        patch.setattr(Path, "unlink", limited(Path.unlink))
        WORK[work](out, seed)
        return True
    return False


def stored_seed(out):
    """Of the folder's results. All their files must come from the same run."""
    result = dynvcg.load_result(out)
    assert result.kind != "run" or f"seed = {result.summary['seed']}\n" in result.scenario
    return result.summary["seed"]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["run", "trace", "study", "report"]), st.lists(STEPS, min_size=3, max_size=9)
)
def test_any_sequence(first, steps):
    with tempfile.TemporaryDirectory() as scratch:
        out, hers, latest = Path(scratch), {}, 0
        for seed, (step, detail) in enumerate([(first, None), *steps], 1):
            if step == "edit":
                (file := out / detail).parent.mkdir(exist_ok=True)
                hers[file] = (file.read_bytes() if file.exists() else b"") + b"\n"
                file.write_bytes(hers[file])
            elif step == "move away":
                if hers.pop(out / detail, None):
                    (out / detail).unlink()
                    latest *= detail not in ("scenario.toml", "timings.json")
            elif attempt(step, out, seed, detail) and step not in ("report", "redraw", "resume"):
                assert stored_seed(out) == seed
                latest = seed
            if latest and not (out / "summary.json").exists():  # killed during the final move
                with suppress(dynvcg.InputError):
                    dynvcg.resume(out)
            assert {file: file.read_bytes() for file in hers} == hers
            if latest:
                assert stored_seed(out) >= latest


def test_a_kill_at_each_moment_of_an_overwrite(tmp_path):
    def files(out):
        paths = (path for path in out.rglob("*") if path.name != "timings.json")
        return {path.relative_to(out): path.is_file() and path.read_bytes() for path in paths}

    expected = files(run(tmp_path / "whole", 2, trace=range(300)).folder)
    seeds = []
    for changes in itertools.count(1):
        out = run(tmp_path / str(changes), 1, trace=range(50)).folder
        if attempt("trace", out, 2, changes):
            break
        seeds.append(stored_seed(out) if (out / "summary.json").exists() else None)
        dynvcg.resume(out)
        for name in (".dynvcg-lock", ".dynvcg-partial"):
            (out / name).unlink(missing_ok=True)
        assert files(out) == expected, changes
    assert [seed for seed, _ in itertools.groupby(seeds)] == [1, None, 2]
