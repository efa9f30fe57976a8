import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
import tomli_w

from helpers import cli, command, run_local, two_bidders

TALKER = """
from dynvcg import Strategy

class Talker(Strategy):
    def bid(self, outcome):
        if outcome.round == 3:
            print("thinking")
        return outcome.value
"""


def test_help_imports_neither_ray_nor_numba():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dynvcg", "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip() for line in trace.stderr.splitlines()}
    assert "tournament" in trace.stdout
    assert "typer" in imported
    assert not imported & {"ray", "numba", "numpy", "pandas"}


def test_a_run_on_its_own_ray_stays_on_loopback_and_leaves_nothing(tmp_path):
    (tmp_path / "talker.py").write_text(TALKER)
    scenario = two_bidders({"strategy": "talker.py:Talker"})
    (tmp_path / "m.toml").write_text(tomli_w.dumps(scenario))
    for name in ("sim", "actors"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    with (tmp_path / "out").open("w") as out:
        run = psutil.Popen(command("run", "m.toml", "--json"), cwd=tmp_path, stdout=out)
    family, addresses, give_up = {}, set(), time.monotonic() + 180
    while run.poll() is None and time.monotonic() < give_up:
        with suppress(psutil.Error):
            for process in (run, *run.children(recursive=True)):
                family[process] = " ".join(process.cmdline()) or family.get(process, "")
                for link in process.net_connections():
                    addresses |= {end.ip for end in (link.laddr, link.raddr) if end}
        time.sleep(0.1)
    assert run.wait(1) == 0
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert any("raylet" in line for line in family.values())
    assert not any("dashboard/dashboard.py" in line for line in family.values())  # probes clouds
    assert not [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    summary = json.loads((tmp_path / "out").read_text())
    assert summary == run_local(tmp_path / "m.toml").summary
    assert summary == json.loads((tmp_path / "runs/m-1/summary.json").read_text())


def test_the_closing_table_keeps_names_as_text_and_a_pipe_gets_no_bar(tmp_path):
    scenario = two_bidders({"name": "[bold]x[/]"}, {"name": "[/oops]"})
    del scenario["market"]["receives"]
    (tmp_path / "m.toml").write_text(tomli_w.dumps(scenario))
    done = cli("run", "m.toml", "--backend", "local", "--rounds", "3e3", "--seed", 4, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    welfare = run_local(scenario, rounds=3000, seed=4).summary["welfare"]
    for text in (
        "[bold]x[/]",
        "[/oops]",
        "3,000 rounds",
        "offline VCG",
        "regret",
        f"{welfare:.3f}",
    ):
        assert text in done.stdout


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = os.openpty()
    run = command("run", "carbon", "--backend", "local", "--rounds", "1e6")
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run(
        run, cwd=tmp_path, stderr=theirs, stdout=subprocess.DEVNULL, env=environment, check=True
    )
    os.set_blocking(ours, False)
    assert b"of 1,000,000 rounds" in os.read(ours, 1 << 16)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "carbn"], "did you mean 'carbon'"),
        (["run", "carbon", "--backend", "locl"], "did you mean 'local'"),
        (["run", "carbon", "--set", "mechanism.epsilom=0.1"], "did you mean 'epsilon'"),
        (["run", "carbon", "--set", "mechanism.delta=0.5"], "carbon: mechanism"),
        (["run", "carbon", "--trace", "9:3"], "START:STOP"),
        (["resume", "nowhere"], "no folder nowhere"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(tmp_path, arguments, message):
    done = cli(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_solve_prints_json_alone():
    solution = json.loads(cli("solve", "carbon", "--json").stdout)
    assert solution.keys() >= {"welfare", "policy", "prices", "utilities", "seller_utility"}
    total = solution["seller_utility"] + sum(solution["utilities"].values())
    assert solution["welfare"] == pytest.approx(total)


def test_strategies_are_listed_and_checked(tmp_path):
    assert "factor=0.8" in cli("strategies").stdout
    (tmp_path / "dice.py").write_text(
        TALKER.replace("outcome.value", "__import__('random').random()")
    )
    assert cli("check", "shade", "factor=0.5").returncode == 0
    failed = cli("check", "dice.py:Talker", cwd=tmp_path)
    assert failed.returncode == 1
    assert "FAIL  replays from a seed" in failed.stdout
