"""Cross-entropies. On top of a sigmoid or a softmax they stay finite for any finite logit."""

from typing import Any

from croton import ops
from croton.graph import Variable, describe
from croton.ops import as_variable
from croton.ops.scalars import eq, log, sigmoid
from croton.tensor.arguments import of_rank
from croton.tensor.arithmetic import cast
from croton.tensor.extra_ops import unique
from croton.tensor.joining import concatenate
from croton.tensor.xlogx import xlogy0

__all__ = [
    "binary_crossentropy", "categorical_crossentropy", "confusion_matrix",
    "sigmoid_binary_crossentropy",
]  # fmt: skip


def binary_crossentropy(output: Any, target: Any) -> Variable:
    """The loss of each probability in `output` against its `target` between 0 and 1."""
    output = as_variable(output)
    target = _as_weights(as_variable(target), output)
    return -(xlogy0(target, output) + xlogy0(1 - target, 1 - output))


def sigmoid_binary_crossentropy(output: Any, target: Any) -> Variable:
    """`binary_crossentropy` of logits."""
    return binary_crossentropy(sigmoid(output), target)


def categorical_crossentropy(coding_dist: Any, true_dist: Any) -> Variable:
    """The loss of each row of probabilities, against a distribution or against an integer label."""
    predicted, truth = as_variable(coding_dist), as_variable(true_dist)
    if truth.ndim == predicted.ndim:
        return -xlogy0(_as_weights(truth, predicted), predicted).sum(axis=-1)
    if truth.ndim != predicted.ndim - 1 or truth.is_float or truth.dtype == "bool":
        raise TypeError(
            f"the targets for {describe(predicted)} must be a distribution of the same rank, "
            f"or integer labels with one axis fewer, but are {describe(truth)}"
        )
    rows = [ops.Iota()(n) for n in ops.sizes(predicted)[:-1]]
    if truth.ndim > 1:
        rows = [ops.along(row, [axis], truth.ndim) for axis, row in enumerate(rows)]
    return -log(ops.Gather(wrap=False)(predicted, *rows, truth))


def _as_weights(target: Variable, output: Variable) -> Variable:
    """Integer targets take the dtype of the output: int32 would widen float32, and uint8 wrap."""
    return target if target.is_float or not output.is_float else cast(target, output.dtype)


def confusion_matrix(actual: Any, pred: Any) -> list[Variable]:
    """The counts of each actual class (rows) by predicted class, and the classes in their order."""
    actual, pred = of_rank(actual, 1, "the actual classes"), of_rank(pred, 1, "the predictions")
    classes = unique(concatenate([actual, pred]))
    return [eq(classes[:, None], actual).dot(eq(pred[:, None], classes)), classes]
