import gc
import logging
import os
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("quick")
# These start first, so that no worker is left with a long file at the end.
SLOW = ("test_kills", "test_docs", "test_joining", "test_private", "test_audit", "test_evidence")
SLOW += ("test_combinations", "test_command_line", "test_pool", "test_real_time", "test_pages")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: SLOW.index(item.path.stem) if item.path.stem in SLOW else len(SLOW))


@pytest.fixture(scope="session")
def ray_session():
    """One private Ray for all tests in this process, as start-up takes seconds."""
    from dynvcg_actors.session import connect

    with connect(max_cpus=2):  # so that actors outnumber the CPUs, which must not make them hang
        yield


@pytest.fixture
def quick_folders(monkeypatch):
    """Write a folder's report as one line, and don't wait for the disk."""

    def page_of(result):
        return SimpleNamespace(html=lambda: str(result.summary))

    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr("dynvcg.results.publish.page_of", page_of)
    monkeypatch.setattr("dynvcg.results.result.page_of", page_of)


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
