"""The operators and methods of a variable. Each is a function of `croton.tensor` in disguise."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import croton

if TYPE_CHECKING:
    from croton.graph.variable import Variable

# `croton.tensor` is built on variables, so its functions are looked up at the time of the call.


def _method(name: str) -> Callable[..., Variable]:
    def method(self: Variable, *args: Any, **kwargs: Any) -> Variable:
        return getattr(croton.tensor, name)(self, *args, **kwargs)

    method.__doc__ = f"The same as `croton.tensor.{name}`."
    return method


def _reflected(name: str) -> Callable[..., Variable]:
    return lambda self, other: getattr(croton.tensor, name)(other, self)


def _ordering(name: str) -> Callable[..., Variable]:
    def compare(self: Variable, other: Any) -> Variable:
        result = getattr(croton.tensor, name)(self, other)
        result._is_ordering = True
        return result

    return compare


class Operators:
    """Python's syntax for variables. `==` and `hash` go by identity, so variables can be keys."""

    __array_priority__ = 1000  # Makes `array * variable` our business and not NumPy's.
    _is_ordering = False

    __add__, __radd__ = _method("add"), _reflected("add")
    __sub__, __rsub__ = _method("sub"), _reflected("sub")
    __mul__, __rmul__ = _method("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _method("true_div"), _reflected("true_div")
    __floordiv__, __rfloordiv__ = _method("int_div"), _reflected("int_div")
    __mod__, __rmod__ = _method("mod"), _reflected("mod")
    __pow__, __rpow__ = _method("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _method("matmul"), _reflected("matmul")
    __and__, __rand__ = _method("and_"), _reflected("and_")
    __or__, __ror__ = _method("or_"), _reflected("or_")
    __xor__, __rxor__ = _method("xor"), _reflected("xor")
    __lshift__, __rlshift__ = _method("left_shift"), _reflected("left_shift")
    __rshift__, __rrshift__ = _method("right_shift"), _reflected("right_shift")
    __neg__, __abs__, __invert__ = _method("neg"), _method("abs_"), _method("invert")
    __lt__, __le__ = _ordering("lt"), _ordering("le")
    __gt__, __ge__ = _ordering("gt"), _ordering("ge")
    __pos__, __getitem__ = _method("copy"), _method("subtensor")

    astype, clip, copy, dot = _method("cast"), _method("clip"), _method("copy"), _method("dot")
    exp, log, sqrt, tanh = _method("exp"), _method("log"), _method("sqrt"), _method("tanh")
    sin, cos, tan = _method("sin"), _method("cos"), _method("tan")
    ceil, floor, round = _method("ceil"), _method("floor"), _method("round")
    sum, prod = _method("sum"), _method("prod")
    var, std, norm, ptp = _method("var"), _method("std"), _method("norm"), _method("ptp")
    max, min, any, all = _method("max"), _method("min"), _method("any"), _method("all")
    argmax, argmin = _method("argmax"), _method("argmin")
    sort, argsort = _method("sort"), _method("argsort")
    cumsum, cumprod = _method("cumsum"), _method("cumprod")
    flatten, ravel = _method("flatten"), _method("flatten")
    dimshuffle, transpose = _method("dimshuffle"), _method("transpose")
    swapaxes, squeeze, repeat = _method("swapaxes"), _method("squeeze"), _method("repeat")
    take, compress, nonzero = _method("take"), _method("compress"), _method("nonzero")
    diagonal, trace = _method("diagonal"), _method("trace")
    zeros_like, ones_like = _method("zeros_like"), _method("ones_like")

    # Theano gives these two other arguments than their functions have.
    def mean(
        self, axis: Any = None, dtype: Any = None, keepdims: bool = False, acc_dtype: Any = None
    ) -> Variable:
        return croton.tensor.mean(self, axis, dtype, keepdims=keepdims, acc_dtype=acc_dtype)

    def reshape(self, shape: Any, ndim: int | None = None) -> Variable:
        return croton.tensor.reshape(self, shape, ndim)

    @property
    def T(self) -> Variable:
        return croton.tensor.transpose(self)

    @property
    def shape(self) -> Variable:
        return croton.tensor.shape(self)

    @property
    def size(self) -> Variable:
        return croton.tensor.prod(self.shape)

    def __iter__(self) -> Iterator[Variable]:
        return iter(croton.tensor.entries(self))

    def __bool__(self) -> bool:
        # `if not W:` is how old programs ask whether W was given, so most variables are true.
        if self._is_ordering:
            raise TypeError("a symbolic comparison has no truth value yet: use switch or ifelse")
        return True

    def __index__(self) -> NoReturn:
        raise TypeError(f"{self} is symbolic, and has no value until .eval() or a function runs")

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError("variables are immutable: use set_subtensor(x[key], value)")
