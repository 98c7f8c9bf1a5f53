"""Model files, checkpoints and resuming.

`samples/run-1` is a run in version 1 of both formats: two epochs of TINY on `samples/tiny.csv`.
"""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from croton_models import InputError, load_model
from croton_models.data import read
from croton_models.descent import Descent
from croton_models.files import read_archive, write_archive

SAMPLES = Path(__file__).with_name("samples")
TINY = ["train", "sda", "--target", "kind", "--units", "4,3", "--dropout", "0.1", "--rate", "0.05"]
TINY += ["--pretrain-epochs", "2", "--no-pictures", "--data", SAMPLES / "tiny.csv"]


def results(folder):
    metrics = json.loads(Path(folder, "metrics.json").read_text())
    del metrics["seconds"]
    return metrics, Path(folder, "model.safetensors").read_bytes()


def test_a_version_1_model_predicts_as_it_did():
    table = read(SAMPLES / "tiny.csv")["train"].inputs
    probabilities = load_model(SAMPLES / "run-1").predict_proba(table[[0, -1]])
    np.testing.assert_allclose(probabilities[:, 1], [0.512515, 0.523848], rtol=1e-4)


def test_a_version_1_checkpoint_resumes(cli):
    shutil.copytree(SAMPLES / "run-1", "run")
    outcome = cli("train sda --resume --out run --epochs 3 --no-pictures --data", TINY[-1])
    assert outcome.status == 0
    assert outcome.out.count(": epoch") == 1
    assert len(results("run")[0]["history"]) == 3


def test_other_versions_and_other_files_are_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    header, weights = read_archive(SAMPLES / "run-1" / path.name, "model", 1)
    write_archive(path, "model", 2, {"layers": header["layers"]}, weights)
    with pytest.raises(InputError, match="has format version 2"):
        load_model(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="is damaged"):
        load_model(path)
    with pytest.raises(InputError, match="is not a croton model"):
        load_model(SAMPLES / "run-1/checkpoint.safetensors")


def test_a_newer_or_truncated_checkpoint_is_refused_and_kept(cli):
    path = shutil.copytree(SAMPLES / "run-1", Path("run")) / "checkpoint.safetensors"
    resume = "train sda --resume --out run --data", TINY[-1]
    write_archive(path, "checkpoint", 2, {}, read_archive(path, "checkpoint", 1)[1])
    assert cli(*resume).refused("has format version 2")
    path.write_bytes(truncated := path.read_bytes()[:-1])
    assert cli(*resume).refused("is damaged")
    assert path.read_bytes() == truncated


def test_a_run_interrupted_in_every_epoch_equals_an_unbroken_one(cli, monkeypatch):
    cli("", *TINY, "--epochs", 4, "--out", "unbroken")
    run_epoch, allowed = Descent.run_epoch, 0

    def interrupted(*arguments):
        nonlocal allowed
        cost = run_epoch(*arguments)
        if (allowed := allowed - 1) < 0:
            raise KeyboardInterrupt
        return cost

    monkeypatch.setattr(Descent, "run_epoch", interrupted)
    assert cli("", *TINY, "--epochs", 4, "--out", "broken").refused("--resume --out broken")
    statuses = []
    for _ in range(2 + 2 + 4):
        allowed = 1
        statuses.append(cli("train sda --resume --out broken --no-pictures").status)
    assert statuses == [130] * 7 + [0]
    assert results("broken") == results("unbroken")


def test_a_killed_process_resumes_to_the_same_bits(cli):
    arguments = [*map(str, TINY), "--epochs", "30", "--patience", "30", "--resume"]
    cli("", *arguments, "--out", "unbroken")
    command = [sys.executable, "-m", "croton_models", *arguments, "--out", "killed"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert any("fine-tuning" in line for line in process.stdout)
        process.send_signal(signal.SIGKILL)
    assert cli("", *arguments, "--out", "killed").status == 0
    assert results("killed") == results("unbroken")


def test_resuming_refuses_other_options_and_other_data(cli):
    shutil.copytree(SAMPLES / "run-1", "run")
    before = results("run")
    Path("other.csv").write_text(TINY[-1].read_text().replace("1", "2"))
    assert cli("train sda --resume --out run --rate 0.5").refused("--rate 0.5", "used 0.05")
    assert cli("train mlp --resume --out run").refused("the model mlp", "used sda")
    assert cli("train sda --resume --out run --data other.csv").refused("data has changed")
    assert results("run") == before
