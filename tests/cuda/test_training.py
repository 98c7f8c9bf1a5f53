"""Whole training steps: what they compute, how many launches they take, and that they assemble."""

import os
import re
import subprocess

import numpy as np
import pytest
from cuda.pathfinder import find_nvidia_binary_utility

import croton
from croton_models import fit
from croton_models.cli import main

SGD = "--optimiser sgd --activation tanh"
# The most launches, and options that give the shapes of the tutorials.
STEPS = {
    "logreg": (4, "--optimiser sgd --batch 600"),
    "mlp": (8, f"{SGD} --batch 20 --units 500 --l2 0.0001 --dropout 0"),
    "lenet": (20, f"{SGD} --batch 500"),
    "da": (8, "--optimiser sgd --batch 20"),
    "sda": (12, "--optimiser sgd --batch 1 --units 1000,1000,1000"),
}


def assemble(path, architecture):
    command = [find_nvidia_binary_utility("ptxas"), f"-arch={architecture}", "-v", "-o", os.devnull]
    return subprocess.run([*command, path], capture_output=True, text=True, check=True).stderr


def test_adam_is_an_epilogue_too(tmp_path):
    assert (
        main(["emit", "logreg", "--optimiser", "adam", "--device", "cuda", "--out", str(tmp_path)])
        == 0
    )
    assert len(list(tmp_path.glob("*.ptx"))) <= 4


@pytest.mark.parametrize(("model", "tf32"), [*((model, "0") for model in STEPS), ("lenet", "1")])
def test_a_step_has_few_launches_which_assemble_without_spills(model, tf32, tmp_path, monkeypatch):
    monkeypatch.setenv("CROTON_TF32", tf32)
    most, options = STEPS[model]
    assert main(["emit", model, "--device", "cuda", "--out", str(tmp_path), *options.split()]) == 0
    launches = (tmp_path / "launches.txt").read_text().splitlines()
    kernels = sorted(tmp_path.glob("*.ptx"))
    assert 0 < len(launches) <= most
    assert [line.partition(":")[0] for line in launches] == [path.name for path in kernels]
    for path in kernels:
        assert not re.search(r"\.f64|\batom\.|\bred\.", path.read_text())
        for architecture in ("sm_80", "sm_90"):
            assert "0 bytes stack frame, 0 bytes spill stores" in assemble(path, architecture)
    code = "".join(path.read_text() for path in kernels)
    assert ("mma.sync" in code) == (tf32 == "1")
    assert model == "sda" or re.search(r"ld\.global(\.nc)?\.v4", code)


def test_emit_for_the_cpu_and_into_a_used_folder(tmp_path, capsys):
    command = ["emit", "logreg", "--out", str(tmp_path), "--device"]
    assert main([*command, "cpu"]) == 0
    assert "define" in (tmp_path / "kernel-00.ll").read_text()
    assert len(list(tmp_path.glob("*.s"))) == len(list(tmp_path.glob("*.ll")))
    assert main([*command, "cuda"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    (tmp_path / "notes.txt").touch()
    assert main([*command, "cuda", "--overwrite"]) == 0
    assert {path.suffix for path in tmp_path.iterdir()} == {".ptx", ".txt"}
    assert (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("logreg", {"optimiser": "adam"}),
        ("mlp", {"units": (50,), "l2": 0.01}),
        ("lenet", {"filters": (8, 10), "units": (30,)}),
        ("sda", {"units": (40, 20), "pretrain_epochs": 1}),
    ],
)
def test_training_agrees_with_the_interpreter(model, options, device, rng):
    x, y = rng.integers(0, 256, (70, 1, 18, 18), "uint8"), np.arange(70) % 4

    def weights(mode):
        with croton.config.change_flags(mode=mode):
            settings = {"epochs": 2, "batch": 33, "optimiser": "momentum", "validation": 0}
            return fit(model, x, y, device=device, **settings | options).network.get_weights()

    wanted = weights("FAST_COMPILE")
    for name, got in weights("FAST_RUN").items():
        np.testing.assert_allclose(got, wanted[name], 1e-4, 1e-6, err_msg=name)
