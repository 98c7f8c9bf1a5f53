import subprocess
import sys
from pathlib import Path

import pytest

MPIEXEC = Path(sys.executable).with_name("mpiexec")  # from the mpich wheel


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Starts Python on several ranks, in a folder of its own. A hang ends at MPICH's timeout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPIEXEC_TIMEOUT", "200")

    def start(ranks, *arguments):
        command = [MPIEXEC, "-n", str(ranks), sys.executable, *map(str, arguments)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)

    return start


@pytest.fixture
def mpiexec(launch):
    def run(ranks, *arguments):
        process = launch(ranks, *arguments)
        out, err = process.communicate()
        assert "TIMED OUT" not in (out + err).upper()
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    return run
