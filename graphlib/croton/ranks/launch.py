"""What a launcher tells a process before MPI starts, and that process's part of its node."""

from collections.abc import Iterable, Mapping, MutableMapping, Set

# As MPICH's mpiexec, Open MPI's and Slurm's srun set them.
SIZE = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
RANK_ON_NODE = ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")
RANK = ("PMI_RANK", "PMIX_RANK")


class LaunchError(OSError):
    """The processes that were started together cannot work together."""


def is_launched(environment: Mapping[str, str]) -> bool:
    """Whether this process was started as one of several ranks."""
    return any(name in environment for name in RANK) and _first_of(SIZE, environment) != "1"


def claim_gpu(environment: MutableMapping[str, str]) -> None:
    """Leave one GPU visible. A rank that was given a single one keeps it."""
    number = int(_first_of(RANK_ON_NODE, environment) or 0)
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    gpus = [str(number)] if visible is None else visible.split(",")
    environment["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)]


def fair_threads(usable: int, cores: Set[int], cores_of_each: Iterable[Set[int]]) -> int:
    """A rank shares its `usable` cores only with those ranks of its node that may run on them."""
    return max(1, usable // sum(not cores.isdisjoint(others) for others in cores_of_each))


def _first_of(names: Iterable[str], environment: Mapping[str, str]) -> str | None:
    return next((environment[name] for name in names if name in environment), None)
