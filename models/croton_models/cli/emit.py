"""Write the generated code of a model's training step to a folder, without running it."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from croton_models.cli import train_options
from croton_models.cli.arguments import add_device
from croton_models.errors import InputError
from croton_models.recipes import MODELS
from croton_models.run_folder import RunFolder

if TYPE_CHECKING:
    from croton_kernels.ir import Routine

Files = Iterator[tuple[str, str]]  # names and contents

NOT_OPTIONS = {"command", "out", "overwrite", "device"}
OWN_FILES = ("launch-*.ptx", "launches.txt", "kernel-*.ll", "kernel-*.s", "kernels.txt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL --out DIR [--device cuda] [options of train]"
    parser.add_argument("model", choices=list(MODELS), metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="for the files")
    parser.add_argument("--overwrite", action="store_true", help="replace the code in DIR")
    add_device(parser)
    train_options.add_data_options(parser)
    train_options.add_training_options(parser)


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    import croton
    from croton.native.stretch import Stretch
    from croton_models.cli.train_job import Job

    folder = arguments.out
    earlier = [path for pattern in OWN_FILES for path in folder.glob(pattern)]
    if earlier and not arguments.overwrite:
        raise InputError(f"{folder} holds earlier code; pass --overwrite or another --out")
    options = {name: value for name, value in vars(arguments).items() if name not in NOT_OPTIONS}
    train_options.check_applicable(options)
    with croton.config.change_flags(mode="FAST_RUN"):
        step = Job(RunFolder(folder), options, "cpu").training.stages[-1].descent.step.program
    assert isinstance(step, Stretch)
    first_batch = [np.array(0, "int64")]
    if (arguments.device or croton.config.device) == "cpu":
        files = dict(cpu_files(step.specialise(first_batch, step.cpu).routine))
    else:
        files = dict(cuda_files(step.specialise(first_batch, cpu=None).routine))

    folder.mkdir(parents=True, exist_ok=True)
    for path in earlier:
        path.unlink()
    for name, text in files.items():
        (folder / name).write_text(text + "\n")
    print(f"wrote {len(files)} files to {folder}")


def cuda_files(routine: "Routine") -> Files:
    from croton_kernels.cuda.chip import THREADS, Chip
    from croton_kernels.cuda.emitting.ptx import ptx_for
    from croton_kernels.cuda.planning.plan import plan

    launches, listings = [], []
    for n, entry in enumerate(plan(routine, inputs=1, chip=Chip()).entries):
        name, launch = f"launch-{n:02}.ptx", entry.launch
        yield name, ptx_for(entry)
        launches.append(
            f"{name}: {launch.blocks} blocks of {THREADS} threads, "
            f"{launch.shared_bytes} bytes shared; {'; '.join(entry.schedules)}"
        )
        listings.append(f"{name}\n{entry}")
    yield "launches.txt", "\n".join(launches)
    yield "kernels.txt", "\n\n".join(listings)


def cpu_files(routine: "Routine") -> Files:
    from croton_kernels.cpu import jit
    from croton_kernels.cpu.arrange import arrange
    from croton_kernels.cpu.blueprint import identity, source
    from croton_kernels.cpu.target import current_target, thread_count

    target, listings = current_target(), []
    steps, layouts = arrange(routine, target, thread_count())
    for n, step in enumerate(steps):
        name, llvm = f"kernel-{n:02}", source(step, layouts, target)
        yield f"{name}.ll", llvm
        yield f"{name}.s", jit.assembly(llvm, target)
        listings.append(f"{name}\n{identity(step, layouts)}")
    yield "kernels.txt", "\n\n".join(listings)
