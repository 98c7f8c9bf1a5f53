"""Test values: each node is run as it is built, so that a mistake shows on its own line."""

import warnings
from collections.abc import Iterable

import numpy as np

from croton.configuration import config
from croton.graph.errors import describe
from croton.graph.node import Apply
from croton.graph.perform import perform
from croton.graph.variable import Constant, SharedVariable, Variable
from croton.graph.walk import postorder


def has_test_value(variable: Variable) -> bool:
    return isinstance(variable, Constant | SharedVariable) or hasattr(variable.tag, "test_value")


def get_test_value(variable: Variable) -> np.ndarray:
    """The value of a constant or a shared variable, and `tag.test_value` of any other."""
    if isinstance(variable, Constant):
        return variable.data
    if isinstance(variable, SharedVariable):
        return variable.get_value(borrow=True)
    if not has_test_value(variable):
        raise AttributeError(f"{describe(variable)} has no test value")
    return variable.type.filter(variable.tag.test_value)


def attach_test_values(node: Apply) -> None:
    """Give test values to the outputs of `node`, and to any ancestor that still lacks one."""
    for step in postorder([node], lambda current: _unevaluated(current.inputs)):
        try:
            arrays = [get_test_value(variable) for variable in step.inputs]
        except AttributeError as missing:
            file, line, call = node.origin
            if config.compute_test_value == "raise":
                raise ValueError(f"cannot compute a test value for {call}: {missing}") from None
            if config.compute_test_value == "warn":
                warnings.warn_explicit(str(missing), UserWarning, file, line)
            return
        for output, value in zip(step.outputs, perform(step, arrays), strict=True):
            output.tag.test_value = value


def _unevaluated(variables: Iterable[Variable]) -> list[Apply]:
    return [v.owner for v in variables if v.owner and not has_test_value(v)]
