"""Run a Theano program on croton, unchanged."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (SCRIPT | -m MODULE) [ARGS]"
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="a module, and its ARGS"
    )
    parser.add_argument("script", nargs=argparse.REMAINDER, help="a Python file, and its ARGS")
    parser.set_defaults(usage_error=parser.error)


def run(arguments: argparse.Namespace) -> None:
    if not arguments.module and not arguments.script:
        arguments.usage_error("give a script, or -m and a module")
    from croton import compat

    compat.run(
        ["-m", *arguments.module, *arguments.script] if arguments.module else arguments.script
    )
