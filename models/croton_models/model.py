"""A network with its encodings: what predicts, and what `model.safetensors` holds."""

import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import croton
import croton.tensor as T
from croton import Variable
from croton_models.autoencoder import Autoencoder
from croton_models.clustering.layer import Nearest
from croton_models.data import Examples
from croton_models.data.features import Features
from croton_models.data.spread import Spread
from croton_models.data.targets import Classes, Quantities, Target
from croton_models.dictionaries import layers as _  # noqa: F401 (defines records that models hold)
from croton_models.errors import InputError
from croton_models.files import Arrays, read_archive, write_archive
from croton_models.network import Network
from croton_models.outputs import Identity
from croton_models.records import from_json, to_json
from croton_models.run_folder import MODEL_FILE

FORMAT_VERSION = 1


class Score(NamedTuple):
    error: float
    loss: float  # Finer than an error rate, so it can tell apart epochs that tie.


class Model:
    """`predict`, `predict_proba` and `transform` take inputs in the form that training read."""

    def __init__(
        self, network: Network, features: Features, target: Target | None, device: str | None = None
    ) -> None:
        self.network = network
        self.features = features
        self.target = target
        self.device = device

    def predict(self, inputs: Any) -> np.ndarray:
        """Each row's label, its number, or its cluster."""
        if self.clusters:
            return self.transform(inputs)
        if self.target is None:
            raise InputError("an autoencoder has no target; `transform` gives its codes")
        return self.target.decode(self.transform(inputs))

    def predict_proba(self, inputs: Any) -> np.ndarray:
        """A column for each of `self.target.labels`."""
        if not isinstance(self.target, Classes):
            raise InputError("only a classifier gives probabilities")
        return self.transform(inputs)

    def memberships(self, inputs: Any) -> np.ndarray:
        """Each row's share in each cluster."""
        if not (last := self.clusters):
            raise InputError("only a model from `croton cluster` gives memberships")
        return self.compile(last.memberships)(self.features.encode(inputs))

    @property
    def clusters(self) -> Nearest | None:
        last = self.network.layers[-1]
        return last if isinstance(last, Nearest) else None

    def transform(self, inputs: Any) -> np.ndarray:
        """The last layer's output."""
        return self.forward(self.features.encode(inputs))

    @cached_property
    def forward(self) -> Callable[[np.ndarray], np.ndarray]:
        """`transform`, for inputs that are already encoded."""
        return self.compile(self.network)

    def compile(self, expression: Callable[[Variable], Variable]) -> Callable[..., np.ndarray]:
        """A function that applies `expression` to any number of encoded rows."""
        x = T.TensorType(self.features.dtype, (False,) * (1 + len(self.features.shape)))("x")
        function = croton.function([x], expression(x), device=self.device)
        # One size for every call, so that nothing is compiled twice; smaller for large images.
        widths = [math.prod(self.features.shape), *(each.workspace for each in self.network.layers)]
        size = 2 ** max(0, min(8, int(math.log2(2**22 / max(widths)))))

        def apply(rows: np.ndarray) -> np.ndarray:
            blocks = [rows[start : start + size] for start in range(0, len(rows) or 1, size)]
            blocks[-1] = np.resize(blocks[-1], (size, *rows.shape[1:]))
            return np.concatenate([function(block) for block in blocks])[: len(rows)]

        return apply

    @property
    def metric(self) -> str:
        """What `score` calls the error."""
        match self.network.layers[-1]:
            case Autoencoder():
                return "mean squared reconstruction error"
            case Identity(loss="absolute"):
                return "mean absolute error"
            case Identity():
                return "root mean squared error"
        return "error rate"

    def score(self, examples: Examples) -> Score:
        """Judge the model on encoded examples. The loss is NaN if an output is."""
        inputs = Spread.of(examples.inputs)
        if examples.targets is None:
            error = inputs.mean(self._reconstruction_errors(inputs.here))
            return Score(error, error)
        outputs, targets = self.forward(inputs.here), Spread.of(examples.targets).here
        if isinstance(self.target, Quantities):
            miss = abs(outputs - targets) * self.target.deviation
            absolute = self.metric == "mean absolute error"
            error = inputs.mean(miss) if absolute else math.sqrt(inputs.mean(miss**2))
            return Score(error, error)
        right = outputs[np.arange(len(outputs)), targets]
        losses = -np.log(np.maximum(right, 1e-30))
        return Score(inputs.mean(outputs.argmax(axis=1) != targets), inputs.mean(losses))

    @cached_property
    def _reconstruction_errors(self) -> Callable[[np.ndarray], np.ndarray]:
        last = self.network.layers[-1]
        assert isinstance(last, Autoencoder)
        return self.compile(lambda x: last.reconstruction_error(self.network(x, depth=-1)))

    def save(self, path: str | Path, weights: Arrays | None = None) -> None:
        """Write the model, with its current weights unless others are given."""
        header = {
            "layers": to_json(self.network.layers),
            "features": to_json(self.features),
            "target": to_json(self.target),
        }
        weights = weights or self.network.get_weights()
        write_archive(Path(path), "model", FORMAT_VERSION, header, weights)

    def __reduce__(self) -> tuple:
        # Compiled functions stay behind, and are made again on first use.
        return Model, (self.network, self.features, self.target, self.device)


def load_model(path: str | Path, device: str | None = None) -> Model:
    """Load a model file, or the model of a run folder."""
    path = Path(path)
    if path.is_dir():
        if not (path / MODEL_FILE).exists():
            raise InputError(f"{path} is not a run's folder: it has no {MODEL_FILE}")
        path /= MODEL_FILE
    header, weights = read_archive(path, "model", FORMAT_VERSION)
    try:
        if header["features"]["kind"] == "Columns":
            import croton_models.data.columns  # noqa: F401 (defines the records, and needs pandas)
        features = from_json(header["features"])
        network = Network(features.shape, from_json(header["layers"]))
        network.set_weights(weights)
        return Model(network, features, from_json(header["target"]), device)
    except KeyError as name:
        raise InputError(
            f"cannot load {path}: {name} is missing, or is not defined; "
            "a layer of your own must be imported before `load_model`"
        ) from None
