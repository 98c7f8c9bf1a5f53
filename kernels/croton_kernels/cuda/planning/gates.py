"""Checks on the device. Each stores a status, and whatever comes after it runs only on a zero."""

from collections.abc import Iterable
from dataclasses import replace

from ...ir import INDEX, Buffer, Expr, Kernel, Store
from ...ir.algebra import ZERO, call, guarded, load
from .cut import Task


def add_gates(tasks: Iterable[Task]) -> tuple[list[Task], list[Buffer]]:
    """The tasks without their checks, and the statuses. The last is that of the whole routine."""
    gated: list[Task] = []
    statuses: list[Buffer] = []
    for task in tasks:
        latest = statuses[-1] if statuses else None
        if task.kernel.checks:
            statuses.append(Buffer((), INDEX))
            earlier = load(latest, ()) if latest else ZERO
            gated.append(replace(task, kernel=reporting(task.kernel, earlier, statuses[-1])))
        else:
            gated.append(replace(task, gate=latest))
    return gated, statuses


def reporting(kernel: Kernel, earlier: Expr, status: Buffer) -> Kernel:
    """It runs even after a failure, to pass that on, so its loads are guarded instead."""
    sound = call("eq", earlier, ZERO)
    kernel = kernel.map(lambda root: guarded(root, sound))
    report = Store(status, (), call("switch", sound, kernel.status, earlier))
    return replace(kernel, stores=(*kernel.stores, report), checks=())
