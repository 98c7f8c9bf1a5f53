import inspect
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

import croton

COMPILED = {"mode": "FAST_RUN", "floatX": "float32"}
# Some tests are about meaning alone. Those of the back ends compare them with the interpreter.
INTERPRETED = {"mode": "FAST_COMPILE", "floatX": "float64"}
SETTINGS = {"native": COMPILED, "cuda": COMPILED, "graph": INTERPRETED, "tensor": INTERPRETED}

PRELUDE = f"""
import os, signal, sys, threading, time
import numpy as np
import croton
import croton.tensor as T
sys.path.append({str(Path(__file__).parent)!r})  # for the tests' own helpers
"""


@pytest.fixture(autouse=True)
def settings_of_the_folder(request):
    with croton.config.change_flags(**SETTINGS.get(request.path.parent.name, {})):
        yield


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests' kernels out of the user's cache, unless one is asked for."""
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("CROTON_CACHE_DIR"):
            patch.setenv("CROTON_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def floats(rng):
    return lambda *shape, dtype="float32": rng.uniform(-1, 1, shape).astype(dtype)


@pytest.fixture
def in_new_process():
    """Runs a function that has no arguments and uses only PRELUDE, and gives what it printed."""

    def run(job, **environment):
        script = f"{PRELUDE}\n{dedent(inspect.getsource(job))}\n{job.__name__}()"
        done = subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | {name: str(value) for name, value in environment.items()},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
