"""The emulator must catch faulty kernels, or the other tests would prove little."""

import re

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton_kernels.cuda import executable
from croton_kernels.cuda.driver import Node, Span
from croton_kernels.cuda.emulator.grid import Fault, Function

TEMPLATE = """
.visible .entry launch(.param .u64 .ptr .global .align 1 out)
{{
    .reg .b32 %r<9>;
    ld.param.b64 %rd1, [out];
    mov.u32 %r1, %tid.x;
    mul.wide.u32 %rd2, %r1, 4;
    add.s64 %rd3, %rd1, %rd2;
    {}
    st.global.b32 [%rd3], %r2;
$end:
    ret;
}}
"""


def run(code):
    """Each thread has its number in %r1, and stores %r2."""
    out = np.zeros(256, np.uint32)
    Function(TEMPLATE.format(code)).launch(1, 0, [], [Span(out.ctypes.data, out.nbytes)])
    return out


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("prmt.b32 %r2, 0x8033ff11U, 0x77665544U, 0x0b47U;", 0x11FF4477),
        ("bfe.s32 %r2, 0x0f00U, 8, 4;", 0xFFFFFFFF),
        ("shf.l.wrap.b32 %r2, -1, 1, 36;", 0x1F),
        ("shf.r.wrap.b32 %r2, 0x20, 1, 36;", 0x10000002),
        ("shr.s32 %r2, -8, 40;", 0xFFFFFFFF),
        ("shl.b32 %r2, 1, 32;", 0),
        ("mul.hi.s32 %r2, -2, 3;", 0xFFFFFFFF),
        ("add.cc.u32 %r3, -1, 1; addc.u32 %r2, 5, 0;", 6),
        ("sub.cc.u32 %r3, 0, 1; subc.u32 %r2, 5, 0;", 4),
        ("cvt.rzi.s32.f32 %r2, 0f7F800000;", 0x7FFFFFFF),
        ("add.rz.f32 %r2, 0f3F800000, 0fB0000000;", 0x3F7FFFFF),
        ("add.rz.f32 %r2, 0fBF800000, 0f30000000;", 0xBF7FFFFF),
        ("cvt.rna.tf32.f32 %r2, 0f3F801000;", 0x3F802000),
    ],
)
def test_instructions_at_their_edges(code, result):
    assert set(run(code)) == {result}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("ld.global.b32 %r2, [%rd3+4];", "byte 1024 of out, which has 1024"),
        ("ld.global.b32 %r2, [%rd3+-4];", "byte -4 of out"),
        ("ld.global.v2.b32 {%r2, %r3}, [%rd1+4];", "misaligned at byte 4"),
        ("ld.global.b32 %r2, [%rd2];", "wild address"),
        ("setp.eq.b32 %p1, %r1, 9; @%p1 bra $end; bar.sync 0;", "only some threads"),
    ],
)
def test_faults(code, message):
    with pytest.raises(Fault, match=message):
        run(code)


@pytest.mark.parametrize("code", ["atom.global.add.f32 %r2, [%rd1], %r1;", "mov.u32 %r2, %clock;"])
def test_what_it_does_not_know_is_refused(code):
    with pytest.raises(NotImplementedError):
        run(code)


@pytest.mark.parametrize("barrier", range(3))
def test_every_barrier_of_a_product_is_missed(barrier, monkeypatch, emulator, floats):
    def without_barrier(entry, intact=executable.ptx_for):
        ptx = intact(entry)
        found = list(re.finditer(r"bar\.sync\s+0;", ptx))[barrier]
        return ptx[: found.start()] + ptx[found.end() :]

    monkeypatch.setattr(executable, "ptx_for", without_barrier)
    x, data = T.matrix("x"), floats(40, 500)
    gram = croton.function([x], x @ x.T, device="cuda-emulator")(data)
    assert not np.allclose(gram, data @ data.T, atol=1e-3)


def test_work_waits_in_the_queue_and_must_not_outlive_its_memory(emulator):
    address, function = emulator.allocate(1024), emulator.load(TEMPLATE.format(""), "launch", 0)
    graph = emulator.record([Node(function, 1, 0, 0, [Span(address, 1024)])])
    emulator.replay(graph, np.zeros(0, np.uint64))
    emulator.free(address)
    with pytest.raises(Fault, match="not allocated"):
        emulator.synchronise()
