import subprocess
import sys
from pathlib import Path

import pytest

MPIEXEC = Path(sys.executable).with_name("mpiexec")  # from the mpich wheel


@pytest.fixture
def mpiexec(tmp_path, monkeypatch):
    """Runs Python on several ranks, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(ranks, *arguments):
        command = [MPIEXEC, "-n", str(ranks), sys.executable, *map(str, arguments)]
        return subprocess.run(command, input="", capture_output=True, text=True, timeout=200)

    return run
