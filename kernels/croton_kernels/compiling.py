"""One thread compiles at a time, and a fork waits for it: a child would inherit half-done work."""

from __future__ import annotations

import os
import threading

from llvmlite.binding import ffi

compiling = threading.RLock()


def before_fork() -> None:
    compiling.acquire()
    ffi.lib._lock.__enter__()  # freeing code enters LLVM too


def after_fork() -> None:
    ffi.lib._lock.__exit__()
    compiling.release()


os.register_at_fork(before=before_fork, after_in_parent=after_fork, after_in_child=after_fork)
