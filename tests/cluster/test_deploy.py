"""The `ray up` files, offline. scripts/cluster_trial.py launches the local one."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(params=["local", "aws", "gcp"])
def config(request):
    """With Ray's defaults filled in, since they would open ports and install another Ray."""
    prepared = prepare_config(
        yaml.safe_load((CHECKOUT / f"deploy/{request.param}.yaml").read_text())
    )
    assert prepared["provider"]["type"] == request.param
    return prepared


def test_it_fits_rays_schema(config):
    validate_config(config)
    with pytest.raises(Exception, match="max_wrokers"):
        validate_config({**config, "max_wrokers": 1})


def test_workers_come_and_go(config):
    kinds = config["available_node_types"].values()
    assert sum(kind.get("min_workers", 0) for kind in kinds) == 0
    assert 0 < sum(kind["max_workers"] for kind in kinds) <= config["max_workers"]
    assert "--autoscaling-config" in config["head_start_ray_commands"][-1]


def test_it_is_private(config):
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "--disable-usage-stats" in config["head_start_ray_commands"][-1]
    assert "security_group" not in config["provider"]
    assert "0.0.0.0" not in str(config)


def test_nodes_install_the_checkout_and_nothing_else_of_it(config):
    mounted = {CHECKOUT / path for path in config["file_mounts"].values()}
    assert all(path.exists() for path in mounted)
    assert {path.name for path in mounted if path.is_dir()} == {"sim", "actors"}
    for role in ("head", "worker"):
        [command] = config[f"{role}_setup_commands"]
        assert command.startswith(f"bash ~/.dynvcg/setup.sh {role}")
    assert config["cluster_synced_files"] == ["~/.dynvcg/versions.txt"]


@pytest.mark.parametrize("config", ["gcp"], indirect=True)
def test_google_deletes_a_worker_that_it_takes_away(config):
    worker = config["available_node_types"]["worker"]["node_config"]
    assert worker["scheduling"]["provisioningModel"] == "SPOT"
    assert worker["scheduling"]["instanceTerminationAction"] == "DELETE"
    assert all(disk["autoDelete"] for disk in worker["disks"])


def test_a_second_setup_removes_deleted_files(tmp_path):
    checkout = tmp_path / "checkout"
    checkout.mkdir()
    for name in ("pyproject.toml", "kept.py", "deleted.py"):
        (checkout / name).touch()

    def setup(role):
        env = {"HOME": str(tmp_path / role), "PATH": "/usr/bin:/bin"}
        subprocess.run(["bash", CHECKOUT / "deploy/setup.sh", role], env=env, check=True)
        return {path.name for path in (tmp_path / role / ".dynvcg/source").iterdir()}

    def ray_up():
        """Copy with dates and without deleting, as Ray does: to the head, and from there on."""
        source = checkout
        for role in ("head", "worker"):
            source = shutil.copytree(source, tmp_path / role / ".dynvcg/source", dirs_exist_ok=True)
            yield setup(role)

    for role in ("head", "worker"):
        (tmp_path / role / ".dynvcg").mkdir(parents=True)
        (tmp_path / role / ".dynvcg/venv").symlink_to("/opt/mine")
    assert list(ray_up()) == [{"pyproject.toml", "kept.py", "deleted.py"}] * 2
    (checkout / "deleted.py").unlink()
    assert [*ray_up(), setup("head")] == [{"pyproject.toml", "kept.py"}] * 3


def test_setup_keeps_an_environment_of_the_users_own(tmp_path):
    (tmp_path / ".dynvcg/source").mkdir(parents=True)
    (tmp_path / ".dynvcg/source/pyproject.toml").touch()
    (tmp_path / ".dynvcg/venv").symlink_to("/opt/mine")
    (tmp_path / ".bashrc").write_text("umask 077")  # with no end of line
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    for _ in range(2):
        subprocess.run(["bash", CHECKOUT / "deploy/setup.sh", "head"], env=env, check=True)
    assert (tmp_path / ".bashrc").read_text() == "umask 077\nexport PATH=~/.dynvcg/venv/bin:$PATH\n"
