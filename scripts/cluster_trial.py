"""Launch deploy/local.yaml with the real `ray up`, and check that results survive a lost node.

A laptop, a head and two workers are Linux namespaces, each with its own processes, network, home
and /tmp. Their bridge has no route out, and all of it ends with this process. The nodes can't
download, so they borrow this Python's libraries; dynvcg itself reaches them through `ray up`.

With --every-kind, the two nodes that are left also play counts, an unlisted market and sealed bids.
Each node must compile those first, which is too slow for CI.

Exits with 0 if all is well, and with 77 if this machine can't make such nodes.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil
import yaml

CHECKOUT = Path(__file__).resolve().parents[1]
HOME = Path("/run/home")
HOSTS = {"laptop": "192.0.2.1", "head": "192.0.2.10", "w1": "192.0.2.11", "w2": "192.0.2.12"}
CPUS = {"head": 2, "w1": 3, "w2": 3}  # six actors need all three, and leave two for a tournament
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
UNSHARE = "unshare --net --pid --mount --uts --ipc --fork --kill-child --mount-proc".split()  # noqa: SIM905
STEP_TIMEOUT = 300  # seconds for any one step
RUN_ROUNDS, MATCH_ROUNDS = 20_000_000, 2_000_000

NODE_ENV = {
    "PYTHONPATH": f"{HOME}/.dynvcg/source/sim:{HOME}/.dynvcg/source/actors",
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",  # these only shorten Ray's waits
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "2000",
    "RAY_health_check_failure_threshold": "3",
}

STUDY = {
    "factors.csv": "0.9,0.7,0.8\n",
    "smoothing.py": "def blend(old, new):\n    return 0.75 * old + 0.25 * new\n",
    "mine.py": """\
import time
from pathlib import Path

import numpy as np
from smoothing import blend

from dynvcg import Strategy


class Mine(Strategy):
    mood = 1.0

    def bid_many(self, outcomes):
        Path(f"/tmp/played-{self.horizon}").touch()
        if not Path("/tmp/hurry").exists():
            time.sleep(0.3)
        factors = np.loadtxt(Path(__file__).with_name("factors.csv"), delimiter=",")
        noise = self.rng.uniform(0.9, 1, len(outcomes))
        return outcomes.value * factors[outcomes.state] * self.mood * noise

    def end_episode(self, episode):
        self.mood = blend(self.mood, 1 - abs(episode.utility))
""",
    "market.toml": """\
seed = 1
bidders = [
  { name = "a", values.permit = [0.8, 0.4, 0.1], strategy = "mine.py:Mine" },
  { name = "b", values.permit = [0.5, 0.7, 0.2], strategy = "mine.py:Mine" },
  { name = "c", values.permit = [0.6, 0.5, 0.6], strategy = "mine.py:Mine" },
  { name = "d", values.permit = [0.7, 0.6, 0.3], strategy = "mine.py:Mine", network.delay = 9000 },
]

[market]
states = ["high", "middle", "low"]
items = { permit = 1 }
transitions.unsold = [[0.6, 0.2, 0.2], [0.4, 0.4, 0.2], [0.2, 0.3, 0.5]]
transitions.sold = [[0.5, 0.3, 0.2], [0.3, 0.5, 0.2], [0.2, 0.2, 0.6]]

