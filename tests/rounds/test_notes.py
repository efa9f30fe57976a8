"""A note arrives equal to what was sent, or is refused."""

import enum
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from dynvcg.protocol.notes import pack_note, unpack_note

KEYS = st.recursive(st.integers() | st.text() | st.none(), lambda key: st.tuples(key, key))
NOTES = st.recursive(
    KEYS | st.floats(allow_nan=False) | st.binary(),
    lambda note: st.lists(note) | st.tuples(note) | st.sets(KEYS) | st.dictionaries(KEYS, note),
    max_leaves=8,
)


def sent(note):
    return unpack_note(pack_note(note))


@given(NOTES)
def test_plain_values_arrive_equal(note):
    assert sent(note) == note


@given(arrays.arrays(arrays.nested_dtypes(max_leaves=3), 3, elements=None))
def test_arrays_keep_their_fields_and_values(array):
    arrived = sent({"table": array})["table"]
    assert arrived.dtype.names == array.dtype.names
    assert repr(arrived.tolist()) == repr(array.astype(arrived.dtype).tolist())


def test_masks_dates_and_counters_arrive_equal():
    assert sent(np.ma.masked_less([1.0, 5.0], 2)).tolist() == [None, 5.0]
    assert sent(np.datetime64(5, "ns")) == np.datetime64(5, "ns")
    assert sent(Counter("aab")) == {"a": 2, "b": 1}


@pytest.mark.parametrize("item", [print, np.array([{}]), pd.Series([1]), enum.Enum("E", "a").a])
def test_other_objects_are_refused(item):
    with pytest.raises(TypeError, match=r"(?s)a note can't hold .* Use numbers"):
        pack_note([item])
