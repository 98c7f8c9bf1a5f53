import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import optuna
import pytest
from optuna.trial import TrialState
from PIL import Image

from croton_kernels.cpu import jit
from croton_models.cli import build_parser, tune
from croton_models.cli.train_options import as_words
from croton_models.descent import Descent
from croton_models.model import Model
from croton_models.recipes import Recipe
from croton_models.tuning import storage
from croton_models.tuning.space import Space

PASSWORD = "sesame-0pens"


@pytest.fixture
def quick(plants):
    """Only the rate is searched, so the trials share their kernels."""
    return f"tune logreg --data {plants} --target size --epochs 4 --out run --no-pictures"


def trials(url="sqlite:///run/study.db"):
    return optuna.load_study(study_name=None, storage=url).trials


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def test_a_search_beats_poor_defaults_and_its_command_repeats_the_winner(cli, quick, monkeypatch):
    scored, score = [], Model.score
    monkeypatch.setattr(Model, "score", lambda m, rows: scored.append(rows) or score(m, rows))
    command = quick.removesuffix(" --no-pictures")
    outcome = cli(f"{command} --trials 16 --optimiser sgd --range rate=0.001:1e6 --ignore kind")
    assert outcome.status == 0

    ends = {state: [t for t in trials() if t.state == state] for state in TrialState}
    assert ends[TrialState.PRUNED] and ends[TrialState.FAIL]
    assert "failed: training diverged" in outcome.out
    default, best = trials()[0], min(trial.value for trial in ends[TrialState.COMPLETE])
    assert default.user_attrs["options"] == {}
    assert metrics("run/best")["validation_error"] == best < default.value

    # The last rows to be scored are the test split's, and no others are.
    assert sum((rows.targets == scored[-1].targets).all() for rows in scored) == 1
    assert outcome.out.count("test error") == 1
    assert Image.open("run/search.png").format == "PNG"
    assert cli("", *shlex.split(Path("run/command.txt").read_text())[1:], "--out", "a").status == 0
    models = (Path(folder, "model.safetensors").read_bytes() for folder in ("a", "run/best"))
    assert len(set(models)) == 1


def test_a_new_rate_compiles_nothing(cli, quick, monkeypatch):
    cli(quick, "--trials", 1)
    monkeypatch.setattr(jit, "object_code", None)
    assert cli(quick, "--trials", 3).status == 0
    assert len({trial.params["rate"] for trial in trials()}) == 3


def test_an_interrupted_search_continues(cli, quick, monkeypatch):
    run_epoch, epochs = Descent.run_epoch, iter(range(1000))

    def interrupted(*arguments):
        if next(epochs) == 9:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    monkeypatch.setattr(Descent, "run_epoch", interrupted)
    assert cli(quick, "--trials", 4).refused("same command continues")
    assert "with 2 of 4 trials done" in cli(quick, "--trials", 4).out
    assert [trial.state.name[0] for trial in trials()] == list("CCFCC")
    assert cli(quick, "--seed", 1).refused("begun with other data, seed")


@pytest.mark.filterwarnings("ignore:.*[Hh]eartbeat")
def test_the_trial_of_a_killed_worker_is_made_up_for(cli, quick, monkeypatch):
    cli(quick, "--trials", 1)
    database = optuna.storages.RDBStorage("sqlite:///run/study.db", heartbeat_interval=1)
    orphan = optuna.load_study(study_name=None, storage=database).ask()
    database.record_heartbeat(orphan._trial_id)
    monkeypatch.setattr(storage, "PRESUMED_DEAD", 1)
    assert cli(quick, "--trials", 2).status == 0
    assert [trial.state.name for trial in trials()] == ["COMPLETE", "FAIL", "COMPLETE"]


def test_a_worker_goes_on_after_its_trial_was_given_up(cli, quick, monkeypatch):
    run_epoch, epochs = Descent.run_epoch, iter(range(1000))

    def suspended(*arguments):
        if next(epochs) == 1:
            study = optuna.load_study(study_name=None, storage="sqlite:///run/study.db")
            study.tell(0, state=TrialState.FAIL)
        return run_epoch(*arguments)

    monkeypatch.setattr(Descent, "run_epoch", suspended)
    assert cli(quick, "--trials", 1).status == 0
    assert [trial.state.name for trial in trials()] == ["FAIL", "COMPLETE"]


