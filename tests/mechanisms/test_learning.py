"""The online mechanisms and their parts."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import dynvcg
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.engine.wiring import seller_view
from dynvcg.errors import InputError
from dynvcg.mechanisms.base import Disclosure, Evidence, Mechanism
from dynvcg.mechanisms.offline import solve
from dynvcg.model.occupancy import occupancy
from dynvcg.model.random_markets import random_model
from dynvcg.planning.highs import OccupancyLP
from dynvcg.plugins.base import Choice
from dynvcg.plugins.catalogue import Loader, built_ins
from dynvcg.scenario.scenario import Seat
from helpers import run_local, two_bidders

MODEL = replace(random_model(0), seller_rewards=np.full((4, 4), 0.05) * [4, 0, 1, 0])


def prepared(name="ihmdp-vcg", model=MODEL, **settings):
    mechanism = Loader().load(Choice(name, settings), Mechanism).build()
    mechanism.prepare(seller_view(model, seed=0))
    return mechanism


def exact(visits, model=MODEL, episode=1):
    """Evidence that matches the truth."""
    transitions = np.rint(visits * model.kernel).astype(np.int64)
    counts = np.full(model.rewards.shape, visits)
    sums = visits * model.rewards  # of bids that are 0 or 1, so their squares have the same sum
    return Evidence(episode, int(transitions.sum()), transitions, counts, sums, sums)


def played(model, rounds, name, seed=0, **settings):
    scenario = dynvcg.load(
        two_bidders(rounds=rounds, seed=seed, mechanism={"name": name, **settings})
    )
    return play(prepare(replace(scenario, model=model, seats=(Seat(),) * len(model.rewards))))


def play(setup):
    return Run(setup).finish()


def regret(scorecard):
    return scorecard.summary()["regret"]


def test_the_posters_phases():
    mechanism = prepared(alpha=0.1)  # δ = 0.05 × 0.1 / 4
    assert mechanism.phases(1, 0) == (0, np.ceil(4 * np.log(320) / 0.000125))
    assert mechanism.phases(25, 0) == (9, np.ceil(5 * np.log(8000) / 0.000125))
    assert prepared(alpha=0.1, episode_scale=1e-9).phases(25, 0) == (9, 1)


def test_episode_scale_leaves_geometric_growth_alone():
    mechanism = prepared("fast-vcg", episode_scale=0.1)
    assert [mechanism.phases(1, start) for start in (0, 1000)] == [(0, 5), (0, 100)]


def test_an_update_solves_the_posters_lps():
    mechanism = prepared()
    terms = mechanism.update(exact(2000))
    box, rewards = (beliefs := mechanism.believe(exact(2000))).kernel, beliefs.rewards
    lp = OccupancyLP(box.low, box.high, 0.05 * MODEL.alpha / 4)
    upper, lower = (MODEL.seller_rewards + r.sum(axis=0) for r in (rewards.high, rewards.low))
    rho = lp.maximise(upper)
    np.testing.assert_allclose(terms.policy, rho / rho.sum(axis=1, keepdims=True), atol=1e-7)
    for price, hoped, feared in zip(
        terms.prices, upper - rewards.high, lower - rewards.low, strict=True
    ):
        assert price == pytest.approx(np.vdot(lp.maximise(hoped), hoped) - np.vdot(rho, feared))


@pytest.mark.parametrize("name", built_ins(Mechanism))
def test_every_mechanism_gives_sound_terms_and_survives_pickling(name):
    mechanism = prepared(name)
    first = mechanism.first_terms(Disclosure(MODEL.kernel, MODEL.rewards))
    episodes = [first, mechanism.update(exact(0)), mechanism.update(exact(100, episode=2))]
    restored = pickle.loads(pickle.dumps(mechanism))
    terms, again = (m.update(exact(1000, episode=3)) for m in (mechanism, restored))
    assert (terms.policy == again.policy).all()
    assert (terms.prices == again.prices).all()
    for each in (*episodes, terms):
        np.testing.assert_allclose(each.policy.sum(axis=1), 1)
        assert each.policy.min() >= 0
        assert np.isfinite(each.prices).all()
        assert list(each.notes) == [
            "kernel_width",
            "reward_width",
            "delta",
            "restarts",
            "fallbacks",
        ]


def test_price_rules_lean_as_stated():
    mirror, point, poster = (
        prepared(price=rule, epsilon=1e-4).update(exact(5000)).prices
        for rule in ("mirror", "point", "poster")
    )
    assert (mirror + 0.03 < point).all()
    assert (point + 0.03 < poster).all()
    np.testing.assert_allclose(point, solve(MODEL).prices, atol=0.005)


@pytest.mark.parametrize("per_pair", [False, True])
@pytest.mark.parametrize("rule", ["poster", "mirror", "point"])
def test_every_price_rule_tends_to_vcg(rule, per_pair):
    price = {"name": rule, "per_pair": per_pair}
    terms, best = prepared(price=price, epsilon=1e-6).update(exact(10**14)), solve(MODEL)
    assert terms.prices.shape == ((3, 4, 4) if per_pair else (3,))
    paid = (terms.prices * best.occupancy).sum(axis=(1, 2)) if per_pair else terms.prices
    np.testing.assert_allclose(paid, best.prices, atol=1e-5)


def test_pay_as_bid_charges_her_own_mean_bids():
    terms = prepared("pay-as-bid").update(exact(10**14))
    values = (MODEL.rewards * occupancy(MODEL.kernel, terms.policy)).sum(axis=(1, 2))
    np.testing.assert_allclose(terms.prices, values, atol=1e-5)


def test_floors_hold_and_fall():
    def least(visits, floor):
        return occupancy(MODEL.kernel, prepared(floor=floor).update(exact(visits)).policy).min()

    assert least(10**12, "fixed") == pytest.approx(0.05 * MODEL.alpha / 4, rel=1e-3)
    for floor in ("falling", "per-state"):
        assert least(10**9, floor) / least(10**12, floor) == pytest.approx(10, rel=0.01)


def test_under_optimistic_vcg_a_bidder_who_never_wins_pays_nothing_for_exploration():
    model = replace(MODEL, rewards=MODEL.rewards * [[[1]], [[1]], [[0]]])
    assert prepared("optimistic-vcg", model).update(exact(10**5, model)).prices[2] == pytest.approx(
        0
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"delta": 0.2}, r"delta = 0.2 is infeasible: 6 pairs"),
        ({"delta": 1 / 6}, r"delta = 0.166667 is infeasible: no policy"),
        ({"alpha": 0.6}, "at most 0.5"),
        ({"epsilon": 0}, "greater than 0"),
        ({"price": "miror"}, "did you mean 'mirror'"),
        ({"name": "myopic-vcg", "horizon": 0.5}, "horizon"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        prepare(dynvcg.load(two_bidders(mechanism=settings)))


def test_a_large_feasible_delta_is_met():
    scorecard = play(prepare(dynvcg.load(two_bidders(mechanism={"delta": 0.14}, rounds=50_000))))
    assert set(scorecard.notes["delta"]) == {0.14}
    assert scorecard.visits.min() / 50_000 > 0.12


def test_zeros_are_for_offline_vcg_alone():
    model = random_model(0, alpha=0, family="depletion")
    with pytest.raises(InputError, match=r"market\.smoothing"):
        prepared("fast-vcg", model)
    assert max(map(abs, regret(played(model, 300_000, "offline-vcg")).values())) < 0.003


def test_a_wrong_alpha_is_survived_and_counted():
    scorecard = played(MODEL, 2_000_000, "ihmdp-vcg", alpha=0.24, episode_scale=0.5)
    assert scorecard.summary()["restarts"] > 0
    assert regret(scorecard)["welfare"] < 0.04


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ihmdp-vcg", {"schedule": "geometric"}),
        ("ihmdp-vcg", {"episode_scale": 0.2, "floor": "falling", "price": "mirror"}),
        ("ihmdp-vcg", {"episode_scale": 0.2, "bounds": "kl", "pool": True}),
        ("fast-vcg", {}),
        ("fast-vcg", {"price": {"name": "point", "per_pair": True}, "episode_scale": 0.001}),
        ("myopic-vcg", {"horizon": 1000}),
    ],
)
def test_truthful_runs_approach_offline_vcg(name, settings):
    early, late = (regret(played(MODEL, rounds, name, **settings)) for rounds in (10**5, 3 * 10**7))
    assert late["welfare"] < min(0.015, early["welfare"] / 2)
    assert max(map(abs, late.values())) < min(0.1, 0.6 * max(map(abs, early.values())))


def test_fast_vcg_needs_a_hundredth_of_the_rounds():
    def worst(name, rounds):
        regrets = [regret(played(random_model(seed), rounds, name)) for seed in range(5)]
        return np.mean([(r["welfare"], max(map(abs, r.values()))) for r in regrets], axis=0)

    assert (worst("fast-vcg", 10**5) < worst("ihmdp-vcg", 10**7)).all()


def test_fast_vcg_learns_with_a_tiny_alpha():
    scorecard = played(random_model(0, alpha=1e-9, family="depletion"), 10**6, "fast-vcg")
    assert regret(scorecard)["welfare"] < 0.005
    assert not any(scorecard.notes["fallbacks"])


def test_myopia_is_static_vcg_in_each_state_and_loses_for_good():
    model = dynvcg.load("carbon").model
    terms = prepared("myopic-optimistic-vcg", model).update(exact(10**14, model))
    values = model.rewards.sum(axis=0) + model.seller_rewards
    assert (terms.policy.argmax(axis=1) == values.argmax(axis=1)).all()
    second = np.sort(values, axis=1)[:, -2].mean()
    assert terms.prices.sum() == pytest.approx(second, abs=1e-3)
    lost = solve(model).welfare - np.vdot(occupancy(model.kernel, terms.policy), values)
    assert lost > 0.05
    assert regret(played(model, 10**6, "myopic-vcg"))["welfare"] == pytest.approx(lost, abs=0.005)


def test_a_thousand_bidders_need_memory_in_proportion():
    model = random_model(0, states=3, actions=5, bidders=1000)
    mechanism, evidence = prepared("fast-vcg", model), exact(1000, model)
    mechanism.update(evidence)  # compiles
    tracemalloc.start()
    mechanism.update(evidence)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * model.rewards.nbytes


OWN_PARTS = """
import numpy as np
from dynvcg.mechanisms.base import Phases
from dynvcg.mechanisms.bounds import Bounds
from dynvcg.mechanisms.builtin import FastVcg
from dynvcg.mechanisms.floors import Floor
from dynvcg.mechanisms.prices import PriceRule
from dynvcg.mechanisms.schedules import Schedule

