import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.compile import MissingInputError, UnusedInputError
from croton.configuration import Config, read_flags


def test_outputs_come_back_as_they_were_given():
    s = T.scalar("s")
    assert isinstance(croton.function([s], s + 1)(1), np.ndarray)
    assert croton.function([s], (s, -s))(1) == [1, -1]
    assert croton.function([s], {"twice": 2 * s})(1) == {"twice": 2}
    assert croton.function([])() == []


def test_arguments_by_name_and_by_default():
    a, b = T.scalars("a", "b")
    f = croton.function([a, croton.In(b, "step", value=10)], a - b)
    assert [f(1), f(1, 2), f(step=3, a=1)] == [-9, -1, -2]
    for args, kwargs in [((), {}), ((1, 2, 3), {}), ((1,), {"a": 1}), ((1,), {"c": 1})]:
        with pytest.raises(TypeError):
            f(*args, **kwargs)


@pytest.mark.parametrize(
    ("make", "good", "bad"),
    [
        (T.fvector, [0.1], np.ones(1)),
        (T.fvector, np.ones(2, ">f4"), np.ones((1, 1), "float32")),
        (T.iscalar, np.int64(3), 2**40),
        (T.iscalar, 3.0, 3.5),
        (T.drow, [[1, 2]], np.ones((2, 2))),
        (T.dvector, [True], ["text"]),
        (T.dmatrix, [[1]], [[1], [2, 3]]),
    ],
)
def test_arguments_are_converted_without_loss_or_refused_by_name(make, good, bad):
    x = make("pixels")
    f = croton.function([x], x)
    assert f(good).dtype == x.dtype
    with pytest.raises(TypeError, match="pixels"):
        f(bad)


def test_missing_and_unused_inputs():
    x, y = T.vectors("x", "y")
    with pytest.raises(MissingInputError, match="'y'"):
        croton.function([x], x + y)
    with pytest.raises(UnusedInputError, match="'y'"):
        croton.function([x, y], x)
    with pytest.warns(UserWarning, match="'y'"):
        croton.function([x, y], x, on_unused_input="warn")


def test_updates_are_simultaneous_and_results_are_fresh():
    a, b = croton.shared(np.zeros(2)), croton.shared(np.ones(2))
    old_a, again = croton.function([], [a, a], updates={a: b, b: a})()
    old_a += 5
    assert [v.tolist() for v in (again, a.get_value(), b.get_value())] == [[0, 0], [1, 1], [0, 0]]


def test_a_failed_call_updates_nothing():
    count, i = croton.shared(0), T.lscalar()
    f = croton.function([i], T.arange(3)[i], updates=[(count, count + 1)])
    with pytest.raises(IndexError):
        f(3)
    assert count.get_value() == 0


def test_givens_replace_one_variable_and_not_its_twin():
    x, y, z = T.scalars("xyz")
    one, twin = x + 1, x + 1
    assert croton.function([x], one * twin, givens={twin: 5 * x})(2) == 30
    assert croton.function([x, y], x - y, givens={x: y, y: x})(1, 3) == 2
    assert croton.function([x], z, givens=[(y, 2 * x), (z, y + 1)])(3) == 7
    assert croton.function([one], 2 * one)(4) == 8


def test_default_updates_follow_the_variables_in_use():
    total, s = croton.shared(1.0), T.scalar()
    alias = croton.clone(total, share_inputs=False)
    alias.default_update = alias + s
    for output, options, after in [
        (s + total, {}, 1),
        (s + total + 0 * alias, {}, 3),
        (s + alias, {"no_default_updates": True}, 3),
        (s + alias, {"givens": {alias: s}}, 3),
        (s + alias, {"updates": {total: -total}}, -3),
    ]:
        croton.function([s], output, **options)(2)
        assert total.get_value() == after


def test_copies_swap_shared_variables_or_drop_updates():
    count, other = croton.shared(0), croton.shared(10)
    f = croton.function([], count, updates={count: count + 1})
    assert [f.copy(swap={count: other})(), f.copy(delete_updates=True)()] == [10, 0]
    assert [count.get_value(), other.get_value()] == [0, 11]


def test_borrowing():
    array = np.ones(3)
    lent, copied = croton.shared(array, borrow=True), croton.shared(array)
    assert lent.get_value(borrow=True) is array
    assert not np.shares_memory(copied.get_value(borrow=True), array)
    lent.set_value([1, 2, 3])
    assert array.tolist() == [1, 1, 1]


def test_errors_name_variables_shapes_and_the_line():
    x, w = T.matrix("images"), croton.shared(np.ones((5, 2)), "weights")
    logits = T.tanh(x) @ w
    with pytest.raises(ValueError) as caught:
        logits.eval({x: np.ones((3, 4))})
    for part in ("float64[3, 4] from 'images'", "'weights' float64[5, 2]", "T.tanh(x) @ w"):
        assert part in str(caught.value)


def test_errors_keep_the_name_that_a_given_replaced():
    x = T.vector("batch")
    f = croton.function([], x + np.ones(3), givens={x: croton.shared(np.ones(9))[:2]})
    with pytest.raises(ValueError, match="'batch'"):
        f()


def test_a_setting_in_the_wrong_case_is_refused():
    with pytest.raises(AttributeError, match="floatX"):
        croton.config.floatx = "float32"


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda x: T.mean(x == T.vector()), "T.eq"),
        (lambda x: T.sum(x != 0), "T.neq"),
        (lambda x: range(x.shape[0]), "symbolic"),
        (lambda x: float(x.sum()), "symbolic"),
        (lambda x: x.reshape(-1, 1), "one tuple"),
        (lambda x: T.matrix((3, 4)), "no shape"),
    ],
)
def test_habits_from_numpy_are_refused_with_advice(mistake, advice):
    with pytest.raises(TypeError, match=advice):
        mistake(T.vector())


def test_truth_and_equality():
    x = T.vector()
    assert x and x != x + 0 and {x: 1}[x]
    with pytest.raises(TypeError, match="switch"):
        bool(x > 0)


def test_flags_override_the_file(tmp_path):
    file = tmp_path / "theanorc"
    file.write_text("[global]\nfloatX = float32\nmode = DebugMode\n[nvcc]\nfastmath = True\n")
    environment = {
        "THEANORC": str(file),
        "THEANO_FLAGS": "mode=FAST_COMPILE,device=gpu0,lib.cnmem=1",
    }
    config = Config(read_flags(environment))
    assert (config.floatX, config.mode, config.device) == ("float32", "FAST_COMPILE", "cuda")
    assert Config(read_flags(environment | {"CROTON_DEVICE": "cpu"})).device == "cpu"
    with pytest.raises(AttributeError, match="CROTON_DEVICE"):
        config.device = "gpu"
    with pytest.raises(ValueError, match="floatX"):
        config.floatX = "float16"
