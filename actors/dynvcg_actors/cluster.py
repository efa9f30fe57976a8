"""Join a cluster, check its nodes, and find room on them.

Left to itself, Ray meets most mistakes by retrying for minutes, so each is looked for first.
"""

import heapq
import logging
import os
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import ray
import yaml
from ray._private import services
from ray._private.worker import global_worker
from ray.exceptions import AuthenticationError, GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dynvcg.engine.checkpoints import source_digest, versions
from dynvcg.errors import DynvcgError, InputError

log = logging.getLogger("dynvcg")
ACTOR_BYTES = 100 << 20  # of its own, once numba is loaded
ANSWER_WITHIN = 5.0  # seconds, for the head
CHECK_WITHIN = 120.0  # seconds, for a node; Ray takes about a minute to give up on a dead one
GROW_WITHIN = 600.0  # seconds, for the autoscaler
_LAUNCHED_WITH = "~/ray_bootstrap_config.yaml"  # `ray up` leaves its settings on the head
_HOST_AND_PORT = re.compile(r"(?:[\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})")
_ON_A_NODE = "run dynvcg on one of its nodes, with `ray job submit` or `ray exec`"
_checked: set[str] = set()  # node ids, which are never reused


def join(address: str, **settings: Any) -> None:
    """Connect this process to the cluster at `auto` or HOST:PORT."""
    import grpc  # slow to load, and a private Ray has no use for it

    address = _resolve(address.strip())
    no_entry = InputError(
        f"the Ray cluster at {address} refused this machine's token, or there is none. Put what "
        "`ray get-auth-token` prints on its head node into ~/.ray/auth_token here"
    )
    try:
        sockets = _node_sockets(address)
    except AuthenticationError:
        raise no_entry from None
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            raise no_entry from None
        raise InputError(
            f"no Ray cluster answers at {address}. Check that it is up, and that this is its "
            "head's address and main port (usually 6379, not the dashboard's 8265)"
        ) from None
    here = services.find_node_ids()  # type: ignore[no-untyped-call]  # containers' nodes included
    if not any(os.path.exists(sockets.get(node, "")) for node in here):  # noqa: PTH110
        raise InputError(f"this machine is not part of the Ray cluster at {address}: {_ON_A_NODE}")
    try:
        ray.init(address, **settings)
    except AuthenticationError:
        raise no_entry from None
    except (ConnectionError, RuntimeError) as error:  # such as another Ray or Python
        raise InputError(f"can't join the Ray cluster at {address}. {error}".rstrip()) from None


def _resolve(address: str) -> str:
    if address == "auto":
        # Ray's own `auto` would settle for any Ray on this machine, even another run's.
        named = os.environ.get("RAY_ADDRESS", "")
        if _HOST_AND_PORT.fullmatch(named):
            return named
        if found := services.find_bootstrap_address(None):
            return str(found)
        raise InputError(
            f"no Ray cluster runs on this machine: leave out the address, or {_ON_A_NODE}"
        )
    if "://" in address:
        raise InputError(f"{address} is for remote clients: {_ON_A_NODE}")
    if not (match := _HOST_AND_PORT.fullmatch(address)) or not 0 < int(match[1]) < 1 << 16:
        raise InputError(f"an address is auto or HOST:PORT, such as head:6379, not {address!r}")
    return address


def _node_sockets(address: str) -> dict[str, str]:
    """For each live node, where processes on its machine connect to it."""
    from ray._private.gcs_utils import create_gcs_channel
    from ray.core.generated import gcs_service_pb2
    from ray.core.generated.gcs_service_pb2_grpc import NodeInfoGcsServiceStub

    with create_gcs_channel(address) as channel:
        ask = NodeInfoGcsServiceStub(channel).GetAllNodeInfo  # type: ignore[no-untyped-call]
        request = gcs_service_pb2.GetAllNodeInfoRequest()  # type: ignore[attr-defined]
        reply = ask(request, timeout=ANSWER_WITHIN)
    alive = (node for node in reply.node_info_list if node.state == node.ALIVE)
    return {node.node_id.hex(): node.raylet_socket_name for node in alive}


