"""The one product: dot, outer, batched and tensor products, and convolution."""

import math
from collections.abc import Sequence

import numpy as np

from croton.graph import Gradients, Primitive, TensorType, Variable


class Contract(Primitive):
    """`einsum(a, left, b, right, out)`: the products summed over each label that `out` lacks.

    No operand repeats a label, and every label is in at least two of the three tuples. So the
    gradient for either operand is the same contraction with the tuples rotated.
    """

    left: tuple[int, ...]
    right: tuple[int, ...]
    out: tuple[int, ...]

    def infer(self, a: Variable, b: Variable) -> TensorType:
        labelled = zip(self.left + self.right, a.broadcastable + b.broadcastable, strict=True)
        units = {label for label, unit in labelled if unit}
        return TensorType(a.dtype, [label in units for label in self.out])

    def sizes(self, shape_a: Sequence[int], shape_b: Sequence[int]) -> dict[int, int]:
        """The length that each label stands for."""
        lengths = dict(zip(self.left, shape_a, strict=True))
        for label, n in zip(self.right, shape_b, strict=True):
            if lengths.setdefault(label, n) != n:
                raise ValueError(
                    f"cannot multiply shape {tuple(shape_a)} by {tuple(shape_b)}: "
                    f"sizes {lengths[label]} and {n} must be equal"
                )
        return lengths

    def evaluate(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        lengths = self.sizes(a.shape, b.shape)
        batch = [label for label in self.out if label in self.left and label in self.right]
        rows = [label for label in self.out if label not in self.right]
        columns = [label for label in self.out if label not in self.left]
        inner = [label for label in self.left if label not in self.out]
        # Rounded once, at the end, a row's result does not depend on where BLAS meets the row.
        exact = np.float64 if a.dtype.kind == "f" else a.dtype

        def matrices(x: np.ndarray, labels: tuple[int, ...], *groups: list[int]) -> np.ndarray:
            x = x.transpose([labels.index(label) for group in groups for label in group])
            shape = [math.prod(lengths[label] for label in group) for group in groups]
            return x.reshape(shape).astype(exact, copy=False)

        product = matrices(a, self.left, batch, rows, inner) @ matrices(
            b, self.right, batch, inner, columns
        )
        order = batch + rows + columns
        product = product.astype(a.dtype, copy=False).reshape([lengths[label] for label in order])
        return product.transpose([order.index(label) for label in self.out])

    def pullback(self, g: Variable, z: Variable, a: Variable, b: Variable) -> Gradients:
        return [
            Contract(self.out, self.right, self.left)(g, b),
            Contract(self.left, self.out, self.right)(a, g),
        ]

    def __str__(self) -> str:
        labels = list(dict.fromkeys(self.left + self.right))
        left, right, out = (
            "".join(chr(ord("a") + labels.index(label)) for label in group)
            for group in (self.left, self.right, self.out)
        )
        return f"Contract{{{left},{right}->{out}}}"
