"""Choose how many bidders share an actor."""

import logging
import math

from dynvcg.engine.options import Options
from dynvcg.wording import counted
from dynvcg_actors.cluster import Node

log = logging.getLogger("dynvcg")
ACTORS_PER_CPU = 15  # each takes up to a second of a CPU to start
OTHER_ACTORS = 2  # the seller and the market


def bidders_per_actor(bidders: int, options: Options, nodes: list[Node]) -> int:
    """One, while memory and start-up time allow it. A larger crowd gets one actor for each CPU."""
    if options.bidders_per_actor or options.realtime:
        return options.bidders_per_actor or 1
    cpus = max(int(sum(node.cpus for node in nodes)), 1)
    most = ACTORS_PER_CPU * cpus
    if nodes:  # otherwise an autoscaler has yet to start one, and its memory is unknown
        most = min(most, sum(node.capacity for node in nodes) // 2)  # frames need memory too
    room = max(most - OTHER_ACTORS, 1)
    if bidders <= room:
        return 1
    size = math.ceil(bidders / min(cpus, room))
    log.warning(
        "To start sooner and save memory, %s share %s. Results are the same; "
        "--bidders-per-actor chooses otherwise.",
        counted(bidders, "bidder"),
        counted(math.ceil(bidders / size), "actor"),
    )
    return size
