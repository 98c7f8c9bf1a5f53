"""One engine in a process of its own. It answers pickled calls from standard input."""

import os
import pickle
import sys
from importlib import import_module
from time import perf_counter

import numpy as np

from croton_models.bench.case import Arrays, Case
from croton_models.bench.engines import Variant


class Pacer:
    """Times a variant in bursts, and learns how many calls fill one."""

    def __init__(self, variant: Variant, case: Case) -> None:
        self.variant = variant
        self.first_call = self.time(1)
        variant.run(case.calls_before_check - 1)
        self.results = variant.results()
        self.pace = self.time(1)

    def time(self, calls: int) -> float:
        began = perf_counter()
        self.variant.run(calls)
        return (perf_counter() - began) / calls

    def burst(self, seconds: float) -> float:
        """The mean time of a call, once the threads are awake and the caches are warm."""
        self.variant.run(int(seconds / 5 / self.pace))
        self.pace = self.time(max(1, round(seconds / self.pace)))
        return self.pace


class Worker:
    def start(self, engine: str, device: str) -> str:
        self.engine = import_module(f"croton_models.bench.engines.on_{engine}")
        self.device = device
        return self.engine.start(device)

    def prepare(self, case: Case, files: list[str]) -> list[Arrays]:
        """Compiles each of the engine's variants, and gives their results."""
        self.pacers: list[Pacer] = []  # The last case's memory is freed first.
        operands = [np.load(file) for file in files]
        self.pacers = [Pacer(v, case) for v in self.engine.variants(case, operands, self.device)]
        return [pacer.results for pacer in self.pacers]

    def keep_fastest(self, seconds: float) -> tuple[str, float]:
        """The name of the variant that wins a trial, and the time of its first call."""
        best = min(self.pacers, key=lambda pacer: min(pacer.burst(seconds / 2) for _ in range(2)))
        self.pacers = [best]
        return best.variant.name, best.first_call

    def burst(self, seconds: float) -> float:
        return self.pacers[0].burst(seconds)


def serve() -> None:
    """Each answer is a pair: a value, and the reason that there is none."""
    worker, answers = Worker(), os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries print, even from native code.
    questions = open(sys.stdin.fileno(), "rb")  # noqa: SIM115
    answer: tuple[object, str | None]
    while questions.peek():
        method, arguments = pickle.load(questions)
        try:
            answer = getattr(worker, method)(*arguments), None
        except Exception as error:
            answer = None, str(error) or type(error).__name__
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve()
