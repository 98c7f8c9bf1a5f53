"""Orders kernels so that updates happen in place, after the last check and the last reader."""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import replace

from ..ir import Buffer, Kernel, Load, Routine, Store
from ..ir.kernel import copy


def commit_in_place(routine: Routine) -> Routine:
    """Afterwards each key of `updates` may simply share the memory of its argument."""
    kernels, updates = routine.kernels, dict(routine.updates)
    order, deferred = order_for_overwriting(kernels, updates)
    copies = []
    for new in deferred:
        final = Buffer(new.sizes, new.dtype)
        updates[final] = updates.pop(new)
        copies.append(copy(new, final))
    ordered = [without_idle_stores(kernels[n], updates) for n in order]
    kept = [kernel for kernel in ordered if kernel.stores or kernel.checks]
    return replace(routine, kernels=kept + copies, updates=updates)


def order_for_overwriting(
    kernels: list[Kernel], updates: dict[Buffer, Buffer]
) -> tuple[list[int], list[Buffer]]:
    """An order for the kernels, and the new values that must wait aside and be copied last."""
    readers: defaultdict[Buffer, set[int]] = defaultdict(set)
    first_writer: dict[Buffer, int] = {}
    for n, kernel in enumerate(kernels):
        for found in kernel.loads:
            readers[found.buffer].add(n)
        for store in kernel.stores:
            first_writer.setdefault(store.buffer, n)
    checks = {n for n, kernel in enumerate(kernels) if kernel.checks}

    overwrites: defaultdict[int, list[Buffer]] = defaultdict(list)
    better_after: defaultdict[int, set[int]] = defaultdict(set)
    deferred = []
    for new, old in updates.items():
        n = first_writer[new]
        if n in checks or not reads_only_what_it_writes(kernels[n], old, new):
            deferred.append(new)
        else:
            overwrites[n].append(new)
            better_after[n] |= (readers[old] | checks) - {n}

    order, too_early = sort(dependencies(kernels), better_after)
    return order, deferred + [new for n in too_early for new in overwrites[n]]


def reads_only_what_it_writes(kernel: Kernel, old: Buffer, new: Buffer) -> bool:
    places = {store.index for store in kernel.stores if store.buffer is new}
    return all({found.index} == places for found in kernel.loads if found.buffer is old)


def without_idle_stores(kernel: Kernel, updates: dict[Buffer, Buffer]) -> Kernel:
    """Drops the copy with which an update of a few rows begins."""

    def idle(store: Store) -> bool:
        old = updates.get(store.buffer)
        return bool(old and not store.merge and store.value is Load(old, store.index, None))

    return replace(kernel, stores=tuple(store for store in kernel.stores if not idle(store)))


def dependencies(kernels: list[Kernel]) -> list[set[int]]:
    """For each kernel, those that must run first: its inputs' writers, and the latest check."""
    last_writer: dict[Buffer, int] = {}
    last_check: set[int] = set()
    found = []
    for n, kernel in enumerate(kernels):
        found.append({last_writer[b] for b in kernel.buffers if b in last_writer} | last_check)
        last_writer.update((store.buffer, n) for store in kernel.stores)
        if kernel.checks:
            last_check = {n}
    return found


def sort(after: list[set[int]], better_after: dict[int, set[int]]) -> tuple[list[int], list[int]]:
    """An order close to the given one, and the kernels whose wish to wait could not be met."""
    waits = [needs | better_after.get(n, set()) for n, needs in enumerate(after)]
    followers = defaultdict(list)
    for n, needs in enumerate(waits):
        for earlier in needs:
            followers[earlier].append(n)
    ready = [n for n, needs in enumerate(waits) if not needs]
    left = dict.fromkeys(range(len(after)))
    order, too_early = [], []
    while left:
        if ready:
            n = heapq.heappop(ready)
        else:
            n = next(iter(left))  # all that it truly needs came before it, and so has run
            too_early.append(n)
        del left[n]
        order.append(n)
        for follower in followers[n]:
            waits[follower].discard(n)
            if not waits[follower] and follower in left:
                heapq.heappush(ready, follower)
    return order, too_early
