"""Networks that scikit-learn lacks. What is "auto" is chosen as `croton train` would."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from croton_models.data import Examples, prepare
from croton_models.data.arrays import as_inputs
from croton_models.estimators.base import COUNT, FRACTION, POSITIVE, WEIGHT, WHOLE, Classifier
from croton_models.estimators.descending import AUTO, Descending, sizes
from croton_models.recipes import choose_recipe
from croton_models.training import Training


@dataclass(eq=False, repr=False, kw_only=True)
class Deep(Classifier, Descending):
    batch_size: int | str = "auto"
    learning_rate_init: float | str = "auto"
    max_iter: int | str = "auto"
    validation_fraction: float = 0.0
    random_state: Any = None
    device: str | None = None

    _parameter_constraints: ClassVar = Descending._parameter_constraints | {
        "learning_rate_init": [*POSITIVE, AUTO],
        "max_iter": [*COUNT, AUTO],
    }

    def _fit(self, model: str, rows: np.ndarray, y: Any, unlabelled: Any, **options: Any) -> Self:
        seed = self._seed()
        data = prepare(
            {"train": Examples(rows, self._fit_target(y)[1])},
            task="classify",
            unlabelled=unlabelled,
            hold_out={"valid": self.validation_fraction} if self.validation_fraction else {},
            seed=seed,
        )
        options |= dict(batch=self.batch_size, rate=self.learning_rate_init, epochs=self.max_iter)
        given = {name: value for name, value in options.items() if value != "auto"}
        if "epochs" in given:
            given["decay"] = 0.05 ** (1 / given["epochs"])
        recipe = choose_recipe(model, data, activation=self._activation(), seed=seed, **given)
        self._train(Training(recipe, data, device=self.device))
        return self


@dataclass(eq=False, repr=False)
class ConvNetClassifier(Deep):
    """Layers of 5x5 filters with 2x2 pooling, then dense layers.

    `X` holds images, or flat rows to be reshaped to `image_shape`. Without it, a flat row is a
    square if its length allows, and otherwise a line.
    """

    filters: Sequence[int] | int = (25, 50)
    hidden_layer_sizes: Sequence[int] | int = (500,)
    activation: str = "relu"
    _: KW_ONLY
    dropout: float = 0.3
    image_shape: Sequence[int] | None = None

    _dtypes: ClassVar = [np.float32, np.float64]
    _parameter_constraints: ClassVar = Deep._parameter_constraints | {
        "filters": ["array-like", *COUNT],
        "dropout": FRACTION,
        "image_shape": ["array-like", None],
    }

    def fit(self, X: Any, y: Any) -> Self:
        rows, y = self._training_data(X, y, allow_nd=True)
        filters = sizes(self.filters, "filters")
        units = sizes(self.hidden_layer_sizes, "hidden_layer_sizes")
        images = self._images(rows)
        return self._fit("cnn", images, y, None, filters=filters, units=units, dropout=self.dropout)

    def _new_rows(self, X: Any, **checks: Any) -> np.ndarray:
        return self._images(super()._new_rows(X, allow_nd=True))

    def _images(self, rows: np.ndarray) -> np.ndarray:
        if rows.ndim > 2:
            return as_inputs(rows, "X")
        length, side = rows.shape[1], math.isqrt(rows.shape[1])
        shape: tuple[int, ...] = (side, side) if side**2 == length else (1, length)
        if self.image_shape is not None:
            shape = sizes(self.image_shape, "image_shape")
        if len(shape) not in (2, 3) or math.prod(shape) != length:
            raise ValueError(f"rows of {length} numbers are not images of image_shape={shape}")
        return as_inputs(rows.reshape(-1, *shape), "X")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


@dataclass(eq=False, repr=False)
class StackedDenoisingAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Deep):
    """Layers that first learn in turn to undo corruption, and then together to classify."""

    hidden_layer_sizes: Sequence[int] | int = (100, 100)
    activation: str = "logistic"
    _: KW_ONLY
    corruption: Sequence[float] | float = 0.3
    sparsity: float = 0.0
    pretrain_iter: int | str = "auto"
    pretrain_rate: float | str = "auto"

    _parameter_constraints: ClassVar = Deep._parameter_constraints | {
        "corruption": ["array-like", *FRACTION],
        "sparsity": WEIGHT,
        "pretrain_iter": [*WHOLE, AUTO],
        "pretrain_rate": [*POSITIVE, AUTO],
    }

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> Self:
        """The rows of `unlabelled` join those of `X` for pre-training."""
        rows, y = self._training_data(X, y)
        units = sizes(self.hidden_layer_sizes, "hidden_layer_sizes")
        levels = tuple(np.atleast_1d(self.corruption).tolist())
        if not units or len(levels) not in (1, len(units)) or not all(0 <= p < 1 for p in levels):
            raise ValueError("corruption needs one fraction, or one for each of the hidden layers")
        self._n_features_out = units[-1]
        return self._fit(
            "sda",
            rows,
            y,
            None if unlabelled is None else self._new_rows(unlabelled),
            units=units,
            corruption=levels,
            sparsity=self.sparsity,
            pretrain_epochs=self.pretrain_iter,
            pretrain_rate=self.pretrain_rate,
        )

    def transform(self, X: Any) -> np.ndarray:
        """The last hidden layer's output."""
        rows, model = self._new_rows(X), self.model_
        return model.compile(lambda x: model.network(x, depth=-1))(model.features.encode(rows))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