class Even(Schedule):
    def phases(self, constants, episode, start):
        return Phases(0, 500)

class Wide(Bounds):
    def transitions(self, constants, episode, means, counts):
        return means - 2, means + 2
    rewards = transitions

class Third(Floor):
    def delta(self, constants, rounds):
        return 0.03

class Fee(PriceRule):
    def __init__(self, fee: float):
        self.fee = fee
    def prices(self, beliefs, plans):
        return np.full(2, self.fee)

class Mine(FastVcg):
    pass
"""


def test_users_own_parts_and_mechanism_load_from_a_file(tmp_path):
    (own := tmp_path / "own.py").write_text(OWN_PARTS)
    parts = {"name": "Mine", "schedule": "Even", "bounds": "Wide", "floor": "Third"}
    mechanism = {key: f"{own}:{name}" for key, name in parts.items()}
    mechanism |= {"price": {"name": f"{own}:Fee", "fee": 0.2}, "pool": False}
    result = run_local(two_bidders(mechanism=mechanism))
    assert result.summary["payments"]["steel"] == pytest.approx(0.2 * 3 / 4)
    assert result.episodes["delta"].tolist() == [0.03] * 4
    assert result.episodes["reward_width"].tolist() == [1] * 4


def test_fast_vcg_does_not_overcharge_a_crowd():
    def total(**settings):
        models = (random_model(seed, actions=51, bidders=50) for seed in range(4))
        runs = (played(model, 10**4, "fast-vcg", **settings) for model in models)
        return np.mean([scorecard.running()["utilities"][-1].sum() for scorecard in runs])

    assert total(price="point") < -0.05 < 0 < total()


def test_shrunk_prices_are_point_prices_among_few_and_tend_to_vcg_among_many():
    point, shrunk = (prepared("fast-vcg", price=p).update(exact(30)) for p in ("point", "shrunk"))
    assert (point.prices == shrunk.prices).all()
    crowd = random_model(0, actions=21, bidders=20)
    prices = prepared("optimistic-vcg", crowd).update(exact(10**15, crowd)).prices
    np.testing.assert_allclose(prices, solve(crowd).prices, atol=1e-4)


def test_reward_width_leaves_out_the_fixed_zeros():
    crowd = random_model(0, actions=21, bidders=20)
    assert prepared("optimistic-vcg", crowd).first_terms(None).notes["reward_width"] == 1
