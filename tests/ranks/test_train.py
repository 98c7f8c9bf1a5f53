"""`croton train` on real ranks, against the same command on one."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose

from croton_models import load_model
from croton_models.cli import main

CROTON = ["-m", "croton_models"]
MLP = "train mlp --data rows.npz --units 5 --batch 7 --no-pictures"


@pytest.fixture(autouse=True)
def data(launch, rng):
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


def test_a_killed_rank_ends_all_and_the_run_resumes_on_other_ranks(launch, mpiexec):
    command = [*MLP.split(), "--patience", "1000", "--out"]
    with launch(3, *CROTON, *command, "killed", "--epochs", 1000) as job:
        assert any(line.startswith("epoch   3") for line in job.stdout)
        ranks = [each for each in psutil.Process(job.pid).children(True) if not each.children()]
        next(each for each in ranks if each.environ()["PMI_RANK"] == "1").kill()
        out, err = job.communicate()
    assert job.returncode
    assert "signal 9" in out + err
    assert not psutil.wait_procs(ranks, timeout=10)[1]

    epochs = str(out.count("epoch") + 6)
    resumed = mpiexec(2, *CROTON, *command, "killed", "--epochs", epochs, "--resume")
    assert resumed.returncode == 0
    assert "epoch   1" not in resumed.stdout
    main([*command, "unbroken", "--epochs", epochs])
    assert_same_run("killed", "unbroken")


def test_an_error_on_one_rank_ends_all_with_its_cause(mpiexec):
    program = """if True:
        import os, sys
        from croton_models import cli, descent
        def run_epoch(*_):
            raise MemoryError("no room on this node")
        if os.environ["PMI_RANK"] == "1":
            descent.Descent.run_epoch = run_epoch
        sys.exit(cli.main())"""
    outcome = mpiexec(2, "-c", program, *MLP.split())
    assert outcome.returncode
    assert "rank 1 of 2" in outcome.stderr
    assert "no room on this node" in outcome.stderr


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


def test_without_a_launcher_mpi_is_never_imported():
    program = "import sys; from croton_models.cli import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", program, *MLP.split(), "--epochs", "1"]
    printed = subprocess.check_output(command, text=True)
    assert "saved in" in printed
    assert "mpi4py" not in printed
