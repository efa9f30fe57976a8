"""Values, transitions and reserves that change, and a seller who forgets."""

import numpy as np
import pytest

import dynvcg
from dynvcg.mechanisms.posterior.beliefs import borrowed_transitions
from helpers import assert_same_results, run_local, sealed, two_bidders

SWAP = {
    "bidders.high.marginal_values.lot": [[0.2, 0.3]],
    "bidders.low.marginal_values.lot": [[0.9, 0.8]],
}
OTHERS = {"market.transitions.sold": [[0.9, 0.1], [0.8, 0.2]], "seller.reserve": {"lot": 0.1}}


def test_regret_is_measured_on_each_stretch(any_kind):
    changes = [{"at": 3000, "set": OTHERS}, {"at": 1000, "set": SWAP}]
    result, usual = run_local({**any_kind, "changes": changes}), run_local(any_kind)
    best = [dynvcg.solve(any_kind, overrides=o).welfare for o in ({}, SWAP, SWAP | OTHERS)]
    assert result.summary["offline"]["welfare"] == pytest.approx(np.dot(best, [0.25, 0.5, 0.25]))
    assert result.episodes["end"].tolist() == usual.episodes["end"].tolist()
    assert [event["kind"] for event in result.summary["events"]] == [
        "values",
        "transitions",
        "reserve",
    ]


@pytest.mark.parametrize("mechanism", ["fast-vcg", "ihmdp-vcg"])
def test_the_seller_is_not_told(make, mechanism):
    """A change of the values of a bidder whose bids stay the same changes no payment."""
    scenario = dynvcg.load(make(mechanism), {"bidders.*.strategy": "constant"})
    changed = run_local(scenario, overrides={"changes": [{"at": 1234, "set": SWAP}]})
    usual = run_local(scenario)
    assert changed.bidders["payment"].to_numpy() == pytest.approx(usual.bidders["payment"])
    assert changed.policy["visits"].equals(usual.policy["visits"])
    assert changed.summary["welfare"] != usual.summary["welfare"]


class MeanValue(dynvcg.Strategy):
    def bid(self, outcome):
        return self.rewards[outcome.state, outcome.allocation]


@pytest.mark.parametrize("strategy", ["truthful", MeanValue, {"name": "overbid", "factor": 1}])
def test_her_rewards_change_in_that_round(strategy):
    change = {"at": 77, "set": {"bidders.b0.values.lot": 0.7}}
    me = {"values": {"lot": 0.4}, "strategy": strategy}
    summary = run_local(sealed("first-price", me, 0.1, changes=[change])).summary
    assert summary["revenue"] == pytest.approx((77 * 0.4 + 223 * 0.7) / 300)


@pytest.mark.parametrize("sampling", ["rounds", "counts"])
def test_new_transitions_move_the_state(make, sampling):
    moves = {
        "market.transitions.sold": [[0.1, 0.9]] * 2,
        "market.transitions.unsold": [[0.1, 0.9]] * 2,
    }
    scenario = {**make(sampling=sampling), "changes": [{"at": 100, "set": moves}]}
    visits = run_local(scenario).policy.groupby("state")["visits"].sum()
    assert visits["tight"] / 4000 == pytest.approx(0.89, abs=0.02)


