"""Which settings a search tries, and between which bounds."""

from collections.abc import Collection, Mapping
from typing import Any

from optuna.trial import Trial

from croton_models.recipes import Recipe

Point = dict[str, float]  # a value for each setting that is searched
Ranges = Mapping[str, tuple[float, float]]

WIDEST_LAYER = 2048


class Space:
    """The settings in `names`, around those of `recipe`, unless `ranges` says where."""

    def __init__(self, recipe: Recipe, names: Collection[str], ranges: Ranges) -> None:
        self.recipe = recipe
        rate, layers, corruption = recipe.rate, len(recipe.units), recipe.corruption[0]
        units, filters = max(recipe.units, default=0), (*recipe.filters, 0)[0]
        usual = {  # low, default, high
            "rate": (rate / 30, rate, rate * 30),
            "layers": (1, layers, 3),
            "units": (units // 4, units, max(units, min(4 * units, WIDEST_LAYER))),
            "filters": (filters // 2, filters, 2 * filters),
            "corruption": (0, corruption, 0.6),
        }
        self.defaults = {name: usual[name][1] for name in names}
        self.ranges = {name: ranges.get(name, usual[name][::2]) for name in names}

    @property
    def start(self) -> Point:
        """The defaults, or as near to them as the ranges allow."""
        ranges = self.ranges.items()
        return {name: min(max(self.defaults[name], low), high) for name, (low, high) in ranges}

    def suggest(self, trial: Trial) -> Point:
        point: Point = {}
        for name, (low, high) in self.ranges.items():
            if name in ("rate", "corruption"):
                point[name] = trial.suggest_float(name, low, high, log=name == "rate")
            else:
                point[name] = trial.suggest_int(name, int(low), int(high), log=name != "layers")
        return point

    def options(self, point: Point) -> dict[str, Any]:
        """The options of `croton train` that a point stands for, short enough to type."""
        if point == self.defaults:
            return {}
        as_option: dict[str, Any] = {
            "rate": lambda rate: float(f"{rate:.3g}"),
            "layers": int,
            "units": lambda units: [units],
            "filters": self._filters,
            "corruption": lambda level: [min(round(level, 2), 0.99)],
        }
        return {name: as_option[name](value) for name, value in point.items()}

    def _filters(self, first: int) -> list[int]:
        """The later layers keep their proportions to the first."""
        groups = 2 if self.recipe.model == "alexnet" else 1
        scale = first / self.recipe.filters[0] / groups
        return [groups * max(1, round(scale * filters)) for filters in self.recipe.filters]
