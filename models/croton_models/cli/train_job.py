"""One run of `croton train`, from its options to its results."""

import sys
from functools import partial
from pathlib import Path

from croton.ranks import ALONE, Ranks
from croton_models.checkpoints import Checkpoints
from croton_models.cli.train_options import Options, column_options
from croton_models.data import Dataset, prepare, read
from croton_models.data.features import is_table
from croton_models.data.sharing import held_out_on_first, share_out
from croton_models.data.targets import Classes
from croton_models.errors import Diverged, InputError
from croton_models.files import write_json
from croton_models.metrics import format_error, measure
from croton_models.recipes import choose_recipe
from croton_models.run_folder import RunFolder
from croton_models.training import Stage, Training

DEFAULT_DATA = "mnist-sample"
DATA_OPTIONS = {
    "data", "size", "header", "target", "ignore", "categorical", "ordinal",
    "task", "labels", "unlabelled",
}  # fmt: skip


class Job:
    """All ranks compute. Only the first touches a file."""

    def __init__(
        self,
        folder: RunFolder,
        options: Options,
        device: str | None,
        ranks: Ranks = ALONE,
        resume: bool = False,
    ) -> None:
        self.folder, self.options, self.ranks, self.resume = folder, options, ranks, resume
        self.source = options.get("data", DEFAULT_DATA)
        data = share_out(partial(load_data, self.source, options), ranks)
        self.start(data, settings_among(options), device)

    def start(self, data: Dataset, settings: Options, device: str | None) -> None:
        self.training = Training(choose_recipe(data=data, **settings), data, device=device)
        self.checkpoints = Checkpoints(self.folder, self.training, data, self.training.model.save)

    def take_over(self) -> None:
        """Replace the folder's earlier run, or continue it."""
        _ = self.training.stages[-1].descent  # Refuses a batch or a device while nothing is lost.
        if not self.resume:
            self.ranks.from_first(self.folder.clear)
        if self.ranks.from_first(self.folder.checkpoint.exists):
            self.training.restore(*self.ranks.from_first(self.checkpoints.read))
        self.ranks.from_first(write_json, self.folder.options, self.options)

    def run(self, pictures: bool) -> None:
        on_first = self.ranks.on_first
        print(self.describe(), flush=True)
        try:
            for stage in self.training.epochs(show_progress=sys.stderr.isatty()):
                on_first(self.checkpoints.save_if_due)
                print(self.describe_epoch(stage), flush=True)
        except KeyboardInterrupt:
            on_first(self.checkpoints.save_best_model)
            raise KeyboardInterrupt(
                f"interrupted; continue with: croton train {self.training.recipe.model} "
                f"--resume --out {self.folder.path}"
            ) from None
        except Diverged as error:
            if not self.training.best_weights:
                on_first(self.folder.clear)  # There is no result, and the next try may want it.
                raise
            on_first(self.checkpoints.save_best_model)
            self.report(diverged=True)
            raise Diverged(f"{error}. The best model so far is in {self.folder.model}") from None
        on_first(self.checkpoints.save)
        metrics = self.report(diverged=False)
        if pictures:
            on_first(self.draw, held_out_on_first(self.training.data), metrics)
        print(f"saved in {self.folder.path}")

    def draw(self, data: Dataset, metrics: dict) -> None:
        from croton_models.pictures.run import draw_run

        draw_run(self.training.model, data, metrics, self.folder)

    def measure(self) -> dict:
        return measure(self.training)

    def report(self, diverged: bool) -> dict:
        metrics = {"data": Path(self.source).name, "diverged": diverged, **self.measure()}
        self.ranks.from_first(write_json, self.folder.metrics, metrics)
        valid, test = (
            format_error(metrics[name], metrics["metric"])
            for name in ("validation_error", "test_error")
        )
        print(
            f"best epoch {metrics['best_epoch']}: validation error {valid}, test error {test} "
            f"on {metrics['test_rows']:,} rows, in {metrics['seconds']:.1f} s"
        )
        return metrics

    def describe(self) -> str:
        data, recipe = self.training.data, self.training.recipe
        splits = {"training": data.train, "validation": data.valid, "test": data.test}
        rows = ", ".join(f"{len(split):,} {name}" for name, split in splits.items() if split)
        if isinstance(data.target, Classes):
            aim = f"{len(data.target.labels)} classes"
        else:
            aim = f"judged by {self.training.model.metric}"
        return (
            f"{recipe.model} on {Path(self.source).name}: {rows} rows of "
            f"{'x'.join(map(str, data.features.shape))} inputs, {aim}\n"
            f"{'the published recipe: ' if recipe.as_published else ''}{recipe.optimiser}, "
            f"rate {recipe.rate:.3g}, batch {recipe.batch}, up to epoch {recipe.epochs}"
            f"{f', on {self.ranks.size} ranks' * (self.ranks.size > 1)}"
        )

    def describe_epoch(self, stage: Stage) -> str:
        entry = stage.progress.history[-1]
        line = f"epoch {entry['epoch']:3}  cost {entry['training_cost']:.5g}"
        if "validation_error" in entry:
            error = format_error(entry["validation_error"], self.training.model.metric)
            is_best = entry["epoch"] == stage.progress.best_epoch
            line = f"{line:<26} validation error {error}{' (best)' * is_best}"
        return f"{stage.name}: {line}" if len(self.training.stages) > 1 else line


def settings_among(options: Options) -> Options:
    """The options that are not about the data, as `choose_recipe` takes them."""
    return {name: value for name, value in options.items() if name not in DATA_OPTIONS}


def load_data(source: str, options: Options) -> Dataset:
    splits = read(
        source,
        target=options.get("target"),
        header=options.get("header"),
        image_shape=options.get("size"),
        longest_side=227 if options["model"] == "alexnet" else 64,
    )
    inputs = next(iter(splits.values())).inputs
    shape = None if is_table(inputs) else inputs.shape[1:]
    if "size" in options and list(shape or ())[1:] != options["size"]:
        raise InputError(f"--size resizes image files, and {source} is not a folder of them")
    unlabelled = None
    if "unlabelled" in options:
        # Only its training split: pre-training must not see the rows that it is tested on.
        extra = read(options["unlabelled"], header=options.get("header"), image_shape=shape)
        unlabelled = extra.get("train", next(iter(extra.values()))).inputs
    return prepare(
        splits,
        supervised=options["model"] != "da",
        task="regress" if "loss" in options else options.get("task"),
        labels=options.get("labels"),
        unlabelled=unlabelled,
        seed=options.get("seed", 0),
        **column_options(options),
    )
