import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def faults():
    """The fault script's functions."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts/faults.py")))


@pytest.fixture(scope="session")
def trial(faults, tmp_path_factory):
    return faults.Trial(tmp_path_factory.mktemp("faults"))
