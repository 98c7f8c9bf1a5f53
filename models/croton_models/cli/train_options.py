"""The options of `croton train`: what they are, which models take them, and their saved copy."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from croton_models.cli.arguments import (
    add_header,
    count,
    factor,
    fraction,
    image_size,
    positive,
    several,
    weight,
    whole,
)
from croton_models.dictionaries import settings as features
from croton_models.errors import InputError
from croton_models.recipes import CHOICES, MODELS

Options = dict[str, Any]  # Only those that were given, as JSON.

TRAINABLE = MODELS | {features.MODEL: "a dictionary of patches, under a linear classifier"}
SUPERVISED = TRAINABLE.keys() - {"da"}
HIDDEN = MODELS.keys() - {"logreg"}
TAKEN_BY = {
    **dict.fromkeys(["task", "loss", "labels", "l2"], SUPERVISED),
    **dict.fromkeys(["units", "activation"], HIDDEN),
    **dict.fromkeys(["layers", "dropout"], HIDDEN & SUPERVISED),
    **dict.fromkeys(["corruption", "sparsity"], frozenset({"da", "sda"})),
    **dict.fromkeys(vars(features.FeatureSettings()), frozenset({features.MODEL})),
    "unlabelled": {"da", "sda", features.MODEL},
    **dict.fromkeys(["pretrain_epochs", "pretrain_rate"], frozenset({"sda"})),
    "filters": {"lenet", "cnn", "alexnet"},
}
MAY_MOVE = {"data", "unlabelled"}  # Their checksum is compared instead.
MAY_CHANGE_ON_RESUME = {"epochs", *MAY_MOVE}


def add_data_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data", argument_default=argparse.SUPPRESS).add_argument
    add(
        "--data",
        type=source,
        help="mnist-sample (default), mnist, a folder of images or IDX files, an .npz or a CSV",
    )
    add("--size", type=image_size, metavar="WxH", help="resize image files to this")
    add("--target", metavar="COLUMN", help="the column of a CSV to predict")
    add_column_options(add)


def add_column_options(add: Callable[..., object]) -> None:
    add_header(add)
    add("--ignore", action="append", metavar="COLUMN", help="leave it out; repeat for more columns")
    add("--categorical", action="append", metavar="COLUMN", help="make this column one-hot")
    add(
        "--ordinal",
        action="append",
        metavar="COLUMN[=LOW,..,HIGH]",
        help="rank this column's categories, alphabetically or in the order given",
    )


def add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model", argument_default=argparse.SUPPRESS).add_argument
    add("--task", choices=["classify", "regress"], help="default: as the target suggests")
    add("--loss", choices=CHOICES["loss"], help="for a numeric target (default: squared)")
    add("--layers", type=count, metavar="N", help="the number of hidden layers")
    add("--units", type=several(count), metavar="N[,N..]", help="in each hidden layer")
    add("--filters", type=several(count), metavar="N[,N..]", help="in each convolution layer")
    add("--activation", choices=CHOICES["activation"])
    add("--dropout", type=fraction, metavar="P", help="the fraction of hidden units to drop")
    add("--l2", type=weight, metavar="X", help="weight decay: the cost of a squared weight")

    add = parser.add_argument_group("training", argument_default=argparse.SUPPRESS).add_argument
    add("--epochs", type=count, metavar="N", help="at most this many passes over the data")
    add("--patience", type=count, metavar="N", help="epochs before early stopping may end the run")
    add("--batch", type=count, metavar="N", help="rows in a step")
    add("--optimiser", "--optimizer", choices=CHOICES["optimiser"], type=str.lower)
    add("--rate", "--lr", type=positive, metavar="X", help="the learning rate of the first epoch")
    add("--decay", type=factor, metavar="X", help="multiplies the rate after each epoch")
    add("--seed", type=whole, metavar="S", help="for splits, weights, order and noise")
    add("--labels", type=count, metavar="N", help="keep only N of the training labels")

    add = parser.add_argument_group("da and sda", argument_default=argparse.SUPPRESS).add_argument
    add("--corruption", type=several(fraction), metavar="P[,P..]", help="fraction of inputs zeroed")
    add("--sparsity", type=weight, metavar="X", help="the weight of a sparsity penalty, such as 1")
    add(
        "--unlabelled", "--unlabeled", type=source, metavar="DATA", help="more inputs to learn from"
    )
    add("--pretrain-epochs", type=whole, metavar="N", help="for each layer of sda")
    add("--pretrain-rate", type=positive, metavar="X", help="the learning rate of pre-training")


def add_feature_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(features.MODEL, argument_default=argparse.SUPPRESS).add_argument
    add("--method", choices=features.METHODS, help="of learning the dictionary (default: kmeans)")
    add("--centroids", type=count, metavar="K", help="the dictionary's size (default: 400)")
    add("--iterations", type=count, metavar="N", help="of learning it")
    add("--patch", type=count, metavar="SIDE", help="in pixels (default: 6)")
    add("--patches", type=count, metavar="N", help="to learn from (default: 400000)")
    add("--no-whitening", action="store_true", help="only centre the patches")
    add("--penalty", type=positive, metavar="X", help="on L1, for --method sparse (default: 1)")
    add("--stride", type=count, metavar="N", help="between encoded patches (default: 1)")
    add("--code", choices=features.CODES, help="default: triangle for kmeans, else threshold")
    add("--alpha", type=weight, metavar="X", help="of the threshold or lasso code (default: 0.25)")


def column_options(options: Options) -> Options:
    """As `fit_features` takes them."""
    orders = (text.partition("=") for text in options.get("ordinal") or [])
    return {
        "ordinal": {name: order.split(",") if order else [] for name, _, order in orders},
        "categorical": options.get("categorical") or [],
        "ignore": options.get("ignore") or [],
    }


def source(text: str) -> str:
    """A path is made absolute, so that a run can be resumed from anywhere."""
    return str(Path(text).absolute()) if Path(text).exists() else text


def check_applicable(options: Options) -> None:
    for name in options:
        if options["model"] not in TAKEN_BY.get(name, TRAINABLE):
            models = ", ".join(model for model in TRAINABLE if model in TAKEN_BY[name])
            raise InputError(f"{flag(name)} is for {models}, not for {options['model']}")
    if "loss" in options and options.get("task") == "classify":
        raise InputError("--loss is for numeric targets, and cannot go with --task classify")


def resumed(saved: Options, given: Options) -> Options:
    """The options of a run that continues. Those not given again keep their saved values."""
    for name, value in given.items():
        if name not in MAY_CHANGE_ON_RESUME and saved.get(name) != value:
            before = saved.get(name, "the default")
            raise InputError(f"cannot resume with {flag(name)} {value}: the run used {before}")
    return saved | given


def as_words(options: Options) -> list[str]:
    """The command line that gives these options."""
    words = [options["model"]] if "model" in options else []
    for name, value in options.items():
        if name in ("ignore", "categorical", "ordinal"):
            texts = value
        elif name == "size":
            texts = [f"{value[1]}x{value[0]}"]
        else:
            texts = [",".join(map(str, value)) if isinstance(value, list) else str(value)]
        for text in texts if name != "model" else ():
            words += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    return words


def flag(name: str) -> str:
    return "the model" if name == "model" else "--" + name.replace("_", "-")
