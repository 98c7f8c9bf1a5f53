"""The training loop: pre-training if there is any, then epochs until early stopping."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from croton import Variable
from croton.tensor.shared_randomstreams import RandomStreams
from croton_models.architectures import build_network
from croton_models.autoencoder import Autoencoder
from croton_models.data import Dataset, Examples, prepare
from croton_models.data.arrays import as_inputs, as_targets
from croton_models.data.features import is_table
from croton_models.data.spread import Spread
from croton_models.data.targets import Task
from croton_models.descent import Descent
from croton_models.errors import Diverged
from croton_models.files import Arrays
from croton_models.model import Model
from croton_models.network import Network
from croton_models.progress import Progress
from croton_models.recipes import USUAL_RATES, Recipe, Schedule, choose_recipe


@dataclass
class Stage:
    name: str
    schedule: Schedule
    make_descent: Callable[[Schedule], Descent]
    progress: Progress = field(default_factory=Progress)

    @cached_property
    def descent(self) -> Descent:
        return self.make_descent(self.schedule)

    @property
    def is_finished(self) -> bool:
        if len(self.progress.history) >= self.schedule.epochs:
            return True
        return self.progress.is_out_of_patience(self.schedule.patience, self.descent.steps)


class Training:
    """Trains the recipe's model, or `network` if one is given, on prepared data.

    On data from `share_out`, every rank runs this same loop, and sees the same costs and scores.
    """

    def __init__(
        self,
        recipe: Recipe,
        data: Dataset,
        network: Network | None = None,
        device: str | None = None,
    ) -> None:
        self.recipe = recipe
        self.data = data
        self.network = network or build_network(recipe, data)
        self.model = Model(self.network, data.features, data.target, device)
        self.stages = self._plan()
        self.stage = self.stages[0]
        self.progress = self.stages[-1].progress
        self.best_weights: Arrays = {}

    def run(self) -> Model:
        """Train to the end, and return the model with its best weights."""
        for _ in self.epochs():
            pass
        return self.best_model()

    def epochs(self, show_progress: bool = False) -> Iterator[Stage]:
        """Train, yielding after each epoch. That is when `snapshot` may be taken."""
        for stage in self.stages[self.stages.index(self.stage) :]:
            self.stage = stage
            while not stage.is_finished:
                start = time.perf_counter()
                self._run_epoch(stage, show_progress)
                stage.progress.seconds += time.perf_counter() - start
                yield stage

    def best_model(self) -> Model:
        if self.best_weights:
            self.network.set_weights(self.best_weights)
        return self.model

    def counted(self, examples: Examples) -> Examples:
        """The rows that evaluation counts."""
        left_out = len(examples) % self.recipe.batch if self.recipe.as_published else 0
        return examples.take(np.s_[: len(examples) - left_out])

    def snapshot(self) -> tuple[dict, Arrays]:
        """All that the coming epochs depend on, as JSON and arrays."""
        header = {
            "stage": self.stages.index(self.stage),
            "progress": [asdict(stage.progress) for stage in self.stages],
        }
        arrays = {name: variable.get_value() for name, variable in self._variables().items()}
        return header, arrays | {f"best.{name}": w for name, w in self.best_weights.items()}

    def restore(self, header: dict, arrays: Arrays) -> None:
        self.stage = self.stages[header["stage"]]
        for stage, progress in zip(self.stages, header["progress"], strict=True):
            vars(stage.progress).update(progress)
        for name, variable in self._variables().items():
            variable.set_value(arrays[name])
        if self.progress.best_epoch:
            self.best_weights = {name: arrays[f"best.{name}"] for name in self.network.variables}

    def _variables(self) -> dict[str, Any]:
        optimiser = enumerate(self.stage.descent.optimiser_state)
        return self.network.variables | {f"optimiser.{index}": state for index, state in optimiser}

    def _run_epoch(self, stage: Stage, show_progress: bool) -> None:
        done = len(stage.progress.history)
        cost = stage.descent.run_epoch(done, show_progress)
        is_last = stage is self.stages[-1]
        score = None
        if is_last and self.data.valid:
            score = self.model.score(self.counted(self.data.valid))
        if not all(map(math.isfinite, [cost, *(score or ())])):
            option = "--rate" if is_last else "--pretrain-rate"
            lower = min(stage.schedule.rate / 10, USUAL_RATES[stage.schedule.optimiser])
            raise Diverged(
                f"{stage.name} diverged in epoch {done + 1}: the cost is NaN or infinite; "
                f"try a lower rate, such as {option} {lower:g}"
            )
        break_ties = not self.recipe.as_published
        if stage.progress.record(cost, score, stage.descent.steps, break_ties) and is_last:
            self.best_weights = self.network.get_weights()

    def _plan(self) -> list[Stage]:
        recipe = self.recipe
        layers = self.network.layers
        depths = [depth for depth, layer in enumerate(layers) if isinstance(layer, Autoencoder)]
        stages = []
        for number, depth in enumerate(depths, start=1):
            schedule = replace(
                recipe,
                epochs=recipe.pretrain_epochs,
                rate=recipe.pretrain_rate,
                seed=recipe.seed + number,
            )
            stages.append(Stage(f"layer {number}", schedule, partial(self._denoising, depth)))
        if self.data.target is None:
            return [*stages[:-1], Stage("training", recipe, stages[-1].make_descent)]
        return [*stages, Stage("fine-tuning" if stages else "training", recipe, self._supervised)]

    def _supervised(self, schedule: Schedule) -> Descent:
        train = self.data.train
        assert train.targets is not None
        cost = partial(self.network.cost, l2=self.recipe.l2)
        arrays = [train.inputs, train.targets]
        return Descent(cost, self.network.params, arrays, schedule, self.model.device)

    def _denoising(self, depth: int, schedule: Schedule) -> Descent:
        layer = self.network.layers[depth]
        assert isinstance(layer, Autoencoder)
        inputs = Spread.of(self.data.all_training_inputs)

        def cost(x: Variable, noise: RandomStreams) -> Variable:
            return layer.cost(self.network(x, depth=depth), noise, inputs.ranks)

        params = list(layer.variables.values())
        return Descent(cost, params, [inputs], schedule, self.model.device)


def fit(
    model: str,
    x: Any,
    y: Any = None,
    *,
    task: Task | None = None,
    validation: float = 0.15,
    device: str | None = None,
    **options: Any,
) -> Model:
    """Train one of `recipes.MODELS` on an array or a DataFrame. `options` are a `Recipe`'s fields.

    `validation` is the fraction of rows that picks the best epoch; with 0, the last is kept.
    """
    inputs = x if is_table(x) else as_inputs(x, "x")
    examples = Examples(inputs, None if y is None else as_targets(y, len(inputs), "y"))
    hold_out: Mapping[str, float] = {"valid": validation} if validation else {}
    data = prepare(
        {"train": examples},
        supervised=model != "da",
        task=task,
        hold_out=hold_out,
        seed=options.get("seed", 0),
    )
    return Training(choose_recipe(model, data, **options), data, device=device).run()
