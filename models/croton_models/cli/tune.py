"""Search for the settings with the least validation error, and train the winner."""

import argparse
from collections.abc import Callable
from pathlib import Path

from croton_models.cli import train_options
from croton_models.cli.arguments import add_device, count, fraction, positive
from croton_models.cli.train_options import Options
from croton_models.errors import InputError
from croton_models.recipes import MODELS

SEARCHED: dict[str, Callable[[str], float]] = {
    "rate": positive,
    "layers": count,
    "units": count,
    "filters": count,
    "corruption": fraction,
}
NOT_OPTIONS = {"command", "trials", "range", "storage", "study", "out", "no_pictures", "device"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [--data DATA] [--trials N] [options of train, which are kept]"
    add = parser.add_argument
    add("model", choices=list(MODELS), metavar="MODEL", help=", ".join(MODELS))
    add("--trials", type=count, default=30, metavar="N", help="in the whole study (default: 30)")
    add(
        "--range",
        type=named_range,
        action="append",
        default=[],
        metavar="NAME=LOW:HIGH",
        help=f"where to look for one of: {', '.join(SEARCHED)}",
    )
    add("--storage", metavar="URL", help="postgresql://USER@HOST/DATABASE (default: DIR/study.db)")
    add("--study", metavar="NAME", help="default: the model and the name of the data")
    add("--out", type=Path, metavar="DIR", help="default: runs/tune-NAME")
    add("--no-pictures", action="store_true", help="draw nothing")
    add_device(parser)
    train_options.add_data_options(parser)
    train_options.add_training_options(parser)


def run(arguments: argparse.Namespace) -> None:
    options = {name: value for name, value in vars(arguments).items() if name not in NOT_OPTIONS}
    ranges = dict(arguments.range)
    train_options.check_applicable(options | ranges)
    names = [name for name in SEARCHED if is_open(name, options)]
    if fixed := [name for name in ranges if name not in names]:
        raise InputError(f"--range {fixed[0]} is of no use, as another option settles it")
    if not names:
        raise InputError("the options settle all that could be searched; use croton train")
    try:
        from croton_models.cli.tune_job import TuneJob
    except ModuleNotFoundError:
        raise InputError('tuning needs an extra: pip install ".[tune]" in a clone') from None
    TuneJob(arguments, options, names, ranges).run()


def is_open(name: str, options: Options) -> bool:
    """Whether the model has this setting, and no option settles it."""
    listed = [options.get(each, ()) for each in ("units", "corruption")]
    if name == "layers" and max(map(len, listed)) > 1:
        return False
    return name not in options and options["model"] in train_options.TAKEN_BY.get(name, MODELS)


def named_range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, bounds = text.partition("=")
    if name not in SEARCHED or bounds.count(":") != 1:
        wanted = f"NAME=LOW:HIGH, with one of {', '.join(SEARCHED)}"
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")
    low, high = map(SEARCHED[name], bounds.split(":"))
    if low > high:
        raise argparse.ArgumentTypeError(f"{text!r} must give the lower bound first")
    return name, (low, high)
