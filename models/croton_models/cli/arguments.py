"""Types and options that subcommands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from croton_models.errors import InputError

Number = TypeVar("Number", int, float)


def number(
    kind: Callable[[str], Number], accepts: Callable[[Number], bool], wanted: str
) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        try:
            if accepts(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return parse


def several(parse: Callable[[str], Number]) -> Callable[[str], list[Number]]:
    return lambda text: [parse(item) for item in text.split(",")]


count = number(int, lambda n: n >= 1, "a whole number of 1 or more")
whole = number(int, lambda n: 0 <= n < 2**32, "a whole number from 0 to 2**32 - 1")
positive = number(float, lambda x: 0 < x < 1e38, "a float32 above 0")
factor = number(float, lambda x: 0 < x <= 1, "a factor above 0 and at most 1")
weight = number(float, lambda x: 0 <= x < math.inf, "a number of 0 or more")
fraction = number(float, lambda x: 0 <= x < 1, "a fraction of at least 0 and under 1")


def image_size(text: str) -> list[int]:
    """[height, width], from 50 or 64x48."""
    width, _, height = text.lower().partition("x")
    return [count(height or width), count(width)]


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=["cpu", "cuda", "cuda-emulator"], help="where to compute (default: cpu)"
    )


def add_header(add: Callable[..., object]) -> None:
    add("--header", type=whole, metavar="ROW", help="the row of a CSV's column names; 0 for none")


def add_output_file(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE", help=what)
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")


def check_output_file(arguments: argparse.Namespace) -> None:
    path = arguments.out
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder; --out needs a file name")
    if path.exists() and not arguments.overwrite:
        raise InputError(f"{path} exists; pass --overwrite to replace it")
    path.parent.mkdir(parents=True, exist_ok=True)
