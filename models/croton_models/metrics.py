"""`metrics.json`: what a run achieved."""

import math
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from croton_models.training import Training


def measure(training: "Training") -> dict[str, Any]:
    """The figures of the best epoch. Only here is the test split looked at."""
    start = time.perf_counter()
    model, data, progress = training.best_model(), training.data, training.progress
    test = data.test and training.counted(data.test)
    test_error = model.score(test).error if test else None
    trained = sum(stage.progress.seconds for stage in training.stages)
    recipe = asdict(training.recipe)
    return {
        "model": training.recipe.model,
        "metric": model.metric,
        "validation_error": progress.best and progress.best.error,
        "test_error": test_error,
        "test_rows": len(test) if test else 0,
        "best_epoch": progress.best_epoch,
        "seconds": trained + time.perf_counter() - start,
        "parameters": sum(weights.size for weights in training.best_weights.values()),
        # JSON has no infinity, which is the patience of a run that never stops early.
        "recipe": {name: None if value == math.inf else value for name, value in recipe.items()},
        "pretraining": [stage.progress.history for stage in training.stages[:-1]],
        "history": progress.history,
    }


def format_error(error: float | None, metric: str) -> str:
    if error is None:
        return "-"
    return f"{error:.2%}" if metric == "error rate" else f"{error:.4g}"
