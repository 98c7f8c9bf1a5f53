import numpy as np
import pytest
from numpy.testing import assert_allclose

import croton
import croton.tensor as T
from croton import gradient
from croton.ifelse import ifelse

V = np.array([0.5, -1.0, 2.0])


def slope(cost_of, at):
    x = croton.shared(np.array(at, "float64"))
    return T.grad(cost_of(x).sum(), x).eval()


def test_verify_grad_notices_a_wrong_gradient():
    with pytest.raises(gradient.GradientError, match="finite differences"):
        gradient.verify_grad(lambda x: gradient.grad_scale(x, 1.001), [V])


def test_a_variable_is_itself_and_not_its_twin():
    x = croton.shared(2.0)
    one, twin = x + 1, x + 1
    assert T.grad(one * twin, one).eval() == 3
    assert T.grad(one * twin, x, consider_constant=[twin]).eval() == 3


def test_zero_is_not_the_same_as_disconnected():
    x = croton.shared(V, "x")
    for cost in (T.argmax(x) * 1.0, gradient.zero_grad(x).sum()):
        assert not T.grad(cost, x).eval().any()
    for cost in (x.shape[0] * 1.0, gradient.disconnected_grad(x).sum()):
        with pytest.raises(gradient.DisconnectedInputError, match="'x'"):
            T.grad(cost, x)
        assert T.grad(cost, x, disconnected_inputs="ignore", return_disconnected="None") is None


def test_a_discarded_branch_adds_nothing():
    assert_allclose(slope(lambda x: T.switch(x > 0, T.sqrt(x) * T.log(x), 3 * x), [-2, 0]), [3, 3])


def test_gates_keep_second_derivatives():
    assert_allclose(slope(lambda x: T.grad((T.tanh(x) ** 2).sum(), x), [0]), [2])


@pytest.mark.parametrize(
    ("cost_of", "expected"),
    [
        (abs, [0, 0]),
        (T.nnet.relu, [0.5, 0.5]),
        (lambda x: T.clip(x, 0, 1), [1, 1]),
        (lambda x: T.maximum(0, x), [0, 0]),
        (T.max, [1, 0]),
        (T.std, [0, 0]),
        (lambda x: x.norm(2), [0, 0]),
        (lambda x: x**0, [0, 0]),
        (lambda x: 9 * gradient.grad_clip(x, -1, 2), [2, 2]),
    ],
)
def test_gradients_at_zero(cost_of, expected):
    assert slope(cost_of, [0, 0]).tolist() == expected


def test_float32_parameters_keep_float32_gradients_under_a_float64_cost():
    w = T.fvector()
    assert T.grad((T.tanh(w) * T.dvector()).sum(), w).dtype == "float32"


def test_jacobian_hessian_and_their_products():
    x, matrix = croton.shared(V), np.arange(6.0).reshape(2, 3)
    y = T.dot(matrix, x**2)
    expected = matrix * 2 * V
    assert_allclose(T.jacobian(y, x).eval(), expected)
    assert_allclose(T.Rop(y, x, V).eval(), expected @ V)
    assert_allclose(T.Lop(y, x, V[:2]).eval(), V[:2] @ expected)
    assert_allclose(T.hessian(y.sum(), x).eval(), np.diag(2 * matrix.sum(0)))
    assert T.jacobian(T.outer(y, x), x).eval().shape == (2, 3, 3)


def test_ifelse_is_lazy_and_differentiable():
    x, i = croton.shared(V), T.lscalar()
    guarded = x[i]
    results = [ifelse(i < 3, guarded, -1), ifelse(i >= 3, -2, ifelse(i > 0, 2 * guarded, 0))]
    f = croton.function([i], results)
    assert (f(2), f(9)) == ([2, 4], [-1, -2])
    for sign in (1, -1):
        gradient.verify_grad(lambda v: ifelse(v[0] > 0, v**2, T.sin(v[1:])), [sign * V])


def test_a_chain_of_choices_compiles_in_linear_time():
    s = T.scalar()
    a = b = s
    for _ in range(40):
        a, b = ifelse(s > 0, a + b, 0), ifelse(s > 0, a - b, 0)
    assert croton.function([s], a)(1) == 2**20


class Scale(croton.Op):
    __props__ = ()
    itypes, otypes = (T.dvector, T.dscalar), (T.dvector, T.dscalar)

    def perform(self, node, inputs, storage):
        storage[0][0], storage[1][0] = inputs[0] * inputs[1], inputs[0].sum()

    def grad(self, inputs, gradients):
        return [
            gradients[0] * inputs[1] + gradients[1],
            gradient.grad_undefined(self, 1, inputs[1]),
        ]


def test_user_op():
    assert Scale() == Scale()
    gradient.verify_grad(lambda x: Scale()(T.sin(x), 3.0)[0], [V])
    factor = T.dscalar()
    with pytest.raises(gradient.NullTypeGradError):
        T.grad(Scale()(V, factor)[1], factor)
    with pytest.raises(TypeError, match="input 0"):
        Scale()(factor, factor)
