"""What a second process finds in the cache."""

import sys

import numpy as np

import croton
import croton.tensor as T


def train_one_step():
    x, w = T.fmatrix("x"), croton.shared(np.ones((200, 200), "float32"))
    cost = T.tanh(x @ w / 100).var()
    step = croton.function([x], cost, updates={w: w - T.grad(cost, w)})
    step(np.random.default_rng(0).random((200, 200), "float32"))
    print("numba" in sys.modules, w.get_value().sum(dtype="float64").hex())


def test_a_second_process_compiles_nothing_and_gets_the_same_bits(in_new_process, tmp_path):
    def run(hash_seed):
        settings = dict(CROTON_CACHE_DIR=tmp_path, CROTON_THREADS=2, PYTHONHASHSEED=hash_seed)
        imported_numba, total = in_new_process(train_one_step, **settings).split()
        return (
            imported_numba,
            total,
            {path: path.stat().st_ino for path in tmp_path.rglob("*")},
        )

    (cold, *first), (warm, *second) = run(1), run(2)
    assert (cold, warm) == ("True", "False")
    assert first == second


def test_graphs_that_differ_slightly_do_not_share_code():
    x, one = T.dvector("x"), np.ones(9)
    functions = {c: croton.function([x], c / x) for c in (3, np.nextafter(3, 4), -3, np.inf)}
    assert [f(one)[0] for f in functions.values()] == list(functions)
    zeros = [croton.function([x], 1 / (x * zero)) for zero in (0.0, -0.0)]
    assert [f(one)[0] for f in zeros] == [np.inf, -np.inf]


def test_names_reach_neither_code_nor_file_names(monkeypatch, tmp_path):
    monkeypatch.setenv("CROTON_CACHE_DIR", str(tmp_path))
    x = T.dvector('../marmoset"; ret void }')
    assert croton.function([x], x * 1.234567, name="marmoset")([1]) == 1.234567
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files
    assert not any(b"marmoset" in path.name.encode() + path.read_bytes() for path in files)
