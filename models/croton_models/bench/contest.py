"""One case through all engines: prepare, check against croton, then time in turns."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from croton_models.bench.case import Arrays, Case
from croton_models.bench.peers import TITLES
from croton_models.bench.processes import EngineFailed, Process, worker_environment
from croton_models.bench.results import Result, Timing
from croton_models.bench.suite import spelled
from croton_models.errors import InputError

log = logging.getLogger(__name__)


class Disqualified(Exception):
    """croton failed at a case, or a peer gave another answer."""


@dataclass
class Contest:
    folder: Path
    rounds: int
    seconds: float  # of one engine's turn
    processes: dict[str, Process] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # why each peer could not start

    def measure(self, name: str, case: Case, dtype: str) -> Result:
        traffic = (case.read + case.written) * np.dtype(dtype).itemsize
        result = Result(name, spelled(case), dtype, case.flops, traffic)
        try:
            result.timings = self.time(self.check(name, case, dtype), name)
        except Disqualified as reason:
            result.failure = str(reason)
        return result

    def check(self, name: str, case: Case, dtype: str) -> list[str]:
        """Leaves the case prepared in the engines that can do it, and names them."""
        operands = case.operands(dtype)
        files = [str(self.folder / f"operand-{n}.npy") for n in range(len(operands))]
        for file, array in zip(files, operands, strict=True):
            np.save(file, array)
        answers = self.ask_each(list(self.processes), name, "prepare", case.without_noise, files)
        able = {engine: variants for engine, variants in answers.items() if variants}
        require_agreement(case, operands, able)
        if case != case.without_noise:
            return list(self.ask_each(list(able), name, "prepare", case, files))
        return list(able)

    def time(self, engines: list[str], name: str) -> dict[str, Timing]:
        fastest = self.ask_each(engines, name, "keep_fastest", self.seconds)
        timings = {engine: Timing(*variant) for engine, variant in fastest.items()}
        for _ in range(self.rounds):
            turns = self.ask_each(list(timings), name, "burst", self.seconds)
            timings = {engine: timings[engine] for engine in turns}
            for engine, seconds in turns.items():
                timings[engine].samples.append(seconds)
        return timings

    def ask_each(self, engines: list[str], name: str, *call: Any) -> dict[str, Any]:
        """The answers, in turn. A peer that fails drops out of this case."""
        answers = {}
        for engine in engines:
            try:
                answers[engine] = self.processes[engine].ask(*call)
            except EngineFailed as error:
                if engine == "croton":
                    raise Disqualified(f"croton failed: {error}") from None
                log.warning("%s failed at %s: %s", TITLES[engine], name, error)
        return answers


def require_agreement(case: Case, operands: Arrays, answers: Mapping[str, list[Arrays]]) -> None:
    """`answers` holds the results of each variant of each engine."""
    ours = case.comparable(answers["croton"][0], operands)
    if not np.isfinite(ours).all():
        raise Disqualified("croton's result is not finite")
    scale = float(np.abs(ours).max()) or 1.0
    tolerance = case.slack * np.sqrt(np.finfo(ours.dtype).eps)
    for engine, variants in answers.items():
        for results in variants:
            theirs = case.comparable(results, operands)
            error = np.abs(ours - theirs).max() / scale if theirs.shape == ours.shape else np.inf
            if not error <= tolerance:
                raise Disqualified(
                    f"{TITLES[engine]} and croton differ by {error:.1e} of the largest value"
                )


@contextmanager
def open_contest(
    peers: Sequence[str],
    pythons: Mapping[str, str],
    device: str,
    rounds: int,
    seconds: float,
    torch_compile: bool,
) -> Iterator[Contest]:
    """Starts croton and the peers. Those with an interpreter in `pythons` must start."""
    with TemporaryDirectory(prefix="croton-bench-") as name, ExitStack() as running:
        contest = Contest(Path(name), rounds, seconds)
        environment = worker_environment(contest.folder, torch_compile)
        for engine in ["croton", *peers]:
            python = pythons.get(engine, sys.executable)
            process = Process(engine, python, contest.folder, environment)
            running.enter_context(closing(process))
            place = device if engine == "croton" or device == "cuda" else "cpu"
            try:
                contest.versions[engine] = process.ask("start", engine, place)
                contest.processes[engine] = process
            except EngineFailed as error:
                if engine == "croton" or engine in pythons:
                    where = f" in {python}" if engine in pythons else ""
                    raise InputError(f"cannot start {TITLES[engine]}{where}: {error}") from None
                contest.missing[engine] = str(error)
        yield contest
