"""Join a running Ray cluster.

After most mistakes, such as a wrong address, Ray retries for minutes. So they are looked for first.
"""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray._private import services
from ray.exceptions import AuthenticationError

from dynvcg.errors import InputError

HEAD_TIMEOUT = 5.0  # seconds
RUN_ON_A_NODE = "run dynvcg on one of its nodes, with `ray job submit` or `ray exec`"
_HOST_AND_PORT = re.compile(r"(?:[\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})")


@contextmanager
def joined_cluster(address: str) -> Iterator[None]:
    """Connect this process to the cluster at `auto` or HOST:PORT."""
    address = _resolve(address.strip())
    _check_membership(address)
    try:
        try:
            ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError) as error:  # such as another Ray or Python version
            raise InputError(f"can't join the Ray cluster at {address}. {error}".rstrip()) from None
        yield
    finally:
        ray.shutdown()


def _resolve(address: str) -> str:
    if address == "auto":
        # Ray's own `auto` would take any Ray on this machine, even another run's private one.
        named = os.environ.get("RAY_ADDRESS", "")
        if _HOST_AND_PORT.fullmatch(named):
            return named
        if found := services.find_bootstrap_address(None):
            return str(found)
        raise InputError(
            f"no Ray cluster runs on this machine: leave out the address, or {RUN_ON_A_NODE}"
        )
    if "://" in address:
        raise InputError(f"{address} is for remote clients: {RUN_ON_A_NODE}")
    if not (match := _HOST_AND_PORT.fullmatch(address)) or not 0 < int(match[1]) < 1 << 16:
        raise InputError(f"an address is auto or HOST:PORT, such as head:6379, not {address!r}")
    return address


def _check_membership(address: str) -> None:
    """Raise InputError unless the cluster answers and this machine is one of its nodes."""
    import grpc  # slow to load, and a private Ray doesn't need it
    from ray._private.gcs_utils import create_gcs_channel

    try:
        sockets = _node_sockets(create_gcs_channel(address), address)
    except AuthenticationError:  # this machine has no token
        sockets = None
    if sockets is None:
        no_token = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        if _node_sockets(no_token, address) is not None:
            raise InputError(
                f"the Ray cluster at {address} has authentication turned off. "
                "To join it, set RAY_AUTH_MODE=disabled here too"
            )
        raise InputError(
            f"the Ray cluster at {address} refused this machine's token, or there is none. Put "
            "what `ray get-auth-token` prints on its head node into ~/.ray/auth_token here, and "
            "leave RAY_AUTH_MODE unset"
        )
    here = services.find_node_ids()  # type: ignore[no-untyped-call]  # containers' nodes included
    if not any(os.path.exists(sockets.get(node, "")) for node in here):  # noqa: PTH110
        raise InputError(
            f"this machine is not part of the Ray cluster at {address}: {RUN_ON_A_NODE}"
        )


def _node_sockets(channel: Any, address: str) -> dict[str, str] | None:
    """The path of each live node's socket, by node id. None if authentication fails."""
    import grpc
    from ray.core.generated import gcs_service_pb2
    from ray.core.generated.gcs_service_pb2_grpc import NodeInfoGcsServiceStub

    ask = NodeInfoGcsServiceStub(channel).GetAllNodeInfo  # type: ignore[no-untyped-call]
    request = gcs_service_pb2.GetAllNodeInfoRequest()  # type: ignore[attr-defined]
    try:
        with channel:
            reply = ask(request, timeout=HEAD_TIMEOUT)
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            return None
        raise InputError(
            f"no Ray cluster answers at {address}. Check that it is up, and that this is its "
            "head's address and main port (usually 6379, not the dashboard's 8265)"
        ) from None
    alive = (node for node in reply.node_info_list if node.state == node.ALIVE)
    return {node.node_id.hex(): node.raylet_socket_name for node in alive}
