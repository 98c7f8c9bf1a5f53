"""Data, layers, training and the command line, written on croton's public graph API."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line starts quickly.
_HOMES = {"fit": "training", "load_model": "model", "Model": "model", "InputError": "errors"}

__all__ = list(_HOMES)

# Left out of `__all__`, because they need scikit-learn.
_HOMES |= {
    **dict.fromkeys(["KMeans", "SphericalKMeans", "SparseCoding"], "estimators.unsupervised"),
    **dict.fromkeys(["MLPClassifier", "MLPRegressor"], "estimators.perceptrons"),
    **dict.fromkeys(["ConvNetClassifier", "StackedDenoisingAutoencoder"], "estimators.deep"),
    "LogisticRegression": "estimators.linear",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
