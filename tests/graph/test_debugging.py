from xml.etree import ElementTree

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton import printing
from croton.compile.nanguardmode import NanGuardMode


def test_formula():
    x, y = T.vectors("x", "y")
    assert croton.pp(T.tanh(2 * x - y) / x.shape[0]).startswith("(tanh(((2.0 * x) - y)) / ")
    for _ in range(100):
        x = x * x
    assert len(croton.pp(x)) < 5000


def test_listing_shows_loop_bodies_and_updates():
    xs, total = T.vector("xs"), croton.shared(0.0, "total")
    _, updates = croton.scan(lambda x: {total: total + T.exp(x)}, xs)
    text = printing.debugprint(croton.function([xs], updates=updates), file="str")
    assert "exp(xs[t])" in text
    assert "update total" in text
    assert "exp" not in printing.debugprint(-T.exp(xs), depth=1, file="str")


def test_pictures(tmp_path):
    result = T.tanh(T.matrix("a<b") @ croton.shared(np.ones((2, 2)), "w") + 1)
    labels = {element.text for element in ElementTree.fromstring(result._repr_svg_())}
    assert {"a<b", "w", "tanh"} <= labels
    printing.pydotprint(result, tmp_path / "graph.dot")
    assert "->" in (tmp_path / "graph.dot").read_text()


def test_print_shows_values_as_they_pass(capsys):
    watched = printing.Print("seen", ["shape", "sum"])(croton.shared(np.ones(2)))
    assert (watched + 1).eval().tolist() == [2, 2]
    assert capsys.readouterr().out == "seen shape = (2,)\nseen sum = 2.0\n"


@croton.change_flags(compute_test_value="raise")
def test_test_values_catch_a_mistake_as_it_is_made():
    x, w = T.matrix("x"), croton.shared(np.ones((2, 2)))
    x.tag.test_value = np.ones((3, 2))
    sums, _ = croton.scan(lambda row, h: h @ w + row, x, x[0])
    assert sums.tag.test_value[:, 0].tolist() == [3, 7, 15]
    assert (T.grad(sums.sum(), w) + 0).tag.test_value.shape == (2, 2)
    with pytest.raises(ValueError, match="sizes 2 and 3"):
        x @ x
    with pytest.raises(ValueError, match=r"'y'.* no test value"):
        x + T.matrix("y")


def test_nan_guard_names_the_first_bad_expression():
    x = T.vector("x")
    root = T.sqrt(x - 1)
    f = croton.function([x], T.exp(root), mode=NanGuardMode())
    with pytest.raises(AssertionError, match=r"(?s)NaN.*sqrt.*root = T.sqrt\(x - 1\)"):
        f([0])
    with pytest.raises(AssertionError, match=r"'x'.* infinity"):
        f([np.inf])


def test_nan_guard_accepts_infinities_that_are_meant():
    x = croton.shared(np.zeros((3, 3)))
    cost = T.signal.pool.pool_2d(x, (2, 2)).norm(2)
    croton.function([], [cost, T.grad(cost, x)], mode="NanGuardMode")()
