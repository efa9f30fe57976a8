import gc
import logging

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def ray_session():
    """One private Ray for all tests in this process, as start-up takes seconds."""
    from dynvcg_actors.session import connect

    with connect():
        yield


@pytest.fixture(autouse=True)
def fresh_log(monkeypatch):
    """A command that runs in this process takes over the log, which later tests may read."""
    log = logging.getLogger("dynvcg")
    monkeypatch.setattr(log, "propagate", True)
    monkeypatch.setattr(log, "handlers", list(log.handlers))


@pytest.fixture
def no_long_pauses():
    """Collecting all that earlier tests left takes as long as a short time limit allows."""
    gc.freeze()
    yield
    gc.unfreeze()
