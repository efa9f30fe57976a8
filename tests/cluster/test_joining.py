"""Other processes join the tests' own Ray, on loopback, as they would a cluster."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import ray
import tomli_w
from ray._raylet import AuthenticationTokenLoader

import dynvcg
from dynvcg_actors import joining
from dynvcg_actors.session import connect
from helpers import run_local, two_bidders

pytestmark = pytest.mark.slow


@pytest.fixture
def address(ray_session, monkeypatch):
    [header] = AuthenticationTokenLoader.instance().get_token_for_http_header().values()
    monkeypatch.setenv("RAY_AUTH_TOKEN", header.removeprefix("Bearer "))
    return ray.get_runtime_context().gcs_address


@pytest.fixture
def driver(tmp_path):
    """Runs `dynvcg run` in a process of its own, after any Python code given as `first`."""
    (tmp_path / "market.toml").write_text(tomli_w.dumps(two_bidders()))

    def run(*options, first="", **env):
        code = f"{first}\nfrom dynvcg.cli.main import main\nmain()"
        return subprocess.run(
            [sys.executable, "-P", "-c", code, "run", "market.toml", "--json", *options],
            env={**os.environ, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", **env},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


def refusal(done):
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def as_job(address, **runtime_env):
    """What `ray job submit` sets for its command."""
    job = json.dumps({"runtime_env": runtime_env, "metadata": {}})
    return {"RAY_ADDRESS": address, "RAY_JOB_CONFIG_JSON_ENV_VAR": job}


def test_a_job_joins_its_cluster_and_claims_a_cpu_for_each_actor(driver, address):
    before = ray.util.placement_group_table()
    done = driver("--bidders-per-actor", "2", **as_job(address))
    assert json.loads(done.stdout)["utilities"] == run_local(two_bidders()).summary["utilities"]
    claims = [claim for key, claim in ray.util.placement_group_table().items() if key not in before]
    assert [(claim["bundles"], claim["state"]) for claim in claims] == [
        ({0: {"CPU": 1}}, "REMOVED")
    ] * 3


def test_a_plain_run_joins_nothing(driver, address):
    first = "import ray, sys; ray.init = lambda address, **_: sys.exit(f'asked for {address}')"
    assert "asked for local" in driver(first=first, RAY_ADDRESS=address).stderr


def test_a_wrong_token(driver, address, tmp_path):
    assert "token" in refusal(driver("--address", address, RAY_AUTH_TOKEN="wrong"))
    assert not list(tmp_path.glob("runs/*"))


def test_a_missing_token(driver, address, tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    assert "ray get-auth-token" in refusal(driver("--address", address, HOME=str(tmp_path)))


def test_a_cluster_without_authentication(driver, tmp_path):
    code = (
        "import ray, sys; from dynvcg_actors.session import connect\n"
        "with connect(max_cpus=1):\n"
        "    print(ray.get_runtime_context().gcs_address, flush=True); sys.stdin.read()"
    )
    env = {**os.environ, "RAY_AUTH_MODE": "disabled"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], env=env, **pipes) as head:
        address = head.stdout.readline().strip()
        for token in ({"HOME": str(tmp_path)}, {"RAY_AUTH_TOKEN": "unwanted"}):
            assert "set RAY_AUTH_MODE=disabled" in refusal(driver("--address", address, **token))


def test_a_remote_client_connection_is_refused(monkeypatch):
    monkeypatch.setattr(ray.util.client.ray, "is_connected", lambda: True)
    with pytest.raises(dynvcg.InputError, match=r"ray:// connection .*ray job submit"):
        dynvcg.run(two_bidders())


def test_a_second_address_is_refused(ray_session):
    with pytest.raises(dynvcg.InputError, match="uses a private Ray"), connect("127.0.0.1:1"):
        pass


def test_another_python(driver, address):
    first = (
        "import ray; ray._private.utils.compute_version_info = lambda: (ray.__version__, '3.9.1')"
    )
    message = refusal(driver("--address", address, first=first))
    assert "Version mismatch" in message
    assert "Python: 3.9.1" in message


def test_another_dynvcg(driver, address, tmp_path):
    copy = shutil.copytree(Path(dynvcg.__file__).parent, tmp_path / "other/dynvcg")
    with (copy / "roles/market.py").open("a") as module:
        module.write("# edited\n")
    first = "import sys; sys.path.insert(0, 'other'); import dynvcg; del sys.path[0]"
    assert "node 127.0.0.1 has dynvcg 0." in refusal(driver("--address", address, first=first))


def test_a_node_without_dynvcg(driver, address, tmp_path):
    (tmp_path / "bare").mkdir()
    for package in ("dynvcg", "dynvcg_actors"):
        (tmp_path / f"bare/{package}.py").write_text("raise ModuleNotFoundError(__name__)")
    job = as_job(address, env_vars={"PYTHONPATH": str(tmp_path / "bare")})
    assert "node 127.0.0.1 can't load dynvcg" in refusal(driver(**job))


@pytest.mark.parametrize("listening", [False, True])
def test_a_port_that_is_closed_or_silent(listening, monkeypatch):
    monkeypatch.setattr(joining, "HEAD_TIMEOUT", 0.5)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        with pytest.raises(dynvcg.InputError, match=r"no Ray cluster answers at 127\.0\.0\.1"):
            joining._check_membership(f"127.0.0.1:{port.getsockname()[1]}")


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("localhost", "HOST:PORT"),
        ("localhost:99999", "HOST:PORT"),
        ("http://localhost:8265", "ray job submit"),
        ("ray://localhost:10001", "ray job submit"),
    ],
)
def test_what_is_no_address(written, cause):
    with pytest.raises(dynvcg.InputError, match=cause):
        joining._resolve(written)


def test_auto_does_not_take_another_runs_private_ray(ray_session, monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    with pytest.raises(dynvcg.InputError, match="no Ray cluster runs on this machine"):
        joining._resolve("auto")
