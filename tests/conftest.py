import gc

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


@pytest.fixture
def no_long_pauses():
    """Collecting all that earlier tests left takes as long as a short time limit allows."""
    gc.freeze()
    yield
    gc.unfreeze()
