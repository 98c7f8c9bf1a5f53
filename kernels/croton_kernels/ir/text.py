"""Kernels as text: for people to read, and as the identity under which their code is cached."""

from __future__ import annotations

from collections.abc import Iterable
from textwrap import indent

from .expr import Affine, Axis, Buffer, Call, Const, Expr, Load, Reduce, Size, Varying, walk
from .kernel import Kernel, Loop


class Listing:
    """Names things in the order that it meets them, so that like kernels read alike."""

    def __init__(self, kernel: Kernel, buffers: dict[Buffer, str] | None = None) -> None:
        self.buffers = {} if buffers is None else buffers
        self.axes: dict[Axis, str] = {}
        self.names: dict[Expr, str] = {}
        self.lines = [f"for {self.ranges(kernel.axes)}:" if kernel.axes else "once:"]
        for expr in walk(*kernel.roots):
            text = self.spell(expr)
            if isinstance(expr, Axis | Const | Affine):
                self.names[expr] = text
            else:
                self.names[expr] = f"t{len(self.lines)}"
                self.lines.append(f"  {self.names[expr]} = {text}")
        for store in kernel.stores:
            target = self.element(store.buffer, store.index)
            sign = {None: "=", "add": "+="}.get(store.merge, f"{store.merge}=")
            self.lines.append(f"  {target} {sign} {self.names[store.value]}")
        self.lines += [f"  check {self.names[c.holds]} else {c.code}" for c in kernel.checks]

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def axis(self, axis: Axis) -> str:
        return self.axes.setdefault(axis, f"i{len(self.axes)}")

    def ranges(self, axes: Iterable[Axis]) -> str:
        return ", ".join(f"{self.axis(axis)} < {self.size(axis.extent)}" for axis in axes)

    def size(self, size: Size) -> str:
        if isinstance(size, Varying) and isinstance(size.limit, Load):
            return f"{self.element(size.limit.buffer, ())} <= {size.capacity}"
        return str(size)

    def declare(self, buffer: Buffer) -> str:
        return f"{self.buffers[buffer]}: {buffer.dtype}[{', '.join(map(self.size, buffer.sizes))}]"

    def element(self, buffer: Buffer, index: Iterable[Expr]) -> str:
        name = self.buffers.setdefault(buffer, f"b{len(self.buffers)}")
        return f"{name}[{', '.join(self.names[at] for at in index)}]"

    def spell(self, expr: Expr) -> str:
        names = self.names
        match expr:
            case Axis():
                return self.axis(expr)
            case Const(dtype):
                return str(expr.value) if dtype == "int64" else f"{dtype}({expr.value})"
            case Affine(terms, offset):
                parts = [names[t] if weight == 1 else f"{weight} {names[t]}" for t, weight in terms]
                return " + ".join([*parts, str(offset)] if offset else parts)
            case Call(op, dtype, args):
                return f"{dtype if op == 'cast' else op}({', '.join(names[a] for a in args)})"
            case Load(buffer, index, guard):
                return self.element(buffer, index) + (f" if {names[guard]}" if guard else "")
            case Reduce(op, over, body, share):
                part = f", run {names[share.part]} of {share.length}" if share else ""
                return f"{op}({names[body]} over {self.ranges(over)}{part})"
        return f"{type(expr).__name__.lower()}({names[expr.children[0]]})"


def show(kernels: Iterable[Kernel], buffers: dict[Buffer, str] | None = None) -> str:
    buffers = {} if buffers is None else buffers
    lines = []
    for kernel in kernels:
        if isinstance(kernel, Loop):
            lines.append(f"loop, up to {kernel.trips} times:")
            lines.append(indent(show(kernel.body, buffers), "  "))
        else:
            listing = Listing(kernel, buffers)
            lines += [*map(listing.declare, kernel.buffers), str(listing)]
    return "\n".join(lines)
