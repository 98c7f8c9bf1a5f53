"""Comparisons in another process: a kernel that touches a guard page takes its own with it."""

import faulthandler
import signal
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import nullcontext
from multiprocessing import get_context

from .comparison import compare

PATIENCE = 120  # seconds, after which a program is taken to hang


def failure(program, machine, device):
    signal.alarm(PATIENCE)
    try:
        with machine.in_use() if device == "cpu" else nullcontext():
            compare(program, device)
    except Exception as error:
        return type(error).__name__, traceback.format_exc(limit=-3)
    finally:
        signal.alarm(0)
    return None


class Worker:
    def __init__(self, device="cpu"):
        self.device, self.pool = device, None

    def failure(self, program, machine):
        """The kind of thing that went wrong, and the details. None if nothing did."""
        self.pool = self.pool or ProcessPoolExecutor(1, get_context("fork"), faulthandler.disable)
        try:
            return self.pool.submit(failure, program, machine, self.device).result()
        except BrokenProcessPool:
            self.close()
            return "crash", "The process died, or hung."

    def close(self):
        if self.pool:
            self.pool.shutdown()
        self.pool = None
