import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.ranks import SumAcrossRanks
from croton.ranks.launch import claim_gpu, fair_threads, is_launched


def test_three_real_ranks(mpiexec, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    monkeypatch.delenv("CROTON_THREADS", raising=False)
    outcome = mpiexec(3, Path(__file__).with_name("sums.py"))
    assert (outcome.returncode, outcome.stdout) == (0, "all is well\n"), outcome.stderr


def test_an_uncaught_error_on_one_rank_ends_all(mpiexec):
    program = "import croton; ranks = croton.ranks.world(); ranks.gather(1 / (ranks.rank - 1))"
    outcome = mpiexec(2, "-c", program)
    assert outcome.returncode
    assert "ZeroDivisionError" in outcome.stderr


def test_kernels_write_the_message_and_nothing_copies_it(floats):
    x, w, v = T.fmatrix(), croton.shared(floats(30, 20)), croton.shared(floats(20, 10))
    gradients = SumAcrossRanks()(*T.grad(T.sum((x @ w @ v) ** 2), [w, v]))
    step = croton.function([x], updates=[(w, w - gradients[0]), (v, v - gradients[1])])
    before, summing, _ = step.program.stages
    routine = before.run.specialise([floats(8, 30)], before.run.cpu).routine
    (message,) = (buffer for buffer in routine.results if buffer.size)
    writers = [kernel for kernel in routine.kernels if message in kernel.buffers]
    assert message.size == 800
    assert [bool(kernel.reductions) for kernel in writers] == [True, True]
    message, *moulds = before.run(floats(8, 30))
    assert all(np.shares_memory(part, message) for part in summing.run(message, *moulds))


@pytest.mark.parametrize(
    ("environment", "launched"),
    [
        ({}, False),
        ({"SLURM_STEP_NUM_TASKS": "4"}, False),
        ({"PMI_RANK": "0", "PMI_SIZE": "1"}, False),
        ({"PMI_RANK": "0", "PMI_SIZE": "2", "SLURM_STEP_NUM_TASKS": "1"}, True),
        ({"PMIX_RANK": "3", "SLURM_STEP_NUM_TASKS": "4"}, True),
    ],
)
def test_only_a_launcher_of_several_ranks_starts_mpi(environment, launched):
    assert is_launched(environment) == launched


def test_a_launcher_of_another_mpi_is_refused():
    program = "import os, mpi4py.MPI, croton; os.environ['PMIX_RANK'] = '0'; croton.ranks.world()"
    outcome = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "each rank would be on its own" in outcome.stderr


@pytest.mark.parametrize(("visible", "own"), [(None, "2"), ("5", "5"), ("", ""), ("3,4,7", "7")])
def test_a_rank_takes_its_own_gpu(visible, own):
    environment = {"SLURM_LOCALID": "2"}
    environment |= {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    claim_gpu(environment)
    assert environment["CUDA_VISIBLE_DEVICES"] == own


def test_only_ranks_on_the_same_cores_divide_them():
    low, high = set(range(4)), set(range(4, 8))
    assert fair_threads(8, low | high, [low | high] * 4) == 2
    assert fair_threads(4, low, [low, high]) == 4
    assert fair_threads(4, low, [low, low, high, high]) == 2
    assert fair_threads(4, low, [low] * 5) == 1
