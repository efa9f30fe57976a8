import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from dynvcg.protocol.frames import pack, unpack
from dynvcg.protocol.messages import Receipt, Rounds

COLUMNS = arrays.arrays(
    st.sampled_from(["u1", "u2", "i8", "f8", "?"]), arrays.array_shapes(min_side=0, max_dims=2)
)


@given(COLUMNS, st.sampled_from([0, 1000]))
def test_a_message_arrives_as_it_was_sent(column, inline):
    header, columns = pack([Rounds(3, 2**40, column.T, 0.1, 7, Receipt(column, 2.5, True))], inline)
    (message,) = unpack(header, *columns)
    assert (message.episode, message.start, message.price) == (3, 2**40, 0.1)
    assert message.pairs.dtype == column.dtype
    np.testing.assert_array_equal(message.pairs, column.T)
    np.testing.assert_array_equal(message.receipt.visits, column)


def test_the_header_is_msgpack_and_a_shared_column_travels_once():
    pairs = np.zeros(10**6, np.uint8)
    header, columns = pack([Rounds(1, 0, pairs, price, 0, None) for price in (0.25, 0.5)])
    assert [message["price"] for message in msgpack.unpackb(header)] == [0.25, 0.5]
    assert len(columns) == 1
    assert columns[0] is pairs


def test_no_object_can_travel():
    with pytest.raises(TypeError, match="can't travel"):
        pack({"code": print})
