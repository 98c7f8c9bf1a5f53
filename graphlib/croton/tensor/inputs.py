"""Symbolic inputs. A prefix fixes the dtype: b, w, i, l for int8 to int64, and f, d for floats."""

from collections.abc import Callable, Sequence
from typing import Any

from croton.graph import TensorType, Variable

__all__ = [  # noqa: RUF022
    "tensor", "scalar", "vector", "matrix", "tensor3", "tensor4", "tensor5", "row", "col",
    "bscalar", "bvector", "bmatrix", "btensor3", "btensor4", "btensor5", "brow", "bcol", "wscalar",
    "wvector", "wmatrix", "wtensor3", "wtensor4", "wtensor5", "wrow", "wcol", "iscalar", "ivector",
    "imatrix", "itensor3", "itensor4", "itensor5", "irow", "icol", "lscalar", "lvector", "lmatrix",
    "ltensor3", "ltensor4", "ltensor5", "lrow", "lcol", "fscalar", "fvector", "fmatrix", "ftensor3",
    "ftensor4", "ftensor5", "frow", "fcol", "dscalar", "dvector", "dmatrix", "dtensor3", "dtensor4",
    "dtensor5", "drow", "dcol", "scalars", "iscalars", "lscalars", "fscalars", "dscalars", "rows",
    "cols", "vectors", "ivectors", "lvectors", "fvectors", "dvectors", "matrices", "imatrices",
    "lmatrices", "fmatrices", "dmatrices",
]  # fmt: skip

_PREFIXED_DTYPES = ("int8", "int16", "int32", "int64", "float32", "float64")


def tensor(dtype: Any, broadcastable: Sequence[bool], name: str | None = None) -> Variable:
    """An input of any type."""
    return TensorType(dtype, broadcastable)(name)


def _of_floatX(pattern: Sequence[bool]) -> Callable[..., Variable]:
    def make(name: str | None = None, dtype: Any = None) -> Variable:
        """A new input, of dtype `config.floatX` unless another is given."""
        return tensor(dtype, pattern, name)

    return make


def _of_each_dtype(pattern: Sequence[bool]) -> list[TensorType]:
    return [TensorType(dtype, pattern) for dtype in _PREFIXED_DTYPES]


def _plurals(*makers: Callable[..., Variable]) -> list[Callable[..., Any]]:
    def plural(make: Callable[..., Variable]) -> Callable[..., Any]:
        def several(*names: Any) -> Any:
            """Several inputs: `(3)` gives three, and `("x", "y")` or `("xy")` two with names."""
            if len(names) == 1:
                names = (None,) * names[0] if isinstance(names[0], int) else tuple(names[0])
            return make(names[0]) if len(names) == 1 else [make(name) for name in names]

        return several

    return [plural(make) for make in makers]


_ROW, _COLUMN = (True, False), (False, True)

scalar, vector, matrix, tensor3, tensor4, tensor5 = (_of_floatX([False] * n) for n in range(6))
row, col = _of_floatX(_ROW), _of_floatX(_COLUMN)

bscalar, wscalar, iscalar, lscalar, fscalar, dscalar = _of_each_dtype([])
bvector, wvector, ivector, lvector, fvector, dvector = _of_each_dtype([False])
bmatrix, wmatrix, imatrix, lmatrix, fmatrix, dmatrix = _of_each_dtype([False] * 2)
btensor3, wtensor3, itensor3, ltensor3, ftensor3, dtensor3 = _of_each_dtype([False] * 3)
btensor4, wtensor4, itensor4, ltensor4, ftensor4, dtensor4 = _of_each_dtype([False] * 4)
btensor5, wtensor5, itensor5, ltensor5, ftensor5, dtensor5 = _of_each_dtype([False] * 5)
brow, wrow, irow, lrow, frow, drow = _of_each_dtype(_ROW)
bcol, wcol, icol, lcol, fcol, dcol = _of_each_dtype(_COLUMN)

scalars, vectors, matrices, rows, cols = _plurals(scalar, vector, matrix, row, col)
iscalars, lscalars, fscalars, dscalars = _plurals(iscalar, lscalar, fscalar, dscalar)
ivectors, lvectors, fvectors, dvectors = _plurals(ivector, lvector, fvector, dvector)
imatrices, lmatrices, fmatrices, dmatrices = _plurals(imatrix, lmatrix, fmatrix, dmatrix)
