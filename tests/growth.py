"""Measures what compiling and calling cost as they grow: `python tests/growth.py`."""

import gc
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil

import croton
import croton.tensor as T
from native.test_limits import chain, fan, layers

ARGUMENT = np.linspace(-1, 1, 8, dtype="float32")


def step_of(build, length):
    x, w = T.fvector("x"), croton.shared(ARGUMENT)
    y = build(x, w, length).sum()
    step = croton.function([x], y, updates={w: w - T.grad(y, w) / length})
    step(ARGUMENT)
    return step


def peak_mebibytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def compiling(build, length):
    step_of(build, 4 * 5)
    start, before = time.process_time(), peak_mebibytes()
    step_of(build, length)
    seconds, memory = time.process_time() - start, peak_mebibytes() - before
    return f"{build.__name__}, {length:,} nodes: {seconds:.1f} s of CPU, {memory:.0f} MiB"


def left_behind(name, action, times):
    def holdings():
        gc.collect()
        return np.array([psutil.Process().memory_info().rss, psutil.Process().num_threads()])

    action(0)
    before = holdings()
    for n in range(times):
        action(n)
    memory, threads = holdings() - before
    return f"{times:,} {name}: {memory / 2**20:.1f} MiB and {threads} threads more"


def main():
    for build in (chain, layers, fan):
        for length in (1_000, 10_000):
            with ProcessPoolExecutor(1) as fresh:
                print(fresh.submit(compiling, build, length).result(), flush=True)
    step, x = step_of(chain, 4), T.fvector("x")
    print(left_behind("calls", lambda _: step(ARGUMENT), 10**6))
    print(left_behind("functions", lambda n: croton.function([x], T.tanh(x) * n)(ARGUMENT), 1000))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ["CROTON_CACHE_DIR"] = empty
        main()
