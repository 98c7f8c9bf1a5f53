"""What the arithmetic instructions of PTX compute. Approximate ones are as exact as libm.

It has those that LLVM selects, and those in the functions of libdevice that kernels can call.
"""

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial, reduce

from llvmlite import ir

from ...codegen.library import through_library
from ...codegen.operations import shift
from ...codegen.values import RELATIONS, Value, llvm_type, overload_name
from ..emitting.arithmetic import flushed

DTYPES = {
    "pred": "bool",
    "f32": "float32",
    "f64": "float64",
    **{f"{kind}{bits}": f"uint{bits}" for kind in "bu" for bits in (8, 16, 32, 64)},
    **{f"s{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
}
TO_INTEGERS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


def wide(x: Value) -> Value:
    return x.cast(x.dtype.replace(str(x.bits), str(2 * x.bits)))


def high_product(a: Value, b: Value) -> Value:
    builder, double = a.code.builder, ir.IntType(2 * a.bits)
    extend = builder.sext if a.is_signed else builder.zext
    product = builder.mul(extend(a.llvm, double), extend(b.llvm, double))
    return a.like(builder.trunc(builder.lshr(product, double(a.bits)), a.llvm.type))


def divide(operation: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    """A GPU does not trap on a zero divisor, and so the host must not."""
    return operation(a, b if b.is_float else b.equals(0).select(1, b))


def extreme(name: str, a: Value, b: Value) -> Value:
    return a.intrinsic(f"{name}num" if a.is_float else "us"[a.is_signed] + name, b)


def shifted(direction: Callable[[Value, Value], Value], x: Value, by: Value) -> Value:
    return shift(direction, x, extreme("min", by, by.code.constant(x.bits, by.dtype)).cast(x.dtype))


def permute(low: Value, high: Value, selector: Value) -> Value:
    """Each nibble picks one of eight bytes, or with its top bit the sign of one."""
    both, picked = wide(high) << 32 | wide(low), []
    for n in range(4):
        nibble = selector >> 4 * n
        byte = (both >> wide(nibble & 7) * 8).cast("int8")
        byte = (nibble & 8).equals(0).select(byte, byte >> 7)
        picked.append(byte.cast("uint8").cast(low.dtype) << 8 * n)
    return reduce(operator.or_, picked)


def extract_field(x: Value, start: Value, length: Value) -> Value:
    mask = shifted(operator.lshift, x.code.constant(1, x.dtype), length) - 1
    found = shifted(operator.rshift, x, start) & mask
    sign = mask - shifted(operator.rshift, mask, length.code.constant(1, length.dtype))
    return (found ^ sign) - sign if x.is_signed else found


def leading_zeros(x: Value) -> Value:
    name = f"llvm.ctlz.{overload_name(x.dtype, 1)}"
    return x.like(x.code.call(name, x.llvm.type, x.llvm, ir.IntType(1)(0)))


def compare(relation: str, unordered: bool, a: Value, b: Value) -> Value:
    either_nan = a.is_nan() | b.is_nan()
    return (
        a.compare(relation, b) | either_nan if unordered else a.compare(relation, b) & ~either_nan
    )


def towards_zero(operation: Callable[..., Value], *operands: Value) -> Value:
    if operands[0].dtype != "float32":
        raise NotImplementedError("the emulator rounds float64 only to nearest")
    exact = operation(*map(wide, operands))
    nearest = exact.cast("float32")
    too_large = abs(wide(nearest)) > abs(exact)
    return (nearest.reinterpret("int32") - too_large.cast("int32")).reinterpret("float32")


def to_tf32(x: Value) -> Value:
    """To the nearest number with ten bits of mantissa, and at a tie away from zero."""
    rounded = (x.reinterpret("uint32") + 0x1000 & 0xFFFFE000).reinterpret("float32")
    return x.is_nan().select(x, rounded)


def convert(rounding: str | None, kind: str, x: Value) -> Value:
    dtype = DTYPES[kind]
    if rounding in TO_INTEGERS:
        x = x.intrinsic(TO_INTEGERS[rounding])
    if not x.is_float or dtype.startswith("float"):
        return x.cast(dtype)
    name = f"llvm.fpto{dtype[0].replace('i', 's')}i.sat.{overload_name(dtype, 1)}.f{x.bits}"
    return x.like(x.code.call(name, llvm_type(dtype), x.llvm), dtype)


ROUNDED: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": partial(divide, operator.truediv),
    "fma": lambda a, b, c: a.intrinsic("fma", b, c),
    "rcp": lambda x: x.code.constant(1, x.dtype) / x,
    "sqrt": lambda x: x.intrinsic("sqrt"),
}
MEANINGS: dict[str, Callable[..., Value]] = {
    **ROUNDED,
    **{f"{name}.{how}": ROUNDED[name] for name in ROUNDED for how in ("rn", "approx")},
    **{f"{name}.rz": partial(towards_zero, ROUNDED[name]) for name in ROUNDED},
    **dict.fromkeys(["mov", "cvta.global", "cvta.to.global", "cvta.local"], lambda x: x),
    "mul.lo": operator.mul,
    "mul.hi": high_product,
    "mul.wide": lambda a, b: wide(a) * wide(b),
    "mad.lo": lambda a, b, c: a * b + c,
    "rem": partial(divide, operator.mod),
    "neg": operator.neg,
    "abs": abs,
    "min": partial(extreme, "min"),
    "max": partial(extreme, "max"),
    "copysign": lambda sign, x: x.intrinsic("copysign", sign),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "shl": partial(shifted, operator.lshift),
    "shr": partial(shifted, operator.rshift),
    "shf.l.wrap": lambda low, high, by: high.intrinsic("fshl", low, by),
    "shf.r.wrap": lambda low, high, by: high.intrinsic("fshr", low, by),
    "prmt": permute,
    "bfe": extract_field,
    "clz": leading_zeros,
    "selp": lambda a, b, chosen: chosen.select(a, b),
    **{f"setp.{r}{u}": partial(compare, r, bool(u)) for r in RELATIONS for u in ("", "u")},
    "setp.nan": lambda a, b: a.is_nan() | b.is_nan(),
    "setp.num": lambda a, b: ~(a.is_nan() | b.is_nan()),
    "cvt.rna.tf32": to_tf32,
    "rsqrt.approx": lambda x: ROUNDED["rcp"](x.intrinsic("sqrt")),
    "ex2.approx": partial(through_library, "exp2"),
}
# Sources whose type is not the instruction's own, by position.
OTHER_TYPES = {
    "selp": {2: "bool"},
    "shl": {1: "uint32"},
    "shr": {1: "uint32"},
    "bfe": {1: "uint32", 2: "uint32"},
}


def compute(opcode: str, sources: Sequence[Callable[[str], Value]]) -> Value:
    """The result of an instruction. Each of `sources` reads an operand as the dtype it is given."""
    *words, kind = opcode.split(".")
    name = ".".join(word for word in words if word != "ftz")
    meaning = MEANINGS.get(name)
    if found := re.fullmatch(r"cvt(?:\.(rn|r[nzmp]i))?\.([suf]\d+)", name):
        meaning = partial(convert, found[1], found[2])
    if meaning is None or kind not in DTYPES:
        raise NotImplementedError(f"the emulator does not know the instruction {opcode}")
    dtype, others = DTYPES[kind], OTHER_TYPES.get(name, {})

    def flush(x: Value) -> Value:
        return flushed(x).intrinsic("copysign", x) if "ftz" in words and x.is_float else x

    return flush(meaning(*(flush(read(others.get(n, dtype))) for n, read in enumerate(sources))))


def with_carry(opcode: str, sources: list[Value], carry: Value) -> tuple[Value, Value]:
    """A step of long addition or subtraction: its result, and the carry or borrow out of it."""
    name, *modifiers = opcode.split(".")
    a, b = sources[-2:]
    if name.startswith("mad"):
        a = MEANINGS[f"mul.{modifiers[0]}"](*sources[:2])
    taken = (carry & int(name.endswith("c"))).cast(a.dtype)
    if name.startswith("sub"):
        return a - b - taken, (a < b) | (a - b < taken)
    return a + b + taken, (a + b < a) | (a + b + taken < taken)
