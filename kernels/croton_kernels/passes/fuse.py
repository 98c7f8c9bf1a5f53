"""Fusion: computes values where they are read, so that they never reach memory.

Kernels are visited last to first, so every reader of a buffer is known when its writer's turn
comes. The writer is then dropped, inlined into its readers, absorbed by its first reader (which
takes over its stores), or kept.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ..ir import Affine, Axis, Buffer, Call, Const, Expr, Kernel, Load, Loop, Reduce, Routine, Store
from ..ir.algebra import distinguishes, guarded, rebuild, substitute
from ..ir.expr import limit_of, limits, volume, walk, walk_in_context
from ..ir.kernel import stores_to_each

LARGEST_KERNEL = 96  # operations: bounds recursion, register pressure and compile time
MOST_RECOMPUTED = 3  # operations that cost less to repeat than to store and load
CHEAP = frozenset({"add", "sub", "mul", "neg", "cast", "lt", "le", "gt", "ge", "eq", "ne", "and"})


@dataclass(eq=False)
class Group:
    """A kernel that is being grown, with the definitions that will replace some of its loads."""

    kernel: Kernel
    place: int
    operations: int = 0
    definitions: dict[Expr, Expr] = field(default_factory=dict)

    @property
    def has_room(self) -> bool:
        """A loop has none: whatever moved into it would be done in every round."""
        return self.operations < LARGEST_KERNEL and not isinstance(self.kernel, Loop)

    def finish(self) -> Kernel:
        if not self.definitions:
            return self.kernel
        done: dict[Expr, Expr] = {}

        def resolve(expr: Expr) -> Expr:
            if expr not in done:
                if expr in self.definitions:
                    done[expr] = resolve(self.definitions[expr])
                else:
                    done[expr] = rebuild(expr, [resolve(child) for child in expr.children])
            return done[expr]

        return self.kernel.map(resolve)


@dataclass(frozen=True)
class Use:
    group: Group
    load: Load
    around: tuple[Reduce, ...]

    @property
    def repeats(self) -> bool:
        """Whether it reads more elements than there are."""
        loops = [*self.group.kernel.axes, *(axis for level in self.around for axis in level.over)]
        return volume(loops) > self.load.buffer.size

    @property
    def in_product(self) -> bool:
        return any(level.op == "dot" for level in self.around)

    @property
    def sweeps(self) -> bool:
        """Whether the points of the kernel and the elements of the buffer are paired off."""
        axes, buffer = self.group.kernel.axes, self.load.buffer
        buffer_limits = filter(None, map(limit_of, buffer.sizes))
        return (
            not self.around
            and not self.load.guard
            and volume(axes) == buffer.size
            and Counter(limits(axes)) == Counter(buffer_limits)
            and distinguishes(self.load.index) == set(axes)
        )


def fuse(routine: Routine) -> Routine:
    return replace(routine, kernels=Fusion(routine).run())


class Fusion:
    def __init__(self, routine: Routine) -> None:
        self.kernels = routine.kernels
        self.wanted, self.updated = routine.wanted, set(routine.updates.values())
        self.writers = stores_to_each(self.kernels)
        self.uses: defaultdict[Buffer, dict[Use, None]] = defaultdict(dict)  # ordered sets

    def run(self) -> list[Kernel]:
        groups = []
        for place, kernel in reversed(list(enumerate(self.kernels))):
            kernel = self.without_dead_stores(kernel)
            if (kernel.stores or kernel.checks) and not self.dissolve(kernel):
                groups.append(Group(kernel, place))
                self.note(groups[-1], kernel.roots, ())
        return [group.finish() for group in reversed(groups)]

    def without_dead_stores(self, kernel: Kernel, read: Collection[Buffer] = ()) -> Kernel:
        """`read` holds what the loops around `kernel` read, perhaps in their next round."""

        def is_live(buffer: Buffer) -> bool:
            return buffer in self.wanted or buffer in read or bool(self.uses[buffer])

        if not isinstance(kernel, Loop):
            return kernel.keeping(is_live)
        read_inside = {*read, *kernel.read}
        body = [self.without_dead_stores(inner, read_inside) for inner in kernel.body]
        pruned = Loop.of([inner for inner in body if inner.stores or inner.checks], kernel.trips)
        # What only a dead store read is dead in turn.
        return pruned if pruned.stores == kernel.stores else self.without_dead_stores(pruned, read)

    def note(self, group: Group, roots: list[Expr], outside: tuple[Reduce, ...]) -> None:
        """Records that `group` computes `roots`, within the reductions `outside`."""
        for expr, around in walk_in_context(*roots):
            group.operations += isinstance(expr, Call | Reduce | Load)
            if isinstance(expr, Load):
                self.uses[expr.buffer][Use(group, expr, outside + around)] = None

    def dissolve(self, kernel: Kernel) -> bool:
        """Moves the work of `kernel` into its readers, if that is possible and pays."""
        uses = [use for store in kernel.stores for use in self.uses[store.buffer]]
        if not uses or kernel.checks or not all(map(self.defines, kernel.stores)):
            return False
        if any(use.load in walk(*limits(use.group.kernel.axes)) for use in uses):
            return False  # an axis keeps the limit that it was made with
        # Work that is skipped row by row cannot share a register tile with other reductions.
        reader_skips = any(use.group.kernel.may_skip for use in uses)
        if kernel.may_skip or (kernel.reductions and reader_skips):
            return False
        if any(self.may_patch(use.group.kernel, kernel.read) for use in uses):
            return False  # all must be read before any is changed in place
        needed = any(store.buffer in self.wanted for store in kernel.stores)
        roomy = all(use.group.has_room for use in uses)
        if not needed and roomy and (read_once(kernel, uses) or worth_repeating(kernel, uses)):
            self.inline(kernel, uses)
            return True
        return self.absorb(kernel, uses)

    def may_patch(self, kernel: Kernel, buffers: frozenset[Buffer]) -> bool:
        """Whether `kernel` changes part of what may be the successor of one of `buffers`."""
        shapes = {buffer.shape for buffer in buffers & self.updated}
        return any(b.shape in shapes and self.writers[b] > 1 for b in kernel.written)

    def absorb(self, kernel: Kernel, uses: list[Use]) -> bool:
        """Lets the first reader do the work of `kernel`, and store what others still need."""
        first = min((use.group for use in uses), key=lambda group: group.place)
        inside = [use for use in uses if use.group is first]
        if not (first.has_room and read_once(kernel, inside) and inside[0].sweeps):
            return False
        index = inside[0].load.index
        stores = tuple(
            Store(store.buffer, index, Load(store.buffer, index, None))
            for store in kernel.stores
            if store.buffer in self.wanted
            or any(use.group is not first for use in self.uses[store.buffer])
        )
        first.kernel = replace(first.kernel, stores=first.kernel.stores + stores)
        self.inline(kernel, inside + [Use(first, Load(s.buffer, index, None), ()) for s in stores])
        return True

    def defines(self, store: Store) -> bool:
        """Whether the store alone gives each element of its buffer, by a formula of its index."""
        return self.writers[store.buffer] == 1 and all(
            isinstance(at, Axis) or size == 1
            for at, size in zip(store.index, store.buffer.shape, strict=True)
        )

    def inline(self, kernel: Kernel, uses: list[Use]) -> None:
        stores = {store.buffer: store for store in kernel.stores}
        for use in dict.fromkeys(uses):
            group, store = use.group, stores[use.load.buffer]
            pairs = zip(store.index, use.load.index, strict=True)
            value = substitute(store.value, {a: at for a, at in pairs if isinstance(a, Axis)})
            if use.load.guard:
                value = guarded(value, use.load.guard)
            group.definitions[use.load] = value
            origins = tuple(dict.fromkeys(kernel.origins + group.kernel.origins))
            group.kernel = replace(group.kernel, origins=origins)
            self.note(group, [value], use.around)


def read_once(kernel: Kernel, uses: list[Use]) -> bool:
    """Whether all uses read at one place, so that inlining would repeat no work."""
    first = uses[0]
    places = {(use.group, use.around, use.load.index, use.load.guard) for use in uses}
    if first.repeats or len(places) > 1:
        return False
    if not kernel.reductions:
        return True
    # A reduction keeps its register tile only where it is read, and written, in a regular pattern.
    irregular = any(not isinstance(e, Axis | Affine | Const) for e in walk(*first.load.index))
    return not (irregular or first.load.guard or first.in_product or first.group.kernel.picks)


def worth_repeating(kernel: Kernel, uses: list[Use]) -> bool:
    """Whether doing the work again for each use costs less than a store and the loads."""
    if kernel.reductions:
        return False
    calls = [expr.op for expr in walk(*kernel.roots) if isinstance(expr, Call)]
    if len(calls) > MOST_RECOMPUTED or not CHEAP.issuperset(calls):
        return False
    if not kernel.axes:
        return not any(use.in_product for use in uses)
    streams = sum(found.axes == set(kernel.axes) for found in kernel.loads)
    return streams <= 1 and not any(use.repeats for use in uses)
