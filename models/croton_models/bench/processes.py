"""The workers, as the benchmark sees them. Only the one that is being asked something runs."""

import os
import pickle
import signal
import subprocess
from pathlib import Path
from typing import Any

import croton_models
from croton_kernels.cpu.target import thread_count


class EngineFailed(Exception):
    """Its message is one line."""


class Process:
    def __init__(self, engine: str, python: str, folder: Path, environment: dict[str, str]) -> None:
        self.log = folder / f"{engine}.log"
        with self.log.open("wb") as log:
            self.child = subprocess.Popen(
                [python, "-P", "-m", "croton_models.bench.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                process_group=0,  # so that the system ends it if it is orphaned while stopped
            )

    def ask(self, method: str, *arguments: object) -> Any:
        """Calls a method of `Worker`. Afterwards it is stopped, or its idle threads would spin."""
        assert self.child.stdin and self.child.stdout
        self.child.send_signal(signal.SIGCONT)
        try:
            os.write(self.child.stdin.fileno(), pickle.dumps((method, arguments)))
            value, failure = pickle.load(self.child.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.child.kill()
            last_words = self.log.read_text(errors="replace").strip().splitlines()[-1:]
            value, failure = None, ": ".join(["its process ended", *last_words])
        self.child.send_signal(signal.SIGSTOP)
        if failure:
            raise EngineFailed(failure.strip().partition("\n")[0])
        return value

    def close(self) -> None:
        with self.child:
            self.child.kill()


def worker_environment(folder: Path, torch_compile: bool) -> dict[str, str]:
    """The settings under which each engine is at its best."""
    # A link, because the folder that holds this package may hold other versions of a peer's too.
    (folder / "croton_models").symlink_to(Path(croton_models.__file__).parent)
    defaults = {
        "OMP_NUM_THREADS": str(thread_count()),
        # Freed memory stays with the process, so that no call pays the system for fresh pages.
        "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1:"
        f"glibc.malloc.trim_threshold={2**40}",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # The others need room on the GPU too.
        # Empty caches, so that compile times are those of a first run.
        "CROTON_CACHE_DIR": str(folder / "croton-cache"),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "torch-cache"),
    }
    environment = defaults | dict(os.environ)
    environment.pop("OPENBLAS_CORETYPE", None)  # It would hold NumPy to older instructions.
    paths = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
    return environment | {
        "PYTHONPATH": os.pathsep.join(paths),
        "CROTON_BENCH_TORCH_COMPILE": "1" if torch_compile else "",
    }