@dataclass(frozen=True)
class Node:
    id: str
    address: str
    cpus: float
    memory: float

    @property
    def seats(self) -> int:
        return int(self.memory // ACTOR_BYTES)

    @property
    def only_here(self) -> NodeAffinitySchedulingStrategy:
        """Ray's `scheduling_strategy` for this node. If it has died, so does what is sent there."""
        return NodeAffinitySchedulingStrategy(self.id, soft=False)


@dataclass(frozen=True)
class Room:
    places: list[Node]  # one for each actor
    known: list[Node]

    def outgrown(self) -> bool:
        """Whether actors share a node although others have joined since."""
        shared = len(set(self.places)) < len(self.places)
        return shared and _drives_a_cluster() and not set(live_nodes()) <= set(self.known)


@contextmanager
def room_for(actors: int, advice: str) -> Iterator[Room]:
    """Places on checked nodes for actors that hold no CPU. `advice` says how to need fewer."""
    _refuse_unless_possible(actors, advice)
    # Each claim holds a CPU, or else stays pending, which makes an autoscaler add a node. Nothing
    # waits for one. Unlike `request_resources`, claims add up, and end with a driver that dies.
    count = actors if _drives_a_cluster() else 0
    claims = [ray.util.placement_group([{"CPU": 1}]) for _ in range(count)]
    try:
        nodes = _enough_nodes(actors, advice)
        check_nodes()
        yield Room(spread(actors, nodes), nodes)
    finally:
        for claim in claims:
            ray.util.remove_placement_group(claim)


def live_nodes() -> list[Node]:
    """The nodes that take work. One started with no CPUs has asked to be left alone."""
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
    offers = (
        (taken / node.cpus, -node.cpus, random.random(), node)  # so that two runs differ
        for node in nodes
        for taken in range(min(node.seats, actors))
    )
    return [offer[-1] for offer in heapq.nsmallest(actors, offers)]


@cache
def installation() -> dict[str, str]:
    """What must be the same on every node."""
    code = source_digest(Path(__file__).parent.glob("*.py"))
    return {**versions(), "dynvcg_actors": code}


def _drives_a_cluster() -> bool:
    """Not so on a Ray that this process started, nor in a task, whose own driver sees to nodes."""
    node = global_worker.node
    return bool(global_worker.mode == ray.SCRIPT_MODE and node and not node.head)


def _refuse_unless_possible(actors: int, advice: str) -> None:
    """Refuse at once what even the autoscaler's largest cluster can't hold."""
    nodes, settings = live_nodes(), Path(_LAUNCHED_WITH).expanduser()
    if not nodes and not any(node["Alive"] for node in ray.nodes()):  # type: ignore[no-untyped-call]
        raise DynvcgError("Ray itself has died on this machine.")
    seats = sum(node.seats for node in nodes)
    if seats < actors and _drives_a_cluster() and settings.is_file():
        launched = yaml.safe_load(settings.read_bytes())
        largest = max((node.memory for node in nodes), default=actors * ACTOR_BYTES)
        seats = int(largest // ACTOR_BYTES)  # the head
        for kind in launched["available_node_types"].values():
            memory = kind["resources"].get("memory", largest)
            seats += kind["max_workers"] * int(memory // ACTOR_BYTES)
    if seats < actors:
        raise InputError(_too_small(actors, seats, advice))


def _enough_nodes(actors: int, advice: str) -> list[Node]:
    deadline, told = time.monotonic() + GROW_WITHIN, False
    while True:
        nodes = live_nodes()
        if (seats := sum(node.seats for node in nodes)) >= actors:
            return nodes
        if time.monotonic() > deadline:
            raise DynvcgError(f"No more workers came. {_too_small(actors, seats, advice)}")
        if not told:
            log.warning("Waiting up to %.0f minutes for more workers.", GROW_WITHIN / 60)
            told = True
        time.sleep(1)


def _too_small(actors: int, seats: int, advice: str) -> str:
    where = "the cluster" if _drives_a_cluster() else "this machine"
    return (
        f"{actors:,} actors need {actors * ACTOR_BYTES / 2**30:,.1f} GiB of memory, and "
        f"{where} has room for {seats:,}: {advice}"
    )


def check_nodes() -> None:
    """Refuse a node that lacks dynvcg, or that has other versions, which give other results."""
    nodes = (
        [node for node in live_nodes() if node.id not in _checked] if _drives_a_cluster() else []
    )
    if nodes:
        _check(nodes)


def _check(nodes: list[Node]) -> None:
    def describe() -> dict[str, str] | str:  # nested, so that it travels without dynvcg
        try:
            from dynvcg_actors import cluster

            return cluster.installation()
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    remote: Any = ray.remote
    task = remote(num_cpus=0, max_retries=0)(describe)
    answers = [task.options(scheduling_strategy=node.only_here).remote() for node in nodes]
    cure = "Install the same checkout on every node, as `ray up` does with the files in deploy/"
    for node, answer in zip(nodes, answers, strict=True):
        try:
            found = ray.get(answer, timeout=CHECK_WITHIN)
        except GetTimeoutError:
            raise DynvcgError(f"Node {node.address} doesn't answer; see `ray status`.") from None
        except RayError:
            continue  # it has just died, and the actors sent there will tell
        if isinstance(found, str):
            raise InputError(f"node {node.address} can't load dynvcg ({found}). {cure}")
        for name, version in installation().items():
            if found.get(name) != version:
                raise InputError(
                    f"node {node.address} has {name} {found.get(name)}, "
                    f"and this process has {version}. {cure}"
                )
        _checked.add(node.id)