[tournament]
strategies = ["truthful", "mine.py:Mine"]
replicates = 2
""",
}
RUN = (
    f"dynvcg run study/market.toml --rounds {RUN_ROUNDS} --set bidders.a.budget=1e6"
    f" --set bidders.b.joins=100 --set bidders.c.leaves={RUN_ROUNDS // 2}"
)
OTHER_KINDS = {
    "counts": "carbon-entrant --set sampling=counts",
    "unlisted": "carbon-large --rounds 1e4 --set bidders.gas.leaves=5000 --bidders-per-actor 12",
    "sealed": "carbon --rounds 500 --set mechanism=first-price --set bidders.coal.joins=100"
    " --set bidders.coal.budget=20 --set bidders.steel.strategy=q-learner",
}
TOURNAMENT = f"dynvcg tournament ~/study/market.toml --rounds {MATCH_ROUNDS}"


class Step:
    """A shell command in the background, whose output is shown if the trial fails."""

    started: list["Step"] = []  # noqa: RUF012

    def __init__(self, command: str, cwd: Path = HOME / "checkout") -> None:
        self.command, self.log = command, Path(f"/tmp/step-{len(Step.started)}.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["bash", "-ec", command], cwd=cwd, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        Step.started.append(self)

    def finish(self, status: int = 0) -> str:
        expect(self.process.wait(STEP_TIMEOUT) == status, f"`{self.command}` exits with {status}")
        return self.log.read_text()

    def until(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + STEP_TIMEOUT
        while not condition():
            expect(self.process.poll() is None and time.monotonic() < deadline, what)
            time.sleep(0.2)


class Node:
    def __init__(self, name: str) -> None:
        env = {**NODE_ENV, "RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": CPUS[name]})}
        settings = " ".join(f"{key}={json.dumps(value)}" for key, value in env.items())
        sshd = [shutil.which("sshd") or "", "-De", "-f", "/dev/null", "-h", "/run/key"]
        for option in ("AuthorizedKeysFile /run/key.pub", "StrictModes no", f"SetEnv {settings}"):
            sshd += ["-o", option]
        boot = f"""
            hostname {name}
            {private_disk()}
            mkdir {HOME}/.dynvcg
            ln -s {shlex.quote(sys.prefix)} {HOME}/.dynvcg/venv
            touch /tmp/booted
            {shlex.join(sshd)} & wait"""  # bash stays, to reap orphans as an init does
        step = Step("exec " + shlex.join([*UNSHARE, "bash", "-ec", boot]), Path("/"))
        step.until(psutil.Process(step.process.pid).children, f"{name} starts")
        self.init = psutil.Process(step.process.pid).children()[0]
        self.disk = Path(f"/proc/{self.init.pid}/root")
        step.until((self.disk / "tmp/booted").exists, f"{name} boots")
        inside = f"nsenter --net --target {self.init.pid} ip"
        shell(f"""
            ip link add {name} type veth peer name eth0 netns {self.init.pid}
            ip link set {name} master bridge0 up
            {inside} address add {HOSTS[name]}/24 dev eth0
            {inside} link set eth0 up
            {inside} link set lo up""")

    def has_played(self, rounds: int) -> bool:
        return (self.disk / f"tmp/played-{rounds}").exists()


def shell(script: str) -> None:
    subprocess.run(["bash", "-ec", script], check=True, cwd="/")


def expect(holds: object, what: str) -> None:
    if not holds:
        raise AssertionError(f"expected that {what}")


def say(news: str, began: float = time.monotonic()) -> None:
    print(f"{time.monotonic() - began:5.0f} s  {news}", flush=True)


def private_disk() -> str:
    """Commands that give a machine an empty home and /tmp, though Python may live in /tmp."""
    lines = [f"mount -t tmpfs tmpfs {folder}" for folder in (HOME, "/dev/shm", "/run/tmp")]
    for needed in {Path(sys.prefix), Path(sys.base_prefix), CHECKOUT}:
        if needed.is_relative_to("/tmp"):
            lines.append(shlex.join(["mount", "--mkdir", "--bind", str(needed), f"/run{needed}"]))
    return "\n".join([*lines, "mount --rbind /run/tmp /tmp"])


def build_laptop() -> None:
    """All that is mounted here is seen by the trial alone."""
    shell(f"mount -t tmpfs tmpfs /run; mkdir -m 755 {HOME} /run/tmp /run/sshd")
    files = {
        "passwd": f"root::0:0::{HOME}:/bin/bash\nsshd:*:99:65534::/run/sshd:/bin/false\n",
        "hosts": "127.0.0.1 localhost\n" + "".join(f"{ip} {name}\n" for name, ip in HOSTS.items()),
        "profile": "",
    }
    for name, content in files.items():
        Path("/run", name).write_text(content)
        shell(f"mount --bind /run/{name} /etc/{name}")
    shell(f"""
        hostname laptop
        {private_disk()}
        ssh-keygen -q -t ed25519 -N '' -f /run/key
        ip link set lo up
        ip link add bridge0 up type bridge
        ip address add {HOSTS["laptop"]}/24 dev bridge0
        mkdir {HOME}/checkout {HOME}/study
        cd {shlex.quote(str(CHECKOUT))}
        cp -a sim actors deploy pyproject.toml README.md LICENSE {HOME}/checkout""")
    for name, content in STUDY.items():
        (HOME / "study" / name).write_text(content)
    settings = yaml.safe_load((CHECKOUT / "deploy/local.yaml").read_text())
    settings["provider"].update(head_ip=HOSTS["head"], worker_ips=[HOSTS["w1"], HOSTS["w2"]])
    settings["auth"] = {"ssh_user": "root", "ssh_private_key": "/run/key"}
    (HOME / "checkout/deploy/local.yaml").write_text(yaml.safe_dump(settings))


def results(folder: Path) -> dict[Path, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "timings.json")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def trial(nodes: dict[str, Node], kinds: dict[str, str]) -> None:
    def busy_workers() -> list[str]:
        return [name for name in ("w1", "w2") if nodes[name].has_played(MATCH_ROUNDS)]

    expected = Step(
        f"touch /tmp/hurry; {RUN} --backend local --out expected/run\n"
        f"{TOURNAMENT} --backend local --out expected/tournament",
        HOME,
    )
    Step("ray up --yes deploy/local.yaml").finish()
    Step("ray rsync-up deploy/local.yaml ~/study/ '~/study/'").finish()
    say("ray up has started the head")

    remote = f"{RUN} --address auto --checkpoint-every 1 --out runs/run"
    run = Step(f"ray exec deploy/local.yaml '{remote}'")
    Step("exec ray dashboard deploy/local.yaml")
    outsider = Step(f"{RUN} --address {HOSTS['head']}:6379", HOME).finish(status=2)
    expect("not part of the Ray cluster" in outsider, "the laptop is told to run on a node")
    run.until(lambda: all(n.has_played(RUN_ROUNDS) for n in nodes.values()), "the run spreads")
    say("under ray exec, the run has asked for both workers and spread over all three nodes")

    remote = f"{TOURNAMENT} --workers 2 --out ~/runs/tournament"
    tournament = Step(f"ray job submit --address http://127.0.0.1:8265 -- bash -c '{remote}'")
    tournament.until(busy_workers, "a match is played on a worker")
    for name in ("w1", "w2"):
        expect(not (nodes[name].disk / "run/home/study").exists(), f"{name} can't see the study")
    nodes.pop(victim := busy_workers()[0]).init.kill()
    say(f"under ray job submit, the tournament has reached {victim}, which has been killed")
    for node in nodes.values():
        (node.disk / "tmp/hurry").touch()
    run.finish()
    tournament.finish()
    say("both have finished")
    for name, arguments in kinds.items():
        command = f"dynvcg run --bidders-per-actor 2 {arguments}"
        local = Step(f"{command} --backend local --out expected/{name}", HOME)
        remote = f"{command} --backend ray --address auto --out runs/{name}"
        Step(f"ray exec deploy/local.yaml '{remote}'").finish()
        local.finish()

    Step("ray rsync-down deploy/local.yaml '~/runs/' ~/runs/").finish()
    expected.finish()
    for name in ("run", "tournament", *kinds):
        got, wanted = results(HOME / "runs" / name), results(HOME / "expected" / name)
        differing = [str(file) for file in got | wanted if got.get(file) != wanted.get(file)]
        expect(wanted and not differing, f"{name} equals the local one in {differing}")
        say(f"{name}: {len(got)} files equal the local backend's, byte for byte")
    timings = json.loads((HOME / "runs/run/timings.json").read_text())
    expect(timings["recoveries"], "the run had to recover")
    Step("ray down --yes deploy/local.yaml").finish()
    say("ray down has stopped the head")


def inside(every_kind: bool) -> None:
    expect(os.getpid() == 1, "the trial has namespaces of its own")
    build_laptop()
    nodes = {name: Node(name) for name in CPUS}
    try:
        trial(nodes, OTHER_KINDS if every_kind else {})
    except (AssertionError, subprocess.TimeoutExpired) as failure:
        logs = {step.command.splitlines()[0][:100]: step.log for step in Step.started}
        logs["autoscaler"] = nodes["head"].disk / "tmp/ray"
        logs["autoscaler"] = next(logs["autoscaler"].glob("session_2*/logs/monitor.log"), Path())
        for title, log in logs.items():
            if log.is_file():
                print(f"--- {title}", *log.read_text(errors="replace").splitlines()[-40:], sep="\n")
        sys.exit(f"The cluster trial failed: {failure}")


def main() -> int:
    tools = ("unshare", "nsenter", "setpriv", "ip", "sshd", "ssh", "rsync", "uptime", "hostname")
    env = {
        "PATH": f"{Path(sys.executable).parent}:{SYSTEM_PATH}",
        "HOME": str(HOME),
        "LANG": "C.UTF-8",
        "PYTHONPATH": f"{HOME}/checkout/sim:{HOME}/checkout/actors",
        "RAY_USAGE_STATS_ENABLED": "0",
        "TERM": "dumb",  # no progress bars in the logs
    }
    if missing := [tool for tool in tools if not shutil.which(tool, path=SYSTEM_PATH)]:
        print(f"Skipped the cluster trial: it needs {', '.join(missing)}.")
        return 77
    probe = "mount -t tmpfs tmpfs /run && ip link add type bridge && ip link add type veth"
    if subprocess.run([*UNSHARE, "sh", "-c", probe], env=env, capture_output=True).returncode:
        print("Skipped the cluster trial: it needs root, and the right to make Linux namespaces.")
        return 77
    # When the first process of a PID namespace ends, the kernel ends all the others.
    command = ["setpriv", "--pdeathsig", "KILL", *UNSHARE, sys.executable, __file__, "--inside"]
    return subprocess.run([*command, *sys.argv[1:]], env=env).returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every-kind", action="store_true")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    sys.exit(inside(options.every_kind) if options.inside else main())
