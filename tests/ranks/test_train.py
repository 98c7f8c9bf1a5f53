"""`croton train` on real ranks, against the same command on one."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from croton_models import load_model
from croton_models.cli import main

CROTON = ["-m", "croton_models"]
MLP = "train mlp --data rows.npz --units 5 --batch 7 --no-pictures"
# Rank 1 has a fault after the first step of the third epoch.
FAULTY = """
import os, sys
from croton_models import checkpoints, cli, descent

def steps(count, *, epochs=iter(range(1, 1000)), **_):
    epoch = next(epochs)
    yield 0
    if epoch == 3 and os.environ["PMI_RANK"] == "1":
        {}
    yield from range(1, count)

descent.trange, checkpoints.WORK_PER_SAVE = steps, 0
sys.exit(cli.main())
"""


@pytest.fixture(autouse=True)
def data(mpiexec, rng):
    """So few validation rows that one of three ranks gets none."""
    x = rng.normal(size=(45, 4))
    parts = {"train": np.s_[:30], "valid": np.s_[30:32], "test": np.s_[32:]}
    images = rng.integers(256, size=(45, 1, 6, 6), dtype=np.uint8)
    for name, inputs, y in [("rows", x, x[:, 0] * 2.5), ("images", images, np.arange(45) % 3)]:
        splits = {f"x_{split}": inputs[rows] for split, rows in parts.items()}
        np.savez(name, **splits, **{f"y_{split}": y[rows] for split, rows in parts.items()})


def assert_same_run(folder, other):
    ours, theirs = (json.loads(Path(each, "metrics.json").read_text()) for each in (folder, other))
    for name in ("test_error", "test_rows", "best_epoch"):
        assert ours[name] == pytest.approx(theirs[name], rel=1e-4)
    histories = ([*run["pretraining"], run["history"]] for run in (ours, theirs))
    for history, expected in zip(*histories, strict=True):
        assert history == [pytest.approx(epoch, rel=1e-4) for epoch in expected]
    expected = load_model(other).network.get_weights()
    for name, weights in load_model(folder).network.get_weights().items():
        assert_allclose(weights, expected[name], atol=1e-4)


def test_three_ranks_train_the_model_of_one_with_uneven_shares_and_noise(mpiexec, capsys):
    command = "train sda --data images.npz --units 5 --batch 7 --epochs 3 --pretrain-epochs 2"
    command += " --dropout 0.2 --sparsity 1 --l2 0.01 --labels 23 --optimiser momentum --rate 0.1"
    outcome = mpiexec(3, *CROTON, *command.split(), "--out", "three")
    assert (outcome.returncode, outcome.stderr) == (0, "")
    main([*command.split(), "--out", "one", "--no-pictures"])
    assert_same_run("three", "one")
    assert len(outcome.stdout.splitlines()) == len(capsys.readouterr().out.splitlines())
    assert Path("three/confusion.png").exists()


def test_a_killed_rank_ends_all_and_the_run_resumes_on_other_ranks(mpiexec):
    command = [*MLP.split(), "--epochs", "5", "--out"]
    killed = mpiexec(3, "-c", FAULTY.format("os.kill(os.getpid(), 9)"), *command, "killed")
    assert killed.returncode
    assert "signal 9" in killed.stdout + killed.stderr
    resumed = mpiexec(2, *CROTON, *command, "killed", "--resume")
    assert re.findall(r"^epoch +(\d)", resumed.stdout, re.MULTILINE) == ["3", "4", "5"]
    main([*command, "unbroken"])
    assert_same_run("killed", "unbroken")


def test_an_error_on_one_rank_ends_all_with_its_cause(mpiexec):
    outcome = mpiexec(2, "-c", FAULTY.format("raise MemoryError('no room here')"), *MLP.split())
    assert outcome.returncode
    assert "rank 1 of 2" in outcome.stderr
    assert "no room here" in outcome.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--data nowhere", "nowhere does not exist"),
        ("--batch 1", "2 ranks cannot share a batch of 1"),
        ("--optimiser sgd --rate 1e20", "diverged in epoch 1"),
    ],
)
def test_a_failure_of_all_gets_one_line_and_leaves_no_folder(mpiexec, options, cause):
    outcome = mpiexec(2, *CROTON, *f"{MLP} {options} --out run".split())
    (line,) = outcome.stderr.splitlines()
    assert (outcome.returncode, cause in line) == (1, True)
    assert not Path("run").exists()


def test_ranks_with_different_options_are_refused(mpiexec):
    other = [":", "-n", 1, sys.executable, *CROTON, *MLP.split(), "--seed", 2]
    assert "different options" in mpiexec(1, *CROTON, *MLP.split(), *other).stderr


def test_without_a_launcher_mpi_is_never_imported():
    program = "import sys; from croton_models.cli import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", program, *MLP.split(), "--epochs", "1"]
    printed = subprocess.check_output(command, text=True)
    assert "saved in" in printed
    assert "mpi4py" not in printed
