"""Time kernels and training steps, beside NumPy, PyTorch, JAX and scikit-learn."""

import argparse
import logging
import os
import shutil
import sys
from collections.abc import Callable, Collection
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from croton_models.bench.peers import GPU_PEERS, PEERS
from croton_models.cli.arguments import add_device, count, positive
from croton_models.errors import BenchmarkFailed, InputError

if TYPE_CHECKING:
    from croton_models.bench.case import Case
    from croton_models.bench.results import Report

log = logging.getLogger(__name__)

DTYPE_BYTES = {"float32": 4, "float64": 8}
RESULTS, RATIOS, ROOFLINE = "results.json", "ratios.png", "roofline.png"
COPIES = 8  # Each engine holds the arrays, some for two variants.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "cases",
        nargs="*",
        metavar="CASE",
        help="kernels, steps (these two by default), corners, or a case such as gemm:m=64,n=3000",
    )
    add("--list", action="store_true", help="show the cases and their fields")
    add("--dtype", type=among(DTYPE_BYTES), default=["float32"], help="float32, float64 or both")
    add_device(parser)
    add("--peers", type=among([*PEERS, "none"]), metavar="PEER,..", help=", ".join(PEERS))
    add(
        "--python",
        type=interpreter,
        action="append",
        default=[],
        metavar="PEER=PATH",
        help="the Python that has a peer, if not this one; once for each",
    )
    add("--torch-compile", action="store_true", help="try torch.compile too, which takes minutes")
    add("--rounds", type=count, default=5, metavar="N", help="turns for each engine (default: 5)")
    add("--seconds", type=positive, default=0.1, metavar="S", help="of a turn (default: 0.1)")
    add("--out", type=Path, metavar="DIR", help=f"write {RESULTS}, {RATIOS} and {ROOFLINE}")
    add("--overwrite", action="store_true", help="replace the results in DIR")
    add("--compare", type=Path, metavar="EARLIER", help=f"an earlier {RESULTS}, or its folder")


def among(names: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = list(dict.fromkeys(text.split(",")))
        if unknown := [name for name in chosen if name not in names]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(names)}")
        return chosen

    return parse


def interpreter(text: str) -> tuple[str, str]:
    peer, _, path = text.partition("=")
    if peer not in PEERS or not path:
        raise argparse.ArgumentTypeError(f"write PEER=PATH, with a peer among {', '.join(PEERS)}")
    if not (python := shutil.which(os.path.expanduser(path))):
        raise argparse.ArgumentTypeError(f"{path} is not a program")
    return peer, python


def run(arguments: argparse.Namespace) -> None:
    from croton_models.bench import suite, tables

    if arguments.list:
        print(*suite.listing(), sep="\n")
        return
    cases = suite.choose(arguments.cases)
    check_room(cases, arguments.dtype)
    earlier = load_earlier(arguments.compare) if arguments.compare else None
    if folder := arguments.out:
        if (folder / RESULTS).exists() and not arguments.overwrite:
            raise InputError(f"{folder} holds earlier results; pass --overwrite or another --out")
        folder.mkdir(parents=True, exist_ok=True)

    report = measure(cases, arguments)
    print("", *tables.table(report), sep="\n")
    if folder:
        write(report, folder)
    regressions: list[str] = []
    if earlier:
        if earlier.machine != report.machine:
            log.warning("%s comes from another machine: %s", arguments.compare, earlier.machine)
        lines, regressions = tables.changes(report, earlier)
        print("", *lines, sep="\n")
    if failures := [report.label(result) for result in report.results if result.failure]:
        raise BenchmarkFailed(f"could not time {', '.join(failures)}")
    if regressions:
        raise BenchmarkFailed(f"slower than in {arguments.compare}: {', '.join(regressions)}")


def check_room(cases: dict[str, "Case"], dtypes: list[str]) -> None:
    from croton_models.memory import require_memory

    for (name, case), dtype in product(cases.items(), dtypes):
        size = COPIES * (case.held + case.written) * DTYPE_BYTES[dtype]
        require_memory(size, f"{name} in all engines", "choose a smaller shape")


def load_earlier(path: Path) -> "Report":
    from croton_models.bench.results import Report

    return Report.load(path / RESULTS if path.is_dir() else path)


def measure(cases: dict[str, "Case"], arguments: argparse.Namespace) -> "Report":
    from croton_models.bench import machine, tables
    from croton_models.bench.contest import open_contest
    from croton_models.bench.results import Report

    device = arguments.device or "cpu"
    able = GPU_PEERS if device == "cuda" else PEERS
    peers = [peer for peer in able if peer in (arguments.peers or able)]
    settings = arguments.rounds, arguments.seconds, arguments.torch_compile
    with open_contest(peers, dict(arguments.python), device, *settings) as contest:
        peaks = {dtype: machine.measure_peak(device, dtype, contest) for dtype in arguments.dtype}
        report = Report(machine.describe(device), contest.versions, contest.missing, peaks)
        print(*tables.heading(report), sep="\n", flush=True)
        work = list(product(arguments.dtype, cases))
        for number, (dtype, name) in enumerate(work, start=1):
            report.results.append(result := contest.measure(name, cases[name], dtype))
            outcome = result.failure or tables.brief(result)
            print(f"[{number}/{len(work)}] {report.label(result)}: {outcome}", file=sys.stderr)
    return report


def write(report: "Report", folder: Path) -> None:
    from croton_models.bench import charts
    from croton_models.pictures.canvas import save

    report.save(folder / RESULTS)
    for name in (RATIOS, ROOFLINE):
        (folder / name).unlink(missing_ok=True)
    if any(result.ratio for result in report.timed):
        save(charts.ratios(report), folder / RATIOS)
    if report.timed:
        save(charts.roofline(report), folder / ROOFLINE)
