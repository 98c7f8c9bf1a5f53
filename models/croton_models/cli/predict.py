"""Apply a trained model to data, and write labels and probabilities as CSV."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from croton_models.cli.arguments import add_device, add_header, add_output_file, check_output_file
from croton_models.errors import InputError
from croton_models.run_folder import RunFolder
from croton_models.spreadsheet import as_csv

if TYPE_CHECKING:
    from croton_models.data import Examples
    from croton_models.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder, or its model file")
    parser.add_argument("data", metavar="DATA", help="as for training, or one image")
    parser.add_argument("--split", choices=["train", "valid", "test"], help="default: all of DATA")
    parser.add_argument("--memberships", action="store_true", help="add shares in each cluster")
    add_header(parser.add_argument)
    add_output_file(parser, "default: standard output")
    add_device(parser)


def run(arguments: argparse.Namespace) -> None:
    from croton_models.data import read
    from croton_models.data.examples import item_names
    from croton_models.files import write_atomically
    from croton_models.model import load_model

    if RunFolder(Path(arguments.data)).model.exists():
        raise InputError(f"{arguments.data} is a run, which goes first: croton predict RUN DATA")
    check_output_file(arguments)
    model = load_model(arguments.run, arguments.device)
    shape = model.features.shape if len(model.features.shape) == 3 else None
    splits = read(arguments.data, header=arguments.header, image_shape=shape)
    if arguments.split and arguments.split not in splits:
        raise InputError(f"{arguments.data} has no {arguments.split} split")

    rows: list[list] = []
    for split in [arguments.split] if arguments.split else splits:
        header, predictions = predicted(model, splits[split], arguments.memberships)
        names = item_names(splits, split)
        rows += [[name, *row] for name, row in zip(names, predictions, strict=True)]

    content = as_csv([["item", *header], *rows])
    if arguments.out:
        write_atomically(arguments.out, content)
    else:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()


def predicted(model: Model, examples: Examples, memberships: bool) -> tuple[list[str], list[list]]:
    """The names of the columns, and each example's cells."""
    from croton_models.data.targets import Classes

    outputs = model.transform(examples.inputs)
    if memberships:
        shares = model.memberships(examples.inputs)
        header = ["cluster", *(f"membership_{n}" for n in range(shares.shape[1]))]
        pairs = zip(outputs.tolist(), rounded(shares.tolist()), strict=True)
        return header, [[cluster, *row] for cluster, row in pairs]
    if model.clusters:
        return ["cluster"], outputs[:, None].tolist()
    numbers = range(1, outputs.shape[1] + 1)
    if model.target is None:
        return [f"code_{n}" for n in numbers], rounded(outputs.tolist())
    decoded = model.target.decode(outputs)
    if isinstance(model.target, Classes):
        header = ["label", *(f"p_{label}" for label in model.target.labels)]
        rows = zip(decoded.tolist(), rounded(outputs.tolist()), strict=True)
        return header, [[label, *probabilities] for label, probabilities in rows]
    header = ["prediction"] if decoded.ndim == 1 else [f"prediction_{n}" for n in numbers]
    return header, decoded.reshape(outputs.shape).tolist()


def rounded(rows: list[list[float]]) -> list[list[float]]:
    return [[float(f"{value:.7g}") for value in row] for row in rows]  # all that float32 holds
