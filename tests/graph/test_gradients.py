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


def test_relu_at_the_extremes():
    at = np.array([-np.inf, -1e308, 1e308, np.inf, np.nan])
    assert_allclose(T.nnet.relu(at).eval(), np.maximum(at, 0))
    assert_allclose(T.nnet.relu(at, 1e-9).eval(), np.where(at > 0, at, 1e-9 * at), rtol=1e-15)


def test_erfinv_undoes_erf():
    assert_allclose(T.erfinv(T.erf(V)).eval(), V)
    gradient.verify_grad(T.erfinv, [V / 3])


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


def guarded_look_ups(x, i):
    picked = x[i] ** 2
    return {
        "one": ifelse(i < 3, picked, x.sum()),
        "nested": ifelse(i >= 3, x.sum(), ifelse(picked > 1, picked, 3 * picked)),
        "two that share": ifelse(i < 3, picked, x.sum()) + ifelse(i < 1, picked, 0),
        "in a loop": croton.map(
            lambda j: ifelse(j < 3, x[j] * T.dot(x, x * x[j]) / 5.25, x.sum()), T.stack([i])
        )[0].sum(),
    }


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "FAST_RUN"])
@pytest.mark.parametrize("name", guarded_look_ups(T.vector(), T.lscalar()))
def test_the_gradient_of_ifelse_skips_the_branch_not_taken(name, mode):
    x, i = T.vector(), T.lscalar()
    cost = guarded_look_ups(x, i)[name]
    value, gradient_ = croton.function([x, i], [cost, T.grad(cost, x)], mode)(V, 9)
    assert (value, gradient_.tolist()) == (1.5, [1, 1, 1])
    for at in (0, 2):
        gradient.verify_grad(lambda v, at=at: guarded_look_ups(v, T.constant(at))[name], [V])


def test_an_infinity_in_the_branch_not_taken_reaches_no_gradient():
    rows = np.array([[np.inf, 1.0]])
    assert slope(lambda w: ifelse(w[0] > 0, T.dot(rows, w), w), [-1, 2]).tolist() == [1, 1]


def test_second_derivatives_through_ifelse():
    def first(v):
        return T.grad(ifelse(v[0] > 0, ifelse(v[1] > 0, v, v**3), T.sin(v[1:])).sum(), v)

    for sign in (1, -1):
        gradient.verify_grad(first, [sign * V])


def test_the_gradients_of_a_branch_share_their_work():
    runs = []
    a, b = croton.shared(V), croton.shared(V)
    inside = croton.printing.Print(global_fn=lambda *_: runs.append(1))(a * b)
    croton.function([], T.grad(ifelse(a[0] > 0, T.sin(inside), a).sum(), [a, b]))()
    assert len(runs) <= 2  # once for the shape of the result, and once for both gradients


def test_a_chain_of_choices_compiles_in_linear_time():
    s = T.scalar()
    a = b = s
    for _ in range(40):
        a, b = ifelse(s > 0, a + b, 0), ifelse(s > 0, a - b, 0)
    assert croton.function([s], [a, T.grad(a, s)])(1) == [2**20] * 2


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
