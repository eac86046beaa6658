"""The tables give what a plain dictionary would, however they keep their rows."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.models import knowledge
from spamfilter.models.knowledge import SparseTable

STEPS = st.lists(st.tuples(st.lists(st.integers(0, 40)), st.integers(-9, 9), st.booleans()))


def empty():
    return SparseTable(np.zeros(0, np.uint32), np.zeros((0, 1), np.float32))


@given(STEPS)
def test_additions_add_up(steps):
    table, expected = empty(), Counter()
    for keys, amount, merges in steps:
        table.add(np.array(keys, np.uint32), np.full((len(keys), 1), amount))
        expected.update(dict.fromkeys(keys, amount))
        merges and table.arrays()
        assert table.read(np.arange(42, dtype=np.uint32))[:, 0].tolist() == [
            expected[key] for key in range(42)
        ]


@given(STEPS)
def test_rows_that_are_put_are_got_also_once_they_have_gone_into_the_arrays(steps):
    table, expected, most = empty(), Counter(), knowledge._MOST_REPLACED
    knowledge._MOST_REPLACED = 9
    try:
        for keys, value, merges in steps:
            table.put(keys, [value])
            dict.update(expected, dict.fromkeys(keys, value))
            merges and table.arrays()
            assert table.get([*range(42)]) == [[expected[key]] for key in range(42)]
    finally:
        knowledge._MOST_REPLACED = most
