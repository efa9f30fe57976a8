"""A user's mechanism: its generator, its declarations and `check`."""

import numpy as np
import pytest

import dynvcg
from dynvcg import Mechanism, Phases, Promises, Terms
from dynvcg.engine.options import Options
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.plugins.catalogue import built_ins
from helpers import cli, run_local, two_bidders


class Lottery(Mechanism):
    def prepare(self, view):
        self.rng = view.rng

    def phases(self, episode, start):
        return Phases(0, 100)

    def first_terms(self, disclosure):
        return Terms(np.full((2, 3), 1 / 3), self.prices())

    def update(self, evidence):
        return self.first_terms(None)

    def prices(self):
        return self.rng.random(2)


class UsesGlobalGenerator(Lottery):
    def prices(self):
        return np.random.random(2)  # noqa: NPY002


class HoldsAGenerator(Lottery):
    def prepare(self, view):
        self.steps = (k / 100 for k in range(10**6))

    def prices(self):
        return [next(self.steps), 0]


class ReactsInPhases(Lottery):
    length = 100

    def phases(self, episode, start):
        return Phases(0, self.length)

    def update(self, evidence):
        self.length += 1
        return self.first_terms(None)


class ForgetsToReturn(Lottery):
    def update(self, evidence):
        self.first_terms(None)


class NotesText(Lottery):
    def update(self, evidence):
        return Terms(np.full((2, 3), 1 / 3), [0, 0], {"mood": "good"})


class PromisesNothing(Lottery):
    def promises(self):
        Promises()


class Exits(Lottery):
    def update(self, evidence):
        raise SystemExit(0)


def test_the_generator_follows_the_seed_on_both_backends(ray_session):
    scenario = two_bidders(mechanism=Lottery)
    first, other = (run_local(scenario, seed=seed).bidders["price"] for seed in (1, 2))
    assert first.nunique() == len(first) == 40
    assert not first.isin(other).any()
    assert dynvcg.run(scenario, seed=1, bidders_per_actor=2).bidders["price"].equals(first)


def test_a_run_steps_by_episodes_and_goes_on_from_a_checkpoint():
    setup = prepare(dynvcg.load(two_bidders(mechanism=Lottery)))
    run = Run(setup)
    assert [run.step().round, run.step(150).round, run.step().round] == [100, 150, 200]
    traced = Run(setup, Options("local", trace=range(50, 120)))
    assert [traced.step().round for _ in range(4)] == [50, 100, 120, 200]
    resumed = Run(setup, start=run.checkpoint())
    assert resumed.finish().summary() == Run(setup).finish().summary()


@pytest.mark.parametrize("mechanism", [Lottery, *built_ins(Mechanism)])
def test_sound_mechanisms_pass(mechanism):
    verdict = dynvcg.check(mechanism, two_bidders())
    assert verdict, verdict
    assert "plans its episodes in advance" in verdict.problems


@pytest.mark.parametrize(
    ("mechanism", "rule", "cause"),
    [
        (UsesGlobalGenerator, "replays from a seed", "view.rng"),
        (HoldsAGenerator, "survives pickling", "can't be pickled"),
        (ReactsInPhases, "plans its episodes in advance", "other lengths"),
        (NotesText, "plays without error", "'mood' must be a number"),
        (PromisesNothing, "plays without error", "must return Promises"),
        (Exits, "plays without error", "SystemExit"),
        (ForgetsToReturn, "plays without error", "expected Terms"),
    ],
)
def test_each_fault_breaks_its_own_rule(mechanism, rule, cause):
    problems = dynvcg.check(mechanism, two_bidders()).problems
    assert [name for name, problem in problems.items() if problem] == [rule]
    assert cause in problems[rule]


def test_the_command_takes_a_mechanisms_file(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from dynvcg.mechanisms.builtin import OfflineVcg\nclass Mine(OfflineVcg): pass\n"
    )
    done = cli("check", "mine.py:Mine", "episode_scale=2", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "plans its episodes" in done.stdout


def test_declarations_decide_refusals_and_limits():
    class Declares(Lottery):
        needs_every_transition = False

        def promises(self):
            return Promises(epsilon=0.9)

    scenario = two_bidders(mechanism=Lottery)
    scenario["market"]["transitions"][0][0] = [0, 1]
    with pytest.raises(dynvcg.InputError, match="every transition is possible"):
        run_local(scenario)
    options = {"strategies": "withholder", "replicates": 2, "backend": "local"}
    options["overrides"] = {"audit.most_replicates": 2}
    found = dynvcg.audit({**scenario, "mechanism": Declares}, "steel", **options).summary
    assert found["promises"]["efficiency"]["limit"] == pytest.approx(0.9 * found["stake"])
