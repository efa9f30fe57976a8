"""Check a cluster's nodes, and choose a node for each actor."""

import heapq
import logging
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import ray
import yaml
from ray._private.worker import global_worker
from ray.exceptions import GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dynvcg.engine.checkpoints import source_digest, versions
from dynvcg.errors import DynvcgError, InputError

log = logging.getLogger("dynvcg")
ACTOR_BYTES = 100 << 20  # memory that an actor doesn't share, once numba is loaded
NODE_TIMEOUT = 120.0  # seconds; Ray takes about a minute to notice that a node has died
AUTOSCALER_TIMEOUT = 600.0  # seconds to wait for more nodes
_LAUNCH_CONFIG = "~/ray_bootstrap_config.yaml"  # `ray up` leaves its settings on the head
_checked: set[str] = set()  # node ids, which are never reused


@dataclass(frozen=True)
class Node:
    id: str
    address: str
    cpus: float
    memory: float

    @property
    def capacity(self) -> int:
        """How many actors fit in its memory."""
        return int(self.memory // ACTOR_BYTES)

    @property
    def only_here(self) -> NodeAffinitySchedulingStrategy:
        """Ray's `scheduling_strategy` for this node. Work fails if the node has died."""
        return NodeAffinitySchedulingStrategy(self.id, soft=False)


@dataclass(frozen=True)
class Placement:
    nodes: list[Node]  # the node of each actor
    available: list[Node]  # all nodes that there were to choose from

    def outgrown(self) -> bool:
        """Whether actors share a node although others have joined since."""
        shared = len(set(self.nodes)) < len(self.nodes)
        return shared and _is_cluster_driver() and not set(live_nodes()) <= set(self.available)


@contextmanager
def place_actors(actors: int, advice: str) -> Iterator[Placement]:
    """Choose a checked node for each actor. If they don't fit, the error ends with `advice`."""
    _refuse_unless_possible(actors, advice)
    # Each claim holds a CPU, or else stays pending, which makes an autoscaler add a node. Nothing
    # waits for one. Unlike `request_resources`, claims add up, and end with a driver that dies.
    count = actors if _is_cluster_driver() else 0
    claims = [ray.util.placement_group([{"CPU": 1}]) for _ in range(count)]
    try:
        nodes = _wait_for_nodes(actors, advice)
        check_nodes()
        yield Placement(spread(actors, nodes), nodes)
    finally:
        for claim in claims:
            ray.util.remove_placement_group(claim)


def live_nodes() -> list[Node]:
    """The nodes that take work: those that are alive and have CPUs."""
    return [
        Node(
            node["NodeID"],
            node["NodeManagerAddress"],
            has["CPU"],
            has.get("memory", 0) + has.get("object_store_memory", 0),
        )
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"] and (has := node["Resources"]).get("CPU")
    ]


def spread(actors: int, nodes: list[Node]) -> list[Node]:
    """Each node gets one actor before any gets two; then they go by CPUs, as memory allows."""
    candidates = (
        (taken / node.cpus, -node.cpus, random.random(), node)  # so that two runs differ
        for node in nodes
        for taken in range(min(node.capacity, actors))
    )
    return [node for *_, node in heapq.nsmallest(actors, candidates)]


@cache
def installation() -> dict[str, str]:
    """What must be the same on every node."""
    code = source_digest(Path(__file__).parent.glob("*.py"))
    return {**versions(), "dynvcg_actors": code}


def _is_cluster_driver() -> bool:
    """Whether this process has joined a cluster. False on a Ray that it started, and in a task."""
    node = global_worker.node
    return bool(global_worker.mode == ray.SCRIPT_MODE and node and not node.head)


def _refuse_unless_possible(actors: int, advice: str) -> None:
    """Refuse at once what even the autoscaler's largest cluster can't hold."""
    nodes, settings = live_nodes(), Path(_LAUNCH_CONFIG).expanduser()
    if not nodes and not any(node["Alive"] for node in ray.nodes()):  # type: ignore[no-untyped-call]
        raise DynvcgError("Ray itself has died on this machine.")
    capacity = sum(node.capacity for node in nodes)
    if capacity < actors and _is_cluster_driver() and settings.is_file():
        launched = yaml.safe_load(settings.read_bytes())
        largest = max((node.memory for node in nodes), default=actors * ACTOR_BYTES)
        capacity = int(largest // ACTOR_BYTES)  # the head
        for kind in launched["available_node_types"].values():
            memory = kind["resources"].get("memory", largest)
            capacity += kind["max_workers"] * int(memory // ACTOR_BYTES)
    if capacity < actors:
        raise InputError(_too_little_memory(actors, capacity, advice))


def _wait_for_nodes(actors: int, advice: str) -> list[Node]:
    deadline, warned = time.monotonic() + AUTOSCALER_TIMEOUT, False
    while True:
        nodes = live_nodes()
        if (capacity := sum(node.capacity for node in nodes)) >= actors:
            return nodes
        if time.monotonic() > deadline:
            raise DynvcgError(
                f"No more workers came. {_too_little_memory(actors, capacity, advice)}"
            )
        if not warned:
            log.warning("Waiting up to %.0f minutes for more workers.", AUTOSCALER_TIMEOUT / 60)
            warned = True
        time.sleep(1)


def _too_little_memory(actors: int, capacity: int, advice: str) -> str:
    where = "the cluster" if _is_cluster_driver() else "this machine"
    return (
        f"{actors:,} actors need {actors * ACTOR_BYTES / 2**30:,.1f} GiB of memory, and "
        f"{where} has enough for {capacity:,}: {advice}"
    )


def check_nodes() -> None:
    """Refuse a node that lacks dynvcg, or that has other versions, which give other results."""
    nodes = (
        [node for node in live_nodes() if node.id not in _checked] if _is_cluster_driver() else []
    )
    if nodes:
        _check(nodes)


def _check(nodes: list[Node]) -> None:
    def describe() -> dict[str, str] | str:  # nested, so a node can run it without dynvcg
        try:
            from dynvcg_actors import cluster

            return cluster.installation()
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    remote: Any = ray.remote
    task = remote(num_cpus=0, max_retries=0)(describe)
    answers = [task.options(scheduling_strategy=node.only_here).remote() for node in nodes]
    advice = "Install the same checkout on every node, as `ray up` does with the files in deploy/"
    for node, answer in zip(nodes, answers, strict=True):
        try:
            found = ray.get(answer, timeout=NODE_TIMEOUT)
        except GetTimeoutError:
            raise DynvcgError(f"Node {node.address} doesn't answer; see `ray status`.") from None
        except RayError:
            continue  # it has just died, and work that is sent there will fail and be repeated
        if isinstance(found, str):
            raise InputError(f"node {node.address} can't load dynvcg ({found}). {advice}")
        for name, version in installation().items():
            if found.get(name) != version:
                raise InputError(
                    f"node {node.address} has {name} {found.get(name)}, "
                    f"and this process has {version}. {advice}"
                )
        _checked.add(node.id)
