"""Evaluates expressions in one thread, at one value of each axis."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...codegen.elementary import at_most
from ...codegen.evaluate import arithmetic
from ...codegen.reducers import Locator, Reducer, State
from ...codegen.values import Value, digits
from ...ir import Access, Axis, Buffer, Expr, Kernel, Load, Position, Reduce, RunnerUp
from ...ir.algebra import terms_of
from ...ir.expr import volume
from ..planning.spread import terms_in
from ..planning.strides import offset_of
from .arithmetic import OPERATIONS, Fused, reducer_for
from .block import Block, Memory


@dataclass(frozen=True)
class Scope:
    """What is computed in a scope is known in those made from it, and not the other way round.

    `scalars` are the buffers that came by value. `products` reads the dots that a block has made.
    """

    block: Block
    kernel: Kernel
    arrays: Mapping[Buffer, Memory]
    scalars: Mapping[Buffer, Value]
    products: Mapping[Reduce, Callable[[Scope], Value]] = field(default_factory=dict)
    at: Mapping[Axis, Value] = field(default_factory=dict)
    known: ChainMap[Any, Value] = field(default_factory=ChainMap)

    def bind(self, axes: Sequence[Axis], number: Value | int) -> Scope:
        """A scope at that point of `axes`, counting in row-major order."""
        index = digits(self.block.count(number), [axis.size for axis in axes])
        at = {**self.at, **dict(zip(axes, index, strict=True))}
        return replace(self, at=at, known=self.known.new_child())

    def inner(self) -> Scope:
        """For code that not all threads run."""
        return replace(self, known=self.known.new_child())

    def key(self, expr: Expr) -> tuple[Any, ...]:
        return (expr, *[self.at[axis] for axis in expr.axes])

    def value(self, expr: Expr) -> Value:
        key = self.key(expr)
        if key not in self.known:
            self.known[key] = self.compute(expr)
        return self.known[key]

    def compute(self, expr: Expr) -> Value:
        match expr:
            case Load(buffer):
                return self.scalars.get(buffer) or self.place(expr).read()
            case Position(extreme) | RunnerUp(extreme):
                self.value(extreme)
            case Reduce() if expr in self.products:
                return self.products[expr](self)
            case Reduce():
                self.reduce(expr)
            case _:
                return arithmetic(self.block.code, expr, self.value, self.integer, OPERATIONS)
        return self.known[self.key(expr)]

    def integer(self, expr: Expr, dtype: str) -> Value:
        """Arithmetic wraps, so a narrow `dtype` is right whenever the result fits in it."""
        terms, constant = terms_of(expr)
        total = self.block.code.constant(0, dtype)
        modulus = 2**total.bits
        for term, weight in terms:
            part = self.at[term] if isinstance(term, Axis) else self.value(term)
            total += part.cast(dtype) * (weight % modulus)
        return total + constant % modulus

    def offset(self, access: Access) -> Value:
        return self.integer(offset_of(access), self.block.counter)

    def place(self, access: Access) -> Memory:
        offset = self.offset(access)
        if isinstance(access, Load) and access.guard:
            offset = self.value(access.guard).select(offset, 0)
        return self.arrays[access.buffer] + offset

    def store(self) -> None:
        # An update in place overwrites what the other stores may still have to read.
        found = [(self.place(store), self.value(store.value)) for store in self.kernel.stores]
        for store, (place, value) in zip(self.kernel.stores, found, strict=True):
            place.write(OPERATIONS[store.merge](place.read(), value) if store.merge else value)

    def reducer(self, reduction: Reduce, rounds: int) -> Reducer:
        return reducer_for(self.block.code, self.kernel, reduction, rounds)

    def reduce(self, reduction: Reduce) -> None:
        reducer = self.reducer(reduction, terms_in(reduction))
        state = self.fold(reducer, reducer.start(), *self.term_range(reduction))
        self.define(reduction, reducer.finish(state))

    def define(self, reduction: Reduce, state: State) -> None:
        results = reduction, Position(reduction), RunnerUp(reduction)
        for expr, value in zip(results, state, strict=False):
            self.known[self.key(expr)] = value

    def term_range(self, reduction: Reduce) -> tuple[Value, Value]:
        """The first and the end of its terms, numbered in row-major order."""
        count, total = self.block.count, volume(reduction.over)
        if not reduction.share:
            return count(0), count(total)
        first = self.integer(reduction.share.part, self.block.counter) * terms_in(reduction)
        return first, at_most(first + terms_in(reduction), total)

    def fold(
        self, reducer: Reducer, state: State, first: Value, end: Value, step: int = 1
    ) -> State:
        """Takes in every `step`-th term, from `first` up to `end`."""
        reduction = reducer.reduction

        def take(n: Value, state: Sequence[Value]) -> State:
            number = first + n * step
            return reducer.take(
                tuple(state), [self.bind(reduction.over, number).term(reducer, number)]
            )

        rounds = (first < end).select((end - first + (step - 1)) / step, 0)
        return tuple(self.block.code.loop(self.block.count(0), rounds, state, take))

    def term(self, reducer: Reducer, number: Value) -> State:
        reduction = reducer.reduction
        if isinstance(reducer, Fused):
            return tuple(map(self.value, reduction.body.children))
        place = [number.cast(Position(reduction).dtype)] if isinstance(reducer, Locator) else []
        return self.value(reduction.body), *place
