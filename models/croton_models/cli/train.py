"""Train a model, and write its best weights, metrics and pictures to a folder."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from croton_models.cli import train_options
from croton_models.cli.arguments import add_device
from croton_models.cli.train_options import TRAINABLE, Options
from croton_models.errors import InputError
from croton_models.recipes import MODELS
from croton_models.run_folder import RunFolder

if TYPE_CHECKING:
    from croton.ranks import Ranks

NOT_SAVED = {"command", "out", "resume", "overwrite", "no_pictures", "device"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models = "; ".join(f"{name}: {meaning}" for name, meaning in TRAINABLE.items())
    parser.usage = "%(prog)s MODEL [--data DATA] [--out DIR] [options]"
    parser.add_argument("model", choices=list(TRAINABLE), metavar="MODEL", help=models)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    earlier = parser.add_mutually_exclusive_group()
    earlier.add_argument("--resume", action="store_true", help="continue the run in DIR")
    earlier.add_argument("--overwrite", action="store_true", help="replace the run in DIR")
    parser.add_argument("--no-pictures", action="store_true", help="draw nothing")
    add_device(parser)
    train_options.add_data_options(parser)
    train_options.add_training_options(parser)
    train_options.add_feature_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from croton_models.cli.together import together

    with together() as ranks:
        train(arguments, ranks)


def train(arguments: argparse.Namespace, ranks: "Ranks") -> None:
    from croton_models.cli.feature_job import FeatureJob
    from croton_models.cli.train_job import Job

    with ExitStack() as claims:
        folder, options = ranks.from_first(open_run, arguments, claims)
        kind = Job if arguments.model in MODELS else FeatureJob
        job = kind(folder, options, arguments.device, ranks, arguments.resume)
        # An earlier run is touched only now that the new one is known to start.
        job.take_over()
        job.run(pictures=not arguments.no_pictures)


def open_run(arguments: argparse.Namespace, claims: ExitStack) -> tuple[RunFolder, Options]:
    """The run's folder, claimed until `claims` closes, and its options."""
    from croton_models.files import read_json, write_json

    options = {name: value for name, value in vars(arguments).items() if name not in NOT_SAVED}
    train_options.check_applicable(options)
    if arguments.out:
        folder = RunFolder(arguments.out)
    else:
        folder = RunFolder.default(arguments.model, latest=arguments.resume)

    claims.enter_context(folder.claimed())
    if arguments.resume and folder.options.exists():
        options = train_options.resumed(read_json(folder.options), options)
    if not folder.results():
        # Written at once, for a run that is killed while its data loads.
        write_json(folder.options, options)
    elif arguments.resume and not (folder.checkpoint.exists() and folder.options.exists()):
        raise InputError(f"cannot resume {folder.path}: its checkpoint or options are gone")
    elif not arguments.resume and not arguments.overwrite:
        raise InputError(
            f"{folder.path} holds an earlier run; pass --resume, --overwrite or another --out"
        )
    return folder, options
