"""Small markets of items, loaded as if they were too large to list."""

from unittest.mock import patch

import pytest

from dynvcg.scenario.loading import load
from dynvcg.scenario.markets import from_items


@pytest.fixture
def unlisted(monkeypatch):
    """Every market of items that this process loads during the test is unlisted."""
    monkeypatch.setattr(from_items, "MAX_ACTIONS", 0)


@pytest.fixture(scope="session")
def load_unlisted():
    """A `load` that never lists, for tests that compare both forms of one market."""

    def loader(source, overrides=None):
        with patch.object(from_items, "MAX_ACTIONS", 0):
            return load(source, overrides)

    return loader
