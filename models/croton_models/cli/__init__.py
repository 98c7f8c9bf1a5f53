"""The `croton` command.

Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`, whose docstring is
its help. It imports what is slow inside `run`.
"""

import argparse
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from croton_models.cli import bench, cluster, compare, emit, predict, run, train, tune
from croton_models.errors import BenchmarkFailed, Diverged, InputError

COMMANDS = {
    "train": train,
    "tune": tune,
    "cluster": cluster,
    "predict": predict,
    "compare": compare,
    "bench": bench,
    "emit": emit,
    "run": run,
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # A misspelt option is repeated with its value, which may be the URL of a database.
        message = re.sub(r"://.*\S", "://...", message)
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments, extra = parser.parse_known_args(argv)
    if arguments.command is None:
        parser.exit(2, parser.format_help())
    if extra:
        parser.prog += f" {arguments.command}"
        hint = "; DATA needs no option before it" if "--data" in extra else ""
        if arguments.command in ("train", "tune") and os.path.exists(extra[0]):
            hint = "; a source goes after --data"
        parser.error(f"unrecognized arguments: {' '.join(extra)}{hint}")
    if arguments.command == "run":  # A user's own program keeps its tracebacks and its logging.
        return run.run(arguments)
    notes = logging.StreamHandler()
    logging.getLogger("croton_models").addHandler(notes)
    notes.setFormatter(logging.Formatter("note: %(message)s"))
    try:
        COMMANDS[arguments.command].run(arguments)
    except BrokenPipeError:  # As in `croton predict ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, Diverged, BenchmarkFailed) as error:
        return fail(str(error))
    except OSError as error:
        return fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        return fail(f"out of memory ({error}); try a smaller --batch, model or data set")
    except KeyboardInterrupt as interrupt:
        return fail(str(interrupt) or "interrupted", status=130)
    finally:
        logging.getLogger("croton_models").removeHandler(notes)
    return 0


def build_parser() -> Parser:
    parser = Parser(prog="croton", description="Train models through croton's graph compiler.")
    parser.add_argument("--version", action="version", version=f"croton {version('croton')}")
    commands = parser.add_subparsers(dest="command")
    for name, module in COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    return parser


def fail(message: str, status: int = 1) -> int:
    print("croton:", *message.splitlines(), file=sys.stderr)
    return status
