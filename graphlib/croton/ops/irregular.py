"""Operations in which a result depends on a whole line: searching, sorting, running totals."""

import numpy as np

from croton.graph import Gradients, Primitive, TensorType, Variable
from croton.ops.elementwise import elementwise, switch
from croton.ops.gather import take_along_axis
from croton.ops.promotion import cast
from croton.ops.slicing import sliced


class Nonzero(Primitive):
    """The coordinates of the non-zero elements, with one row for each axis of `x`."""

    def infer(self, x: Variable) -> TensorType:
        return TensorType("int64", [False, False])

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        # NumPy searches a vector many times faster than a matrix.
        coordinates = [np.flatnonzero(x)]
        for size in x.shape[:0:-1]:
            outer = coordinates[0] // size
            coordinates[:1] = outer, coordinates[0] - outer * size
        return np.array(coordinates, "int64")


class Order(Primitive):
    """The indices that sort `x` along an axis. Equal elements keep their order."""

    axis: int

    def infer(self, x: Variable) -> TensorType:
        return TensorType("int64", x.broadcastable)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return np.argsort(x, self.axis, kind="stable")


class Sort(Primitive):
    """`x` in ascending order along an axis. Far faster than to find that order and follow it."""

    axis: int

    def infer(self, x: Variable) -> TensorType:
        return x.type

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return np.sort(x, self.axis)

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        order = Order(self.axis)
        return [take_along_axis(g, order(order(x)), self.axis)]


class Cumulative(Primitive):
    """The running "sum" or "prod" along an axis, in the dtype of `x`."""

    kind: str
    axis: int

    def infer(self, x: Variable) -> TensorType:
        return x.type

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        running = np.cumsum if self.kind == "sum" else np.cumprod
        accumulator = "float64" if x.dtype.kind == "f" else x.dtype
        return running(x, self.axis, accumulator).astype(x.dtype)

    def pullback(self, g: Variable, z: Variable, x: Variable) -> Gradients:
        if self.kind == "sum":
            return [self._sum_from_end(g)]
        # Dividing by a factor fails at zeros. Only the first zero of a row has any influence.
        is_zero = elementwise("eq", x, 0)
        zeros_so_far = Cumulative("sum", self.axis)(cast(is_zero, "int64"))
        first_zero = is_zero & elementwise("eq", zeros_so_far, 1)
        at_first_zero = self._sum_from_end(g * self(switch(first_zero, 1, x)))
        elsewhere = self._sum_from_end(g * z) / switch(is_zero, 1, x)
        return [switch(first_zero, at_first_zero, elsewhere)]

    def _sum_from_end(self, x: Variable) -> Variable:
        backwards = Cumulative("sum", self.axis)(sliced(x, self.axis, step=-1))
        return sliced(backwards, self.axis, step=-1)
