import numpy as np
import pytest
from numpy.testing import assert_allclose

import croton
import croton.tensor as T
from croton import ops
from croton.compile import Graph
from croton.compile.interpreter import Interpreter
from croton.gradient import verify_grad
from croton.rewrites import optimise, prune

EXTREME = np.array([[-800.0, 0.0, 800.0], [790.0, 800.0, -40.0]])


def optimised(*outputs):
    return prune(optimise(Graph((), outputs)))


def operations(graph):
    return [node.op for node in graph.toposort()]


def log_softmax(z):
    return z - np.logaddexp.reduce(z, axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("expression", "exact"),
    [
        (lambda z: T.log(T.nnet.softmax(z).T[::-1]), lambda z: log_softmax(z).T[::-1]),
        (lambda z: T.log(T.nnet.sigmoid(z).flatten()), lambda z: -np.logaddexp(0, -z).ravel()),
        (lambda z: T.log((1 - T.nnet.sigmoid(z)[0])[1:]), lambda z: -np.logaddexp(0, z)[0, 1:]),
        (lambda z: T.log2(T.nnet.softmax(z)), lambda z: log_softmax(z) / np.log(2)),
        (lambda z: T.log10(T.nnet.sigmoid(z)), lambda z: -np.logaddexp(0, -z) / np.log(10)),
        (lambda z: T.log1p(-T.nnet.sigmoid(z)), lambda z: -np.logaddexp(0, z)),
        (lambda z: T.log(1 / (1 + T.exp(-z))), lambda z: -np.logaddexp(0, -z)),
        (lambda z: T.log(1 - 1 / (T.exp(z) + 1)), lambda z: -np.logaddexp(0, -z)),
        (lambda z: T.log(T.exp(z) + 1), lambda z: np.logaddexp(0, z)),
        (
            lambda z: T.log(T.exp(z).T.sum(0, keepdims=True)),
            lambda z: np.logaddexp.reduce(z, 1)[None],
        ),
    ],
)
def test_stable_forms_and_their_gradients(expression, exact):
    z = croton.shared(EXTREME)
    result = expression(z)
    value, slope = Interpreter(optimised(result, T.grad(result.sum(), z)))()
    assert_allclose(value, exact(EXTREME))
    assert np.isfinite(slope).all()
    verify_grad(expression, [EXTREME / 400])


def test_small_numbers_keep_their_digits_beside_one():
    x = croton.shared(1e-20)
    results = Interpreter(optimised(T.log(1 + x), T.log(x + 1), T.exp(x) - 1, T.exp(x) - 2))()
    assert_allclose(results, [1e-20, 1e-20, 1e-20, -1])


@pytest.mark.parametrize("built, compiled", [("float64", "float32"), ("float32", "float64")])
def test_a_rewrite_keeps_its_dtype_when_floatX_has_changed(built, compiled):
    with croton.change_flags(floatX=built):
        weak = 1 / croton.shared(np.zeros(3)).shape[0]
        outputs = T.log(np.float32(1) + weak), T.log(T.nnet.sigmoid(weak)), T.exp(weak) - 1
    with croton.change_flags(floatX=compiled):
        results = Interpreter(optimised(*outputs))()
    for result, output in zip(results, outputs, strict=True):
        assert_allclose(result, output.eval(), rtol=4 * np.finfo(output.dtype).eps, strict=True)


def test_a_target_of_zero_adds_zero():
    log_p = T.log(T.nnet.softmax(croton.shared(np.array([[0.0, -np.inf]]))))
    assert Interpreter(optimised((np.array([1.0, 0.0]) * log_p).sum()))() == [0]


def test_a_stable_form_never_bypasses_the_variable_asked_about():
    p = T.nnet.softmax(croton.shared(np.log([[1.0, 3.0]])))
    assert_allclose(T.grad(T.log(p).sum(), p).eval(), [[4, 4 / 3]])


def test_loop_bodies_are_stabilised():
    rows, _ = croton.map(lambda row: T.log(T.nnet.softmax(row))[0], croton.shared(EXTREME))
    assert_allclose(Interpreter(optimised(rows))()[0], log_softmax(EXTREME))


def test_equal_expressions_merge_but_signed_zeros_do_not():
    x = croton.shared(1.0)
    assert operations(optimised(T.exp(x + 1), T.exp(x + 1))).count(ops.Elementwise("exp")) == 1
    assert Interpreter(optimised(x / 0.0, x / -0.0))() == [np.inf, -np.inf]


def test_reading_the_last_step_stacks_nothing():
    steps = croton.shared(3)
    powers, _ = croton.scan(lambda h: 2 * h, outputs_info=np.ones(2), n_steps=steps)
    graph = optimised(powers[-1])
    (loop,) = (op for op in operations(graph) if isinstance(op, croton.scan_module.Scan))
    assert not loop.emitted
    assert Interpreter(graph)()[0].tolist() == [8, 8]
    steps.set_value(0)
    with pytest.raises(IndexError):
        Interpreter(graph)()


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_the_stable_log_of_a_sum_of_no_terms(mode):
    z = T.dmatrix("z")
    result = T.log(T.exp(z).sum(1))
    value, slope = croton.function([z], [result, T.grad(result.sum(), z)], mode=mode)(
        np.ones((2, 0))
    )
    assert value.tolist() == [-np.inf] * 2 and slope.shape == (2, 0)
