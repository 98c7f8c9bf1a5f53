"""Set finished runs side by side."""

import argparse
import logging
from pathlib import Path

from croton_models.cli.arguments import add_output_file, check_output_file
from croton_models.columns import aligned
from croton_models.errors import InputError
from croton_models.metrics import format_error
from croton_models.run_folder import RunFolder

log = logging.getLogger(__name__)

HEADER = ["run", "model", "data", "parameters", "best epoch", "validation", "test", "seconds"]
TEXT_COLUMNS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's folder")
    add_output_file(parser, "also draw the runs, as a PNG")


def run(arguments: argparse.Namespace) -> None:
    from croton_models.files import read_json

    if arguments.out and arguments.out.suffix.lower() != ".png":
        raise InputError(f"--out draws a PNG, so {arguments.out} should end in .png")
    check_output_file(arguments)
    runs, table = {}, [HEADER]
    for path in arguments.runs:
        file = RunFolder(path).metrics
        if not file.exists():
            raise InputError(f"{path} is not a finished run: it has no {file.name}")
        runs[str(path)] = read_json(file)
        try:
            table.append([str(path), *summary(runs[str(path)])])
        except (KeyError, TypeError):
            raise InputError(f"{file} was not written by croton train") from None
    if len({(metrics["data"], metrics["metric"]) for metrics in runs.values()}) > 1:
        log.warning("these runs differ in their data or in what their error measures")

    print(*aligned(table, TEXT_COLUMNS), sep="\n")
    if arguments.out:
        from croton_models.pictures import charts
        from croton_models.pictures.canvas import save

        save(charts.comparison(runs), arguments.out)


def summary(metrics: dict) -> list[str]:
    return [
        metrics["model"] + " (diverged)" * metrics["diverged"],
        metrics["data"],
        f"{metrics['parameters']:,}",
        f"{metrics['best_epoch']} of {len(metrics['history'])}",
        format_error(metrics["validation_error"], metrics["metric"]),
        format_error(metrics["test_error"], metrics["metric"]),
        f"{metrics['seconds']:.1f}",
    ]
