"""Whole-process time of short jobs, with warm caches: python scripts/bench/start_up.py"""

import sys
import tempfile
from statistics import median

from measure import DYNVCG, show, whole_process

# As plain as is safe: on loopback, and without the server that probes cloud metadata addresses.
BARE_RAY = """
import os
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
import ray
ray._private.node.Node.start_api_server = lambda *_, **__: None
ray.init("local", include_dashboard=False, logging_level="ERROR")

@ray.remote(num_cpus=0)
class Empty:
    def ready(self):
        pass

actors = [Empty.remote() for _ in range(5)]
ray.get([actor.ready.remote() for actor in actors])
"""


def race(what, ours, theirs, tries, at_most):
    """Medians of alternating runs, after one of each to warm the caches."""
    with tempfile.TemporaryDirectory() as folder:
        times = [
            [whole_process(command, folder, memory=False).seconds for command in (ours, theirs)]
            for _ in range(1 + tries)
        ]
    show(what, *map(median, zip(*times[1:], strict=True)), "s", at_most=at_most)


if __name__ == "__main__":
    imports = [sys.executable, "-c", "import numpy, scipy.sparse, pydantic"]
    race(
        "solve carbon / importing numpy, scipy, pydantic",
        [*DYNVCG, "solve", "carbon"],
        imports,
        15,
        2,
    )
    short = [*DYNVCG, "run", "carbon", "--rounds", "1e6"]
    race(
        "run carbon, 10^6 rounds / Ray with 5 empty actors",
        short,
        [sys.executable, "-c", BARE_RAY],
        5,
        1.3,
    )
