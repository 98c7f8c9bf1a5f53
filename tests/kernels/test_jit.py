import ctypes
import gc

import psutil

from croton_kernels.cpu import jit
from croton_kernels.cpu.target import current_target


def returning(number):
    return jit.object_code(f"define i64 @f() {{ ret i64 {number} }}", current_target())


def test_libraries_that_are_dropped_leave_nothing_and_one_that_is_kept_still_runs():
    kept, code = jit.link(returning(1), ["f"]), returning(2)

    def resident_after(links):
        for _ in range(links):
            jit.link(code, ["f"])
        gc.collect()
        return psutil.Process().memory_info().rss

    before = resident_after(600)
    assert resident_after(2000) - before < 2000 * 2048  # one linker would keep 9 KiB for each
    assert ctypes.CFUNCTYPE(ctypes.c_int64)(kept["f"])() == 1
