import copy
import pickle
import pickletools

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.graph import pickling

COPIERS = [lambda value: pickle.loads(pickle.dumps(value)), copy.deepcopy]


@croton.as_op(T.dvector, T.dscalar)
def median(v):
    return np.median(v)


def model():
    x, w = T.vector("x"), croton.shared(np.ones(2), "w")
    states, _ = croton.scan(lambda item, h: h * w + item, x, T.zeros(2))
    return x, w, states, states.sum()


@pytest.mark.parametrize("duplicate", COPIERS)
def test_variables_keep_what_they_share(duplicate):
    original = model()
    x, w, states, total = duplicate(original)
    w.set_value([0, 2])
    assert total.eval({x: [1, 1]}) == 6
    assert original[3].eval({original[0]: [1, 1]}) == 6
    assert T.grad(total, states).eval({x: [1]}).tolist() == [[1, 1]]
    assert original[1].get_value().tolist() == [1, 1]


@pytest.mark.parametrize("duplicate", COPIERS)
def test_default_updates_and_aliases_survive(duplicate):
    count = croton.shared(0)
    alias = count.clone()
    alias.default_update = alias + 1
    following, count = duplicate([alias.default_update, count])
    assert [following.eval(), following.eval(), count.get_value()] == [1, 2, 2]


@pytest.mark.parametrize("duplicate", COPIERS)
def test_a_copied_function_has_its_own_state(duplicate):
    total, v, k = croton.shared(0.0), T.dvector(), T.scalar("k")
    f = croton.function([v, croton.In(k, value=2)], {"old": total}, updates={total: k * median(v)})
    twin = duplicate(f)
    assert [twin([1, 2, 9]), twin([0], k=1), f([0])] == [{"old": 0}, {"old": 4}, {"old": 0}]


@pytest.mark.parametrize("duplicate", COPIERS)
def test_a_deep_graph_needs_no_recursion(duplicate):
    h = x = T.scalar()
    for _ in range(3000):
        h = -h
    x, h = duplicate((x, h))
    assert croton.function([x], [h, T.grad(h, x)])(2) == [2, 1]


def test_functions_are_saved_by_name():
    activations = [T.tanh, T.nnet.sigmoid, T.nnet.relu, T.abs_, T.neq]
    assert pickle.loads(pickle.dumps(activations)) == activations


def test_a_file_names_no_class():
    x, _, _, total = model()
    saved = pickle.dumps(croton.function([x], total), protocol=2)
    names = {name for code, name, _ in pickletools.genops(saved) if code.name == "GLOBAL"}
    assert {name for name in names if "croton" in name} == {"croton.graph.pickling load"}


def test_saved_names_and_fields_never_change():
    """Old files hold these. To rename one, keep loading it under the name it had."""
    saved = {
        "ArgReduce": "kind axes", "Assert": "message", "Broadcast": "", "Cast": "dtype",
        "Choose": "", "Concatenate": "axis", "Contract": "left right out",
        "Cumulative": "kind axis", "DimShuffle": "order", "DisconnectedGrad": "",
        "Elementwise": "name", "Fold": "n", "Gather": "wrap", "GradClip": "lower upper",
        "GradScale": "factor", "Identity": "", "Iota": "", "Length": "axis", "LogSoftmax": "",
        "Nonzero": "", "Order": "axis", "Pad": "axis fill", "Polygamma": "order",
        "Reduce": "kind axes", "Reshape": "", "Scan": "body n_sequences n_states until truncate",
        "Scatter": "kind wrap", "Slice": "axis", "Softmax": "", "Sort": "axis", "SumTo": "",
        "Unbroadcast": "axes", "Unslice": "axis", "Windows": "n", "ZeroGrad": "",
    }  # fmt: skip
    for name, fields in saved.items():
        assert set(fields.split()) <= set(pickling.OPERATIONS[name].__dataclass_fields__)


def test_a_newer_file_is_refused_clearly(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pickling, "VERSION", pickling.VERSION + 1)
        saved = pickle.dumps(T.vector())
    with pytest.raises(pickle.UnpicklingError, match="newer croton"):
        pickle.loads(saved)