def test_the_architecture_is_searched_within_the_ranges(cli, plants):
    ranges = "--range layers=2:2 --range units=3:5 --range corruption=0.4:0.5"
    command = f"tune sda --data {plants} --target kind --epochs 1 --pretrain-epochs 0 --rate 0.01"
    assert cli(f"{command} {ranges} --trials 1 --no-pictures").status == 0
    recipe = metrics("runs/tune-sda-plants/best")["recipe"]
    assert (recipe["units"], recipe["corruption"], recipe["rate"]) == ([5, 5], [0.4], 0.01)


def test_filters_keep_their_proportions_and_groups():
    recipe = Recipe(model="alexnet", filters=(96, 256, 384, 384, 256))
    options = Space(recipe, ["filters"], {}).options({"filters": 49})
    assert options == {"filters": [48, 130, 196, 196, 130]}


def test_options_survive_as_a_command_line():
    words = ["cnn", "--size", "8x6", "--ignore=-a", "--ignore", "$(b) c", "--filters", "3,4"]
    given = vars(build_parser().parse_args(["tune", *words]))
    assert as_words({name: given[name] for name in given if name not in tune.NOT_OPTIONS}) == words


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--range rate=1:0.1", ["lower bound first"]),
        ("--range rate=0:1", ["above 0"]),
        ("--range batch=1:2", ["one of rate, layers"]),
        ("--range units=1:2", ["--units is for"]),
        ("--range rate=1:2 --rate 1", ["another option settles it"]),
        ("--rate 1", ["use croton train"]),
        ("--range rate=1e30:1e31 --optimiser sgd --trials 2", ["every trial failed", "diverged"]),
        (f"--storge postgresql://me:{PASSWORD}@127.0.0.1/db", ["unrecognized"]),
        (f"--storage postgresql://me:a@{PASSWORD}@127.0.0.1/db", ["%40"]),
        (f"--storage postgresql://me:{PASSWORD}/db", ["needs a URL"]),
    ],
)
def test_a_mistake_gets_one_line(cli, quick, options, words):
    outcome = cli(f"{quick} {options}")
    assert outcome.refused(*words)
    assert PASSWORD not in outcome.out + outcome.err


@pytest.fixture(scope="module")
def postgresql():
    """The URL of a real server on loopback, which `.ci/run` installs."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        pytest.skip("needs Debian's postgresql")
    user = "postgres" if os.getuid() == 0 else None  # The server refuses to run as root.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=me", "--auth=scram-sha-256", "--pwfile=password", "--no-sync")
        run("pg_ctl", "start", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "-l", "log")
        yield f"postgresql://me:{PASSWORD}@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "-m", "fast")


@pytest.mark.parametrize("server", [None, "postgresql"])
def test_two_workers_that_start_together_share_a_study(cli, quick, server, request):
    url = server and request.getfixturevalue(server)
    command = [sys.executable, "-m", "croton_models", *quick.split(), "--trials", "12"]
    command += ["--storage", url] if url else []
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    workers = [subprocess.Popen(command, **pipes) for _ in range(2)]
    outputs = [worker.communicate()[0] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0], outputs
    assert outputs[0].splitlines()[-4:] == outputs[1].splitlines()[-4:]
    found = trials(url.replace(":", "+psycopg:", 1)) if url else trials()
    assert sum(output.count("\ntrial  ") for output in outputs) == len(found) < 14
    assert len({trial.params["rate"] for trial in found}) == len(found) >= 12
    written = [path.read_bytes() for path in Path("run").rglob("*") if path.is_file()]
    assert PASSWORD.encode() not in b"".join([*written, *map(str.encode, outputs)])


def test_a_refused_password_is_not_shown(cli, quick, postgresql):
    outcome = cli(quick, "--storage", postgresql.replace(PASSWORD, f"not-{PASSWORD}"))
    assert outcome.refused("authentication failed")
    assert PASSWORD not in outcome.out + outcome.err
