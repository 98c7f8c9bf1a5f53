"""Run a Theano program on croton, unchanged."""

import argparse
from argparse import REMAINDER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (SCRIPT | -m MODULE) [ARGS]"
    parser.add_argument("-m", dest="module", nargs=REMAINDER, help="a module, and its ARGS")
    parser.add_argument("script", nargs=REMAINDER, help="a Python file, and its ARGS")


def run(arguments: argparse.Namespace) -> int:
    from croton.compat import run as run_program

    module = [] if arguments.module is None else ["-m", *arguments.module]
    return run_program([*module, *arguments.script])
