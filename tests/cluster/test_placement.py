"""Where actors go, and what happens when they don't fit in memory."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynvcg
from dynvcg.engine.options import Options
from dynvcg_actors import cluster
from dynvcg_actors.cluster import ACTOR_BYTES, Node, Placement, spread
from dynvcg_actors.packing import bidders_per_actor
from helpers import two_bidders


def node(name, cpus=4, capacity=100):
    return Node(str(name), str(name), cpus, capacity * ACTOR_BYTES)


@given(st.lists(st.tuples(st.integers(1, 64), st.integers(1, 30)), min_size=1), st.data())
def test_actors_reach_as_many_nodes_as_they_can_and_fit(sizes, data):
    nodes = [node(number, *size) for number, size in enumerate(sizes)]
    actors = data.draw(st.integers(1, sum(capacity for _, capacity in sizes)))
    load = Counter(spread(actors, nodes))
    assert load.total() == actors
    assert len(load) == min(actors, len(nodes))
    assert all(count <= host.capacity for host, count in load.items())


def test_actors_go_by_cpus():
    small, large = node("small", cpus=2), node("large", cpus=8)
    assert Counter(spread(20, [small, large])) == {small: 4, large: 16}


@pytest.mark.parametrize(
    ("bidders", "options", "nodes", "expected"),
    [
        (23, {}, [node("laptop", cpus=2)], 1),
        (200, {}, [node("laptop", cpus=2)], 100),
        (200, {}, [node(number, cpus=8) for number in range(5)], 1),
        (23, {}, [node("little memory", cpus=64, capacity=10)], 8),
        (3, {}, [], 1),
        (200, {"bidders_per_actor": 7}, [node("laptop", cpus=2)], 7),
        (200, {"realtime": 10}, [node("laptop", cpus=2)], 1),
    ],
)
def test_only_a_crowd_shares_actors_unasked(bidders, options, nodes, expected, caplog):
    assert bidders_per_actor(bidders, Options(**options), nodes) == expected
    assert len(caplog.messages) == (expected > 1 and not options)


def test_too_many_actors_for_this_machine(ray_session, tmp_path):
    capacity = cluster.live_nodes()[0].capacity
    if capacity > 5000:
        pytest.skip("this machine has room for too many")
    scenario = two_bidders()
    del scenario["market"]["receives"]
    scenario["bidders"] = [{**scenario["bidders"][0], "name": f"b{i}"} for i in range(capacity)]
    with pytest.raises(dynvcg.InputError, match=r"this machine has enough .* --bidders-per-actor"):
        dynvcg.run(scenario, bidders_per_actor=1, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.fixture
def growing(monkeypatch, tmp_path):
    """A head with memory for 10 actors, whose autoscaler may add two workers for 20 each."""
    kinds = {
        "head": {"max_workers": 0, "resources": {}},
        "worker": {"max_workers": 2, "resources": {"memory": 20 * ACTOR_BYTES}},
    }
    (tmp_path / "settings").write_text(json.dumps({"available_node_types": kinds}))
    nodes = [node("head", capacity=10)]
    monkeypatch.setattr(cluster, "_LAUNCH_CONFIG", tmp_path / "settings")
    monkeypatch.setattr(cluster, "_is_cluster_driver", lambda: True)
    monkeypatch.setattr(cluster, "live_nodes", lambda: list(nodes))
    return nodes


def test_what_the_autoscaler_could_never_hold_is_refused_at_once(growing):
    cluster._refuse_unless_possible(50, "use fewer")
    with pytest.raises(dynvcg.InputError, match="the cluster has enough for 50: use fewer"):
        cluster._refuse_unless_possible(51, "use fewer")


def test_the_wait_for_workers_ends_when_they_come(growing, monkeypatch):
    monkeypatch.setattr(cluster.time, "sleep", lambda _: growing.append(node(len(growing), 4, 20)))
    assert len(cluster._wait_for_nodes(50, "use fewer")) == 3


def test_the_wait_for_workers_is_bounded(growing, monkeypatch):
    monkeypatch.setattr(cluster, "AUTOSCALER_TIMEOUT", -1)
    with pytest.raises(dynvcg.DynvcgError, match="No more workers came"):
        cluster._wait_for_nodes(50, "use fewer")


def test_only_crowded_actors_move_to_a_new_node(growing):
    known = list(growing)
    crowded, alone = Placement(spread(2, known), known), Placement(spread(1, known), known)
    assert not crowded.outgrown()
    growing.append(node("new"))
    assert crowded.outgrown()
    assert not alone.outgrown()