def test_a_memory_speeds_recovery_and_a_finding_suggests_one(make):
    changes = {"changes": [{"at": 100_000, "set": SWAP}], "rounds": 200_000}
    slow = run_local(make(), overrides={**changes, "mechanism": "fast-vcg"})
    assert "--set mechanism.memory=4000." in " ".join(slow.findings)
    forgetting = {"mechanism": {"name": "fast-vcg", "memory": 4000}}
    quick = run_local(make(), overrides=changes | forgetting)
    assert quick.summary["regret"]["welfare"] < 0.04 < 0.2 < slow.summary["regret"]["welfare"]
    assert "recovered within" in " ".join(quick.findings)
    assert "memory=" not in " ".join(quick.findings)
    assert quick.episodes["rounds"].max() == 500
    assert [line.get_xdata()[0] for line in quick.plot("regret").axes[0].lines].count(100_000) == 1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"bidders.high.strategy": "shade"}, "can't change during a run"),
        ({"market.items.lot": 2}, "can't change during a run"),
        ({"bidders.nobody.marginal_values.lot": [0.5]}, "nobody"),
        ({"bidders.high.marginal_values.lot": [1.5]}, "range"),
        ({"bidders.high.externalities.low": -0.1}, "shape"),
        ({"market.transitions.sold": [[0.5, 0.9], [0.5, 0.5]]}, "sum"),
        ({"market.transitions.sold": [[1, 0], [0.5, 0.5]]}, "probability is 0"),
    ],
)
def test_a_wrong_change_is_refused_before_the_run(make, keys, cause, tmp_path):
    with pytest.raises(dynvcg.InputError, match=f"changes.*at 3,000.*{cause}"):
        run_local({**make(), "changes": [{"at": 3000, "set": keys}]}, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_stored_scenario_repeats_a_change_without_its_files(tmp_path):
    np.save(tmp_path / "values.npy", [[0, 0.1, 0], [0, 0.2, 0]])
    np.save(tmp_path / "kernel.npy", np.full((2, 3, 2), 0.5))
    files = {"bidders.steel.rewards": "values.npy", "market.transitions": "kernel.npy"}
    change = {"at": 900, "set": {key: str(tmp_path / name) for key, name in files.items()}}
    first = run_local(two_bidders(None, {"joins": 5}, changes=[change]), out=tmp_path / "out")
    for name in files.values():
        (tmp_path / name).unlink()
    assert_same_results(first, run_local(tmp_path / "out/scenario.toml"))


def test_a_sweep_varies_every_key(make):
    grid = {
        "bidders.high.joins": [0, 100],
        "bidders.mid.leaves": [3000],
        "bidders.low.budget": [50],
        "changes.0.at": [1000, 2000],
        "mechanism.memory": [1000],
        'changes.0.set."seller.reserve.lot"': [0, 0.1],
    }
    scenario = {**make(), "changes": [{"at": 1, "set": {**SWAP, "seller.reserve.lot": 0}}]}
    runs = dynvcg.sweep(scenario, grid, replicates=1, backend="local", workers=1).tables["runs"]
    assert runs["welfare"].nunique() == 8


def test_a_comparison_plays_and_scores_every_stretch(make):
    keys = {"rounds": 120_000, "bidders.high.leaves": 110_000, "bidders.mid.joins": 60_000}
    options = {"replicates": 2, "backend": "local", "workers": 1}
    result = dynvcg.compare(make(), ["offline-vcg", "second-price"], overrides=keys, **options)
    table = result.tables["mechanisms"]
    assert table["rounds"][:2].tolist() == [120_000] * 2
    for column in ("welfare", "revenue", "bidders_utility"):
        assert table[column].tolist() == pytest.approx([table[column].iloc[-1]] * 3, abs=0.01)
    assert "settled" not in " ".join(result.findings)

    keys["compare.sealed_rounds"] = 1000
    result = dynvcg.compare(make(), ["offline-vcg", "second-price"], overrides=keys, **options)
    assert "must play the same rounds" in result.findings[-1]


def test_a_seller_who_is_far_behind_is_not_said_to_have_followed():
    text = " ".join(run_local("carbon-entrant", overrides={"mechanism": "ihmdp-vcg"}).findings)
    assert "fell no further behind" in text
    assert "followed at once" not in text


@pytest.mark.filterwarnings("error")
def test_evidence_may_fade_to_almost_nothing():
    transitions = np.array([[[5, 1e-200], [1e-200, 1e-200]], [[5, 5], [5, 5]]])
    assert borrowed_transitions(transitions) is not None


def test_an_empty_change_is_refused(make):
    with pytest.raises(dynvcg.InputError, match="can't change"):
        dynvcg.load(make(), {"changes": [{"at": 5, "set": {"bidders": {}}}]})
