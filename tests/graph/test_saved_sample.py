"""A function that was pickled in version 1 of the format must load for ever."""

import pickle
from pathlib import Path

import pytest

SAVED = (Path(__file__).parent / "samples" / "function-1.pickle").read_bytes()


def test_it_computes_and_updates_as_it_did():
    step = pickle.loads(SAVED)  # the largest column sum of x @ w, and w -= its gradient
    assert [step([[1, 0], [0, 2]]) for _ in range(2)] == [2 + 2 * 4, 1 + 2 * 3]


def test_a_truncated_copy_is_refused():
    with pytest.raises(pickle.UnpicklingError, match="truncated"):
        pickle.loads(SAVED[: len(SAVED) // 2])
