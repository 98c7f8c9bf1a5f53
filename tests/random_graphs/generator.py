"""Writes the random program that a seed stands for."""

from contextlib import suppress
from random import Random

from . import moves
from .draft import Draft
from .program import Program

INVALID = (ValueError, IndexError, TypeError)  # a move that does not fit its operands is skipped


def generate(seed):
    d = Draft(Random(seed))
    if d.chance(0.25):
        moves.images(d)
    else:
        d.leaf(d.lengths(d.one_of(1, 2, 2, 2, 3, 4)))
    for _ in range(d.rng.randint(2, 8)):
        with suppress(*INVALID):
            d.rng.choice(moves.MOVES)(d)
    outputs = [d.lines[-1], *d.rng.choices(d.lines, k=d.one_of(0, 0, 1, 2))]
    slopes, updates = {}, {}
    with suppress(*INVALID):
        slopes = dict(moves.gradients(d, most=3) if d.chance(0.6) else [])
    for target in [line for line in d.lines if line.kind == "shared" and d.chance(0.8)]:
        with suppress(*INVALID):
            updates[target.name] = new_value(d, target, slopes.get(target)).name
    outputs += [slope for x, slope in slopes.items() if x.name not in updates]
    names = tuple(line.name for line in outputs)
    return Program(tuple(d.lines), names, tuple(updates.items())).pruned()


def new_value(d, target, slope):
    if slope:
        return d.let(f"{target} - 0.25 * {slope}.astype('{target.dtype}')")
    if target.ndim and d.chance(0.3):
        return moves.write_part(d, target)
    alike = [x for x in d.lines if (x.dtype, x.ndim) == (target.dtype, target.ndim)]
    other = d.rng.choice([x for x in alike if x.shapes == target.shapes or d.chance(0.1)])
    view = d.one_of("", "", ".T", "[::-1]") if other.ndim else ""
    return d.let(d.one_of(f"{other}{view}", f"{target} + {other}{view}"))
