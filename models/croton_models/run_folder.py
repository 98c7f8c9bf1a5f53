"""Where a run keeps its options, checkpoint and results. Earlier runs are never lost unasked."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from croton_models.errors import Diverged, InputError

RUNS = Path("runs")
MODEL_FILE = "model.safetensors"
PICTURES = ("curves", "filters", "feature_maps", "confusion", "reconstructions", "predictions")
PICTURES_OF_KMEANS = ("dictionary", "clusters", "dendrogram", "centroids")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.options = path / "train-options.json"
        self.checkpoint = path / "checkpoint.safetensors"
        self.model = path / MODEL_FILE
        self.metrics = path / "metrics.json"
        self.pictures = {name: path / f"{name}.png" for name in PICTURES + PICTURES_OF_KMEANS}
        self.clusters = path / "clusters.csv"
        self.summary = path / "summary.csv"
        self.description = path / "description.txt"

    @classmethod
    def default(cls, model: str, latest: bool) -> "RunFolder":
        """The first free one of runs/MODEL, runs/MODEL-2..., or else the last that is taken."""
        numbers = [path.name.removeprefix(f"{model}-") for path in RUNS.glob(f"{model}-*")]
        last = max(map(int, filter(str.isdecimal, numbers)), default=int((RUNS / model).exists()))
        number = max(last, 1) if latest else last + 1
        return cls(RUNS / (model if number == 1 else f"{model}-{number}"))

    def results(self) -> list[Path]:
        files = [self.checkpoint, self.metrics, self.model, *self.pictures.values()]
        files += [self.clusters, self.summary, self.description]
        return [path for path in files if path.exists()]

    def clear(self) -> None:
        """Delete a run's results. Other files in the folder stay."""
        for path in self.results():
            path.unlink()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other processes out. If a new run fails without results, leave nothing behind."""
        from filelock import FileLock, Timeout

        if self.path.is_file():
            raise InputError(f"{self.path} is a file; --out needs a folder")
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        had_options = self.options.exists()
        lock = self.path / ".lock"
        try:
            with FileLock(lock, blocking=False):
                yield
        except Timeout:
            raise InputError(f"another process is training in {self.path}") from None
        except (InputError, Diverged, OSError):
            if not had_options and not self.results():
                self.options.unlink(missing_ok=True)
                lock.unlink(missing_ok=True)
                if is_new:
                    with suppress(OSError):
                        self.path.rmdir()
            raise
