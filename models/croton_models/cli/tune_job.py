"""One worker of `croton tune`, from its options to its results."""

import argparse
import io
import shlex
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from filelock import FileLock
from optuna.trial import FrozenTrial, TrialState

from croton.ranks import ALONE
from croton_models.cli import train
from croton_models.cli.train_job import DEFAULT_DATA, load_data, settings_among
from croton_models.cli.train_options import MAY_MOVE, Options, as_words
from croton_models.errors import InputError
from croton_models.files import read_json, write_atomically
from croton_models.metrics import format_error
from croton_models.recipes import choose_recipe
from croton_models.run_folder import RUNS, RunFolder
from croton_models.training import Training
from croton_models.tuning.search import Search
from croton_models.tuning.space import Ranges, Space
from croton_models.tuning.storage import opened_study, postgresql_server, sqlite_file


class TuneJob:
    def __init__(
        self, arguments: argparse.Namespace, options: Options, names: list[str], ranges: Ranges
    ) -> None:
        """`options` hold for every trial, and `names` are searched."""
        self.arguments, self.options = arguments, options
        source = options.get("data", DEFAULT_DATA)
        self.name = arguments.study or f"{arguments.model}-{Path(source).stem}"
        self.path = arguments.out or RUNS / f"tune-{self.name}"
        server = arguments.storage
        self.url = (
            sqlite_file(self.path / "study.db") if server is None else postgresql_server(server)
        )

        data = load_data(source, options)
        kept = {name: value for name, value in options.items() if name not in MAY_MOVE}
        self.subject = {"data": data.checksum(), **kept}
        self.data = replace(data, test=None)
        # What no trial could run with is refused here, before it fails them all.
        usual = self.training({})
        _ = usual.stages[-1].descent
        self.space, self.metric = Space(usual.recipe, names, ranges), usual.model.metric

    def training(self, chosen: Options) -> Training:
        recipe = choose_recipe(data=self.data, **settings_among(self.options | chosen))
        return Training(recipe, self.data, device=self.arguments.device)

    def run(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with opened_study(self.url, self.name, self.subject) as study:
            search = Search(study, self.space, self.training)
            print(self.describe(len(search.trials)), flush=True)
            try:
                for trial in search.run(self.arguments.trials):
                    print(self.describe_trial(trial, search.winner), flush=True)
            except KeyboardInterrupt:
                raise KeyboardInterrupt("interrupted; the same command continues") from None
            trials, winner = search.trials, search.winner
        if winner is None:
            raise InputError(f"every trial failed; the last: {trials[-1].user_attrs['failure']}")
        with FileLock(self.path / ".lock"):  # Workers may share the folder.
            self.conclude(trials, winner)

    def conclude(self, trials: list[FrozenTrial], winner: FrozenTrial) -> None:
        ends = Counter(trial.state for trial in trials)
        print(
            f"trial {winner.number} is the best of {len(trials)}, of which "
            f"{ends[TrialState.PRUNED]} were pruned and {ends[TrialState.FAIL]} failed",
            flush=True,
        )
        options = self.options | winner.user_attrs["options"]
        folder = RunFolder(self.path / f"trial-{winner.number}")
        metrics = self.train_again(options, folder)
        (self.path / "best").unlink(missing_ok=True)
        (self.path / "best").symlink_to(folder.path.name)
        device = {"device": self.arguments.device} if self.arguments.device else {}
        command = shlex.join(["croton", "train", *as_words(options | device)])
        write_atomically(self.path / "command.txt", f"{command}\n".encode())
        if not self.arguments.no_pictures:
            from croton_models.pictures.canvas import save
            from croton_models.pictures.search import search

            save(search(trials, winner, self.name, self.metric), self.path / "search.png")
        valid, test = (self.error(metrics[name]) for name in ("validation_error", "test_error"))
        print(f"validation error {valid}, test error {test} on {metrics['test_rows']:,} rows")
        print(f"repeat it with: {command}\nsaved in {self.path / 'best'}")

    def train_again(self, options: Options, folder: RunFolder) -> dict:
        """The winner's metrics. Trials keep no weights, as another machine may have run them."""
        if not (folder.metrics.exists() and read_json(folder.options) == options):
            given = dict(device=self.arguments.device, no_pictures=self.arguments.no_pictures)
            run = argparse.Namespace(
                **options, **given, out=folder.path, resume=True, overwrite=False
            )
            with redirect_stdout(io.StringIO()):
                train.train(run, ALONE)
        return read_json(folder.metrics)

    def describe(self, done: int) -> str:
        ranges = self.space.ranges.items()
        bounds = ", ".join(f"{name} {low:.4g} to {high:.4g}" for name, (low, high) in ranges)
        return f"study {self.name}, with {done} of {self.arguments.trials} trials done: {bounds}"

    def describe_trial(self, trial: FrozenTrial, winner: FrozenTrial | None) -> str:
        settings = " ".join(as_words(trial.user_attrs["options"])) or "the defaults"
        if trial.state == TrialState.PRUNED:
            outcome = f"pruned after epoch {trial.last_step}, at {self.error(trial.value)}"
        elif trial.state == TrialState.FAIL:
            outcome = f"failed: {trial.user_attrs['failure']}"
        else:
            is_best = winner is not None and winner.number == trial.number
            outcome = f"validation error {self.error(trial.value)}{' (best)' * is_best}"
        return f"trial {trial.number:3}  {settings:<40}  {outcome}"

    def error(self, value: float | None) -> str:
        return format_error(value, self.metric)
