"""The random programs can fail: each of these faults is caught, and one is shrunk."""

from contextlib import closing
from dataclasses import replace

import pytest

from croton.lowering import rules
from croton_kernels.codegen.reducers import Locator
from croton_kernels.cpu import blueprint, team
from croton_kernels.cpu.tile import Tile
from croton_kernels.ir import algebra
from croton_kernels.passes import commit
from croton_kernels.passes.memory import plan_memory
from random_graphs import generate, shrink
from random_graphs.machines import Machine
from random_graphs.worker import Worker


def overlapping_arena(kernels, sizes):
    arena = plan_memory(kernels, sizes)
    return replace(arena, offsets={b: at // 128 * 64 for b, at in arena.offsets.items()})


def last_of_equals_wins(self, new, best):
    return new.compare("ge" if self.reduction.op == "max" else "le", best)


def subtraction_commutes(op, *args):
    return algebra.call(op, *(args[::-1] if op == "sub" else args))


FAULTS = {
    "no mask at a ragged edge": (Tile, "live_lanes", lambda self, point: None),
    "buffers overlap in the arena": (blueprint, "plan_memory", overlapping_arena),
    "ties go to the last": (Locator, "beats", last_of_equals_wins),
    "updates do not wait": (commit, "sort", lambda after, _: (list(range(len(after))), [])),
    "a wrong rewrite": (rules, "call", subtraction_commutes),
}


@pytest.fixture
def plant(monkeypatch, tmp_path):
    """Plants a fault, and gives the first program that shows it, with a test for the same."""
    team.runner_address("run"), team.runner_address("serve")  # while the usual cache is in reach
    monkeypatch.setenv("CROTON_CACHE_DIR", str(tmp_path))  # faulty code must not be kept
    monkeypatch.setenv("CROTON_CHECK_MEMORY", "1")

    def fails(program):
        found = worker.failure(program, Machine("avx512", threads=1))
        return found is not None and found[0] in ("AssertionError", "crash")

    def first_failure(name):
        monkeypatch.setattr(*FAULTS[name])
        steps = (program for program in map(generate, range(300)) if program.updates)
        return next(filter(fails, steps), None), fails

    with closing(Worker()) as worker:
        yield first_failure


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, plant):
    program, _ = plant(name)
    assert program is not None


def test_a_failure_shrinks_to_a_few_lines(plant):
    program, fails = plant("no mask at a ragged edge")
    smallest = shrink(program, fails)
    assert len(smallest.lines) <= 4 < len(program.lines)
