"""Group the rows of a data set, and write each row's cluster and a description of the clusters."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from croton_models.cli import train_options
from croton_models.cli.arguments import add_device, count, weight, whole
from croton_models.errors import InputError
from croton_models.run_folder import RunFolder

TAKEN_BY = {"starts": "kmeans", "height": "hierarchical", "linkage": "hierarchical"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA (-k K | --method hierarchical --height H) [options]"
    add = parser.add_argument
    add("data", metavar="DATA", help="a CSV, an .npz, or anything else that training reads")
    cut = parser.add_mutually_exclusive_group(required=True)
    cut.add_argument("-k", type=count, help="the number of clusters")
    cut.add_argument("--height", type=weight, metavar="H", help="cut the dendrogram here")
    add("--method", choices=["kmeans", "hierarchical"], default="kmeans")
    add("--linkage", choices=["ward", "average", "complete", "single"], help="default: ward")
    add("--starts", type=count, metavar="N", help="keep the best of N runs (default: up to 10)")
    add("--seed", type=whole, default=0, metavar="S", help="for the starts")
    add("--keep-units", action="store_true", help="do not divide columns by their deviations")
    add("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    add("--overwrite", action="store_true", help="replace the run in DIR")
    add("--no-pictures", action="store_true", help="draw nothing")
    add_device(parser)
    train_options.add_column_options(parser.add_argument_group("tables").add_argument)


def run(arguments: argparse.Namespace) -> None:
    from croton_models.cli.cluster_job import ClusterJob
    from croton_models.cli.together import together

    with together() as ranks, ExitStack() as claims:
        folder = ranks.from_first(open_run, arguments, claims)
        job = ClusterJob(arguments, ranks)
        ranks.from_first(job.save, folder)


def open_run(arguments: argparse.Namespace, claims: ExitStack) -> RunFolder:
    """The run's folder, claimed until `claims` closes."""
    for name, method in TAKEN_BY.items():
        if getattr(arguments, name) is not None and arguments.method != method:
            raise InputError(f"--{name} is for --method {method}")
    out = arguments.out
    folder = RunFolder(out) if out else RunFolder.default("cluster", latest=False)
    claims.enter_context(folder.claimed())
    if folder.results() and not arguments.overwrite:
        raise InputError(f"{folder.path} holds an earlier run; pass --overwrite or another --out")
    if Path(arguments.data).resolve() in [path.resolve() for path in folder.results()]:
        raise InputError(f"the results would replace {arguments.data}; pass another --out")
    return folder
