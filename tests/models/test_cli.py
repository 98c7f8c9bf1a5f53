import csv
import io
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from filelock import FileLock
from PIL import Image

from croton_models import load_model
from croton_models.cli import train_job


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def pictures(folder):
    return {path.stem for path in Path(folder).glob("*.png")}


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def quick(plants):
    return f"train logreg --data {plants} --target kind --epochs 3 --no-pictures"


def test_lenet_learns_the_sample_and_reports_it(cli, digits):
    assert cli("train lenet --epochs 2").status == 0
    run = metrics("runs/lenet")
    assert run["test_error"] < 0.1
    assert run["seconds"] > 0
    assert run["validation_error"] == run["history"][run["best_epoch"] - 1]["validation_error"]
    assert pictures("runs/lenet") == {"curves", "filters", "feature_maps", "confusion"}
    wrong = load_model("runs/lenet").predict(digits["test"].inputs) != digits["test"].targets
    assert wrong.mean() == run["test_error"]


def test_a_folder_of_colour_images_from_training_to_a_safe_csv(cli, swatches):
    assert cli("train cnn --epochs 10 --out run --data", swatches).status == 0
    predicted = rows(cli("predict run", swatches).out)
    assert len(predicted) == 60
    assert {row["label"] for row in predicted} == {"'=red", "$green$_^", "blue"}
    for row in predicted:
        assert row["label"].lstrip("'") == Path(row["item"]).parent.name
        assert float(row["p_" + row["label"].lstrip("'")]) > 0.5

    Image.new("RGB", (90, 70), (60, 60, 170)).save("sky.JPG")
    assert cli("predict run/model.safetensors sky.JPG --out sky.csv").status == 0
    assert rows(Path("sky.csv").read_text())[0]["label"] == "blue"
    assert cli("predict run sky.JPG --out sky.csv").refused("sky.csv exists", "--overwrite")


def test_an_autoencoder_needs_no_labels_and_gives_codes(cli, swatches):
    data = f"--data {swatches / 'blue'} --unlabelled {swatches}"
    assert cli(f"train da {data} --units 3 --epochs 2 --out run").status == 0
    assert pictures("run") == {"curves", "filters", "reconstructions"}
    assert list(rows(cli("predict run", swatches).out)[0]) == ["item", "code_1", "code_2", "code_3"]


def test_regression_on_a_table(cli, plants):
    assert cli("train mlp --target size --out run --data", plants).status == 0
    assert metrics("run")["test_error"] < 2
    assert pictures("run") == {"curves", "filters", "predictions"}
    Path("new.csv").write_text("soil;kind;height\nclay;moss;1005,0\n")
    (row,) = rows(cli("predict run new.csv").out)
    assert (row["item"], float(row["prediction"])) == ("2", pytest.approx(3035, abs=3))
    assert cli("predict run mnist-sample").refused("takes a table")


def test_an_earlier_run_is_replaced_only_on_request(cli, quick):
    cli(quick)
    cli(quick, "--seed", 1)
    first = metrics("runs/logreg")
    assert metrics("runs/logreg-2") != first
    assert cli(quick, "--out", "runs/logreg").refused("earlier run", "--overwrite")
    assert cli(f"{quick} --out runs/logreg --overwrite --target nothing").refused("no column")
    assert metrics("runs/logreg") == first
    assert cli(f"{quick} --out runs/logreg --overwrite --seed 1").status == 0
    assert metrics("runs/logreg")["history"] == metrics("runs/logreg-2")["history"]


def test_two_processes_cannot_share_a_folder(cli, quick):
    Path("run").mkdir()
    with FileLock("run/.lock"):
        assert cli(f"{quick} --out run --resume").refused("another process")


def test_divergence_gives_advice_and_keeps_the_best_model(cli, plants, monkeypatch):
    command = f"train mlp --data {plants} --target size --optimiser sgd --out run"
    assert cli(f"{command} --rate 1000").refused("diverged in epoch 1", "--rate 0.05")
    assert not Path("run").exists()

    # A rate that explodes after one good epoch, which the command line would not accept.
    exploding = partial(train_job.choose_recipe, decay=1e6)
    monkeypatch.setattr(train_job, "choose_recipe", exploding)
    assert cli(f"{command} --rate 0.01").refused("diverged in epoch 2", "best model")
    assert metrics("run")["diverged"]
    assert load_model("run").metric == metrics("run")["metric"]


def test_compare_lists_and_draws_runs(cli, quick):
    cli(quick, "--out", "$a")
    cli(quick, "--out", "_b$^", "--seed", 1)
    header, first, second = cli("compare $a _b$^ --out both.png").out.splitlines()
    assert "validation" in header
    assert f"{metrics('$a')['test_error']:.2%}" in first
    assert second.startswith("_b$^")
    assert Image.open("both.png").format == "PNG"
    assert cli("compare $a .").refused("not a finished run")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("mlp --data nowhere", ["nowhere does not exist"]),
        ("mlp --epochs 0", ["--epochs", "1 or more"]),
        ("mlp --rate nan", ["--rate", "above 0"]),
        ("mlp --filters 3", ["--filters is for lenet, cnn, alexnet"]),
        ("mlp --layers 3 --units 5,5", ["--layers is 3"]),
        ("mlp --units 10000000000", ["limit of"]),
        ("mlp --size 10", ["--size resizes image files"]),
        ("mlp --data {plants}", ["--target"]),
        ("mlp --data {plants} --target kind --loss absolute", ["cannot regress"]),
        ("cnn --data {plants} --target kind", ["cnn needs images"]),
        ("da --corruption 0.1,0.2", ["--corruption needs one level"]),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(cli, plants, options, words):
    assert cli(f"train {options.format(plants=plants)} --out run").refused(*words)
    assert not Path("run").exists()


def test_run_passes_a_script_or_a_module_its_arguments(tmp_path):
    (tmp_path / "hello.py").write_text("import sys, theano.tensor\nprint(sys.argv[1:])\n")
    for program in (["hello.py"], ["-m", "hello"]):
        command = [sys.executable, "-m", "croton_models", "run", *program, "--help", "-m", "x"]
        printed = subprocess.check_output(command, cwd=tmp_path, text=True)
        assert printed == "['--help', '-m', 'x']\n"


def test_run_returns_the_programs_failure(cli):
    assert cli("run nothing.py").refused("nothing.py")


def test_starting_imports_nothing_slow():
    program = "import sys, croton_models.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "pandas", "matplotlib", "PIL", "croton"} & set(loaded)


def test_a_source_without_its_option_is_pointed_to_it(cli, tmp_path):
    (tmp_path / "photos").mkdir()
    outcome = cli("train cnn photos")
    assert outcome.status == 2
    assert "after --data" in outcome.err and "croton train --help" in outcome.err


def test_first_mistakes_are_told_the_way_out(cli, plants):
    assert all(command in cli("").err for command in ("train", "cluster", "predict"))
    assert cli("cluster -k 2 --data", plants).refused("DATA needs no option")
    Path("book.xlsx").touch()
    assert cli("cluster book.xlsx -k 2").refused("save its sheet as CSV")
    cli("cluster -k 2 --no-pictures", plants)
    assert cli("predict", plants, "runs/cluster").refused("croton predict RUN DATA")
    assert cli("predict runs", plants).refused("not a run's folder")
