"""One run of `croton train kmeans-features`: a dictionary, then the usual training of one layer."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields

from croton_models.checkpoints import Checkpoints
from croton_models.cli.train_job import Job
from croton_models.cli.train_options import Options
from croton_models.data import Dataset
from croton_models.dictionaries.pipeline import FeaturePipeline
from croton_models.dictionaries.settings import FeatureSettings
from croton_models.errors import InputError
from croton_models.files import Arrays
from croton_models.model import load_model


class FeatureJob(Job):
    def start(self, data: Dataset, settings: Options, device: str | None) -> None:
        del settings["model"]
        given = settings.keys() & {field.name for field in fields(FeatureSettings)}
        features = FeatureSettings(**{name: settings.pop(name) for name in given})
        if "alpha" in given and features.chosen_code == "triangle":
            raise InputError("--alpha is for --code threshold and --code lasso")
        if "penalty" in given and features.method != "sparse":
            raise InputError("--penalty is for --method sparse")
        self.pipeline = FeaturePipeline(data, features, settings.get("loss", "squared"), device)
        self.seconds: dict[str, float] = {}

        atoms, side = self.pipeline.encoder.atoms, features.patch
        plan = f"{atoms:,} atoms by {features.method} from {features.patches:,} patches"
        if self.resume and self.ranks.from_first(self.folder.model.exists):
            # With other ranks or threads, rounding could lead to another dictionary.
            self.pipeline.model.network.set_weights(self.ranks.from_first(self.saved_weights))
        else:
            with self.timed("dictionary", f"learning {plan} of {side}x{side}"):
                self.pipeline.learn(settings.get("seed", 0))
        with self.timed("encoding", f"encoding every patch with the {features.chosen_code} code"):
            encoded = self.pipeline.encode(show_progress=sys.stderr.isatty())

        self.training = self.pipeline.training(encoded, **settings)
        self.checkpoints = Checkpoints(self.folder, self.training, data, self.pipeline.save)

    def saved_weights(self) -> Arrays:
        return load_model(self.folder.model).network.get_weights()

    @contextmanager
    def timed(self, name: str, announcement: str) -> Iterator[None]:
        print(announcement, flush=True)
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start

    def measure(self) -> dict:
        metrics = super().measure()
        stages = self.seconds | {"classifier": metrics["seconds"]}
        features = asdict(self.pipeline.settings)
        return metrics | dict(seconds=sum(stages.values()), stages=stages, features=features)

    def draw(self, data: Dataset, metrics: dict) -> None:
        from croton_models.pictures.run import draw_features

        draw_features(self.pipeline.encoder, self.training.model, data, metrics, self.folder)
