"""Cuts a failing program down to a few lines."""

from dataclasses import replace

from .program import Leaf


def shrink(program, fails):
    while smaller := next(filter(fails, simpler(program)), None):
        program = smaller
    return program


def simpler(program):
    """Programs with fewer results, or with an input in place of an expression, boldest first."""
    roots = len(program.outputs) + len(program.updates)
    expressions = [line for line in program.lines if line.reads]
    for line in expressions:
        if roots > 1 or program.outputs != (line.name,):
            yield replace(program, outputs=(line.name,), updates=()).pruned()
    for field in ("outputs", "updates") if roots > 1 else ():
        items = getattr(program, field)
        for n in range(len(items)):
            yield replace(program, **{field: items[:n] + items[n + 1 :]}).pruned()
    for line in reversed(expressions):
        for special in (False, True):
            leaf = replace(line, source=Leaf("input", program.lines.index(line), special))
            lines = tuple(leaf if other is line else other for other in program.lines)
            yield replace(program, lines=lines).pruned()
