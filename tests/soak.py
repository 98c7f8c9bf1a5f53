"""Compares as many random programs as asked with the interpreter, and shrinks those that fail.

python tests/soak.py 10000
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import closing

from random_graphs import generate, shrink
from random_graphs.machines import Machine
from random_graphs.worker import Worker


def passes(seed, worker):
    program, machine = generate(seed), Machine.drawn(seed)
    found = worker.failure(program, machine)
    if not found:
        return True

    def fails_alike(candidate):
        other = worker.failure(candidate, machine)
        return other is not None and other[0] == found[0]

    program = shrink(program, fails_alike)
    _, details = worker.failure(program, machine) or found
    print(f"seed {seed}, {machine}\n{program}\n{details}", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop early after this")
    options = parser.parse_args()
    deadline, worker, outcomes = time.monotonic() + options.seconds, Worker(options.device), []
    with tempfile.TemporaryDirectory() as cache, closing(worker):
        os.environ.setdefault("CROTON_CACHE_DIR", cache)
        os.environ.setdefault("CROTON_CHECK_MEMORY", "1")
        while len(outcomes) < options.count and time.monotonic() < deadline:
            outcomes.append(passes(options.first + len(outcomes), worker))
    print(f"{len(outcomes)} programs from seed {options.first}: {outcomes.count(False)} failed")
    return not all(outcomes)


if __name__ == "__main__":
    sys.exit(main())
