"""Every benchmark, each in a process of its own: python scripts/bench"""

import compileall
import subprocess
import sys
from pathlib import Path

import dynvcg
import dynvcg_actors

for package in (dynvcg, dynvcg_actors):  # as an install leaves them
    compileall.compile_dir(Path(package.__file__).parent, quiet=1)
for name in (
    "rounds",
    "counts",
    "sealed",
    "events",
    "planning",
    "unlisted",
    "studies",
    "start_up",
    "environments",
    "everything",
):
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
