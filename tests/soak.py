"""Compares as many random programs as asked with the interpreter, and shrinks those that fail.

python tests/soak.py 10000
"""

import argparse
import os
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import nullcontext
from multiprocessing import get_context

from random_graphs import compare, generate, shrink
from random_graphs.machines import Machine


def failure(program, machine, device):
    """The kind of thing that went wrong, and the details. None if nothing did."""
    try:
        with machine.in_use() if device == "cpu" else nullcontext():
            compare(program, device)
    except Exception as error:
        return type(error).__name__, traceback.format_exc(limit=-3)
    return None


class Worker:
    """Another process, because a kernel that touches a guard page takes its process with it."""

    def __init__(self):
        self.pool = None

    def failure(self, *arguments):
        self.pool = self.pool or ProcessPoolExecutor(1, get_context("fork"))
        try:
            return self.pool.submit(failure, *arguments).result()
        except BrokenProcessPool:
            self.pool = None
            return "crash", "The process died."


def passes(seed, device, worker):
    program, machine = generate(seed), Machine.drawn(seed)
    found = worker.failure(program, machine, device)
    if not found:
        return True

    def fails_alike(candidate):
        other = worker.failure(candidate, machine, device)
        return other is not None and other[0] == found[0]

    program = shrink(program, fails_alike)
    _, details = worker.failure(program, machine, device) or found
    print(f"seed {seed}, {machine}\n{program}\n{details}", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop early after this")
    options = parser.parse_args()
    deadline, worker, outcomes = time.monotonic() + options.seconds, Worker(), []
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("CROTON_CACHE_DIR", cache)
        os.environ.setdefault("CROTON_CHECK_MEMORY", "1")
        while len(outcomes) < options.count and time.monotonic() < deadline:
            outcomes.append(passes(options.first + len(outcomes), options.device, worker))
    print(f"{len(outcomes)} programs from seed {options.first}: {outcomes.count(False)} failed")
    return not all(outcomes)


if __name__ == "__main__":
    sys.exit(main())
