import signal
import subprocess
import sys
from itertools import combinations, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from croton_kernels.ir import Buffer
from croton_kernels.ir.kernel import copy
from croton_kernels.ir.layout import CACHE_LINE
from croton_kernels.passes.memory import plan_memory


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.integers(1, 999), min_size=8, max_size=8),
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=1),
)
def test_buffers_that_live_at_the_same_time_do_not_overlap(lengths, moves):
    buffers = [Buffer((2,), "uint8") for _ in lengths]
    sizes = dict(zip(buffers, lengths, strict=True))
    kernels = [copy(buffers[source], buffers[target]) for source, target in moves]
    arena = plan_memory([kernel.buffers for kernel in kernels], sizes)

    def life(buffer):
        uses = [n for n, kernel in enumerate(kernels) if buffer in kernel.buffers]
        return set(range(uses[0], uses[-1] + 1))

    for buffer, start in arena.offsets.items():
        assert start % CACHE_LINE == 0 and start + sizes[buffer] <= arena.size
    for a, b in combinations(sorted(arena.offsets, key=arena.offsets.get), 2):
        assert arena.offsets[a] + sizes[a] <= arena.offsets[b] or not life(a) & life(b)


def test_a_chain_needs_room_for_two():
    buffers = [Buffer((1024,), "uint8") for _ in range(20)]
    steps = list(pairwise(buffers))
    assert plan_memory(steps, dict.fromkeys(buffers, 1024)).size == 2048


@pytest.mark.parametrize(("at_end", "inside", "outside"), [(False, 0, -1), (True, 99, 100)])
def test_one_byte_beyond_a_fence_is_fatal(at_end, inside, outside):
    script = f"""
import ctypes
from croton_kernels.cpu.guarded import fenced
memory = fenced(100, {at_end})
for offset in ({inside}, {outside}):
    print(ctypes.string_at(memory.ctypes.data + offset, 1)[0], flush=True)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "255\n"
    assert -done.returncode in (signal.SIGSEGV, signal.SIGBUS)
